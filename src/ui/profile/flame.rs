//! A flame graph of puffin's scopes, with a lane for each thread and for the kernels' devices.

use egui::{Align2, Color32, FontId, Rect, Sense, Ui, pos2, vec2};

use super::{scope_colour, scope_name};
use crate::live::profile::{self, Lanes};
use crate::measure::format::{self, round_step};
use crate::report::row::Row;
use crate::ui::theme::palette;
use crate::ui::widgets;

const ROW: f32 = 18.0;
const RULER: f32 = 16.0;
const NAMES_WIDTH: f32 = 92.0;
/// The lanes that say the most come first.
const FIRST_LANES: [&str; 3] = ["GPU", "CPU kernels", "engine"];

#[derive(Default)]
pub struct Flame {
    /// The milliseconds on show; all of the frame if absent.
    span: Option<[f64; 2]>,
}

impl Flame {
    pub fn show_all(&mut self) {
        self.span = None;
    }

    pub fn show(&mut self, ui: &mut Ui, lanes: &Lanes, filter: &str, rows: &[Row]) {
        let mut lanes: Vec<_> = lanes.iter().filter(|(_, scopes)| !scopes.is_empty()).collect();
        lanes.sort_by_key(|(name, _)| {
            (FIRST_LANES.iter().position(|first| first == name).unwrap_or(usize::MAX), name)
        });
        let whole =
            lanes.iter().flat_map(|(_, scopes)| scopes).map(|scope| scope.span[1]).fold(0.0, f64::max);
        let colour = |scope: &profile::Scope| {
            let strength = match &*scope.name {
                _ if !scope_name(&scope.name, &scope.detail).contains(filter) => 0.25,
                "upload" | "readback" => 0.7,
                _ => 1.0,
            };
            scope_colour(rows, &scope.detail).gamma_multiply(strength)
        };
        egui::ScrollArea::vertical()
            .auto_shrink(false)
            .scroll_source(egui::scroll_area::ScrollSource::SCROLL_BAR)
            .show(ui, |ui| flame_graph(ui, &lanes, &mut self.span, whole, colour));
    }
}

fn flame_graph(
    ui: &mut Ui,
    lanes: &[&(String, Vec<profile::Scope>)],
    span: &mut Option<[f64; 2]>,
    whole: f64,
    colour: impl Fn(&profile::Scope) -> Color32,
) {
    let depth =
        |scopes: &[profile::Scope]| scopes.iter().map(|scope| scope.depth + 1).max().unwrap_or(1) as f32;
    let levels: f32 = lanes.iter().map(|(_, scopes)| depth(scopes)).sum();
    let gaps = RULER + 3.0 * lanes.len() as f32;
    let row = ((ui.available_height() - gaps) / levels).clamp(ROW - 4.0, ROW + 8.0).floor();
    let height = levels * row + gaps;
    let (rect, response) =
        ui.allocate_exact_size(vec2(ui.available_width(), height), Sense::CLICK | Sense::DRAG);
    widgets::name_image(&response, "Flame graph");
    let graph = rect.with_min_x(rect.left() + NAMES_WIDTH);
    let [mut start, mut end] = span.unwrap_or([0.0, whole.max(1e-3)]);
    let zoom = f64::from(ui.input(|input| (-input.smooth_scroll_delta.y / 200.0).exp()));
    if let Some(pointer) = response.hover_pos()
        && (zoom != 1.0 || response.dragged())
    {
        let per_point = (end - start) / f64::from(graph.width());
        let fixed = start + f64::from(pointer.x - graph.left()) * per_point;
        let shift = f64::from(response.drag_delta().x) * per_point;
        let zoom = zoom
            .clamp(1e-3 / (end - start), (2.0 * whole / (end - start)).max(1.0).max(1e-3 / (end - start)));
        [start, end] = [start, end].map(|time| fixed + (time - fixed) * zoom - shift);
        *span = Some([start, end]);
    }
    if response.double_clicked() {
        *span = None;
    }

    let palette = palette(ui);
    let painter = ui.painter().with_clip_rect(graph);
    let mut top = rect.top() + RULER;
    let x =
        |time: f64| graph.left() + ((time - start) / (end - start)).clamp(-0.01, 1.01) as f32 * graph.width();
    let step = round_step((end - start) / f64::from(graph.width() / 90.0));
    for time in ((start / step).ceil().max(0.0) as u64..=(end / step) as u64).map(|count| count as f64 * step)
    {
        painter.vline(x(time), rect.y_range(), (1.0, palette.rule));
        let label = format!("{} ms", time as f32);
        let corner = pos2(x(time) + 3.0, rect.top());
        painter.text(corner, Align2::LEFT_TOP, label, FontId::proportional(11.0), palette.dim);
    }
    let mut tip = "The wheel zooms, a drag pans, and a double click shows all.".to_owned();
    let font = FontId::proportional(11.5);
    for (name, scopes) in lanes {
        let left = pos2(rect.left(), top + row / 2.0);
        ui.painter().text(left, Align2::LEFT_CENTER, name, font.clone(), palette.dim);
        let lane = Rect::from_x_y_ranges(graph.x_range(), top..=top + depth(scopes) * row - 1.0);
        painter.rect_filled(lane, 2, palette.panel);
        for scope in scopes {
            let corner = pos2(x(scope.span[0]), top + scope.depth as f32 * row);
            let bar =
                Rect::from_min_size(corner, vec2((x(scope.span[1]) - corner.x - 1.0).max(1.0), row - 1.0));
            let shortest = match &*scope.name {
                "variant" | "call" | "pass" => {
                    scope.detail.rsplit(profile::PASS_MARK).next().unwrap_or_default()
                }
                "kernel" if scope.depth == 0 => &scope.detail,
                name => name,
            };
            let time = format::time(scope.span[1] - scope.span[0]);
            let text = format!("{} {time}", scope_name(&scope.name, &scope.detail));
            painter.rect_filled(bar, 3, colour(scope));
            let mut labels = [text.clone(), format!("{shortest} {time}"), shortest.into()]
                .into_iter()
                .map(|label| painter.layout_no_wrap(label, font.clone(), Color32::BLACK));
            if bar.width() > 28.0
                && let Some(label) = labels.find(|label| label.size().x + 6.0 < bar.width())
            {
                painter.galley(bar.left_center() + vec2(4.0, -label.size().y / 2.0), label, Color32::BLACK);
            }
            if response.hover_pos().is_some_and(|pointer| bar.expand2(vec2(1.5, 0.0)).contains(pointer)) {
                tip.clone_from(&text);
            }
        }
        top += depth(scopes) * row + 3.0;
    }
    response.on_hover_text_at_pointer(tip);
}
