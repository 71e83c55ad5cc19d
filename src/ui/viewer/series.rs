//! Outputs that are no images: a vector as a plot, and a scalar as a number.

use egui::{Align2, Color32, FontId, Mesh, Rect, Ui, vec2};

use super::{Panes, exposure};
use crate::measure::format;
use crate::ui::theme;
use crate::view::Layer;

/// Red, green, blue and alpha, for a vector of several channels.
const CHANNELS: [Color32; 4] = [
    Color32::from_rgb(240, 100, 90),
    Color32::from_rgb(90, 200, 120),
    Color32::from_rgb(95, 150, 250),
    Color32::GRAY,
];

impl Panes<'_> {
    /// On the reference's scale, so that the panes can be compared by eye.
    pub(super) fn series(&mut self, ui: &Ui, layer: &Layer, colour: Color32) {
        let [low, high] = self.presented.reference().values.span();
        let zoom = exposure(self.looks).exp2();
        self.plot(ui, layer, [low / zoom, high / zoom], colour, "");
    }

    pub(super) fn series_difference(&mut self, ui: &Ui, layer: &Layer, baseline: &Layer) {
        let reach = self.viewer.difference(self.looks).scale;
        self.plot(ui, &layer.less(baseline), [-reach, reach], theme::DARK.warn, "+");
    }

    /// `sign` goes before a number above zero.
    fn plot(&mut self, ui: &Ui, layer: &Layer, [low, high]: [f32; 2], colour: Color32, sign: &str) {
        let (painter, size) = (ui.painter(), self.type_size);
        if layer.columns() == 1 {
            self.viewer.pointing.hovered = Some([0, 0]);
            let texels = (0..layer.rows()).filter_map(|row| layer.at(0, row));
            let lines: Vec<_> = texels
                .map(|texel| format!("{}{texel}", if texel.level() > 0.0 { sign } else { "" }))
                .collect();
            let font = FontId::monospace((ui.max_rect().width() / 9.0).min(4.0 * size));
            painter.text(ui.max_rect().center(), Align2::CENTER_CENTER, lines.join("\n"), font, colour);
            return;
        }
        let area = ui.max_rect().shrink2(vec2(size, 2.2 * size));
        let y = |value: f32| egui::remap_clamp(value, low..=high, area.bottom()..=area.top());
        let label = |at, anchor, text: String| {
            painter.text(at, anchor, text, FontId::monospace(0.85 * size), theme::DARK.dim)
        };
        painter.hline(area.x_range(), area.top(), (1.0, Color32::from_white_alpha(18)));
        let mut mesh = Mesh::default();
        for row in 0..layer.rows() {
            let parts = layer.envelope(row, area.width() as usize);
            let x = |part: usize| egui::lerp(area.x_range(), part as f32 / parts.len() as f32);
            let fill = if layer.rows() == 1 { colour } else { CHANNELS[row % 4].gamma_multiply(0.6) };
            for (part, [least, most]) in parts.iter().enumerate() {
                let bar = Rect::from_x_y_ranges(x(part)..=x(part + 1), y(most.max(0.0))..=y(least.min(0.0)));
                mesh.add_colored_rect(bar, fill);
            }
        }
        painter.add(mesh);
        painter.hline(area.x_range(), y(0.0), (1.0, theme::DARK.dim));
        let [least, most] = [low, high].map(|end| format::count_or_number(end.into()));
        label(area.left_top() - vec2(0.0, 3.0), Align2::LEFT_BOTTOM, format!("{sign}{most}"));
        label(area.left_bottom() + vec2(0.0, 4.0), Align2::LEFT_TOP, "0".into());
        label(area.right_bottom() + vec2(0.0, 4.0), Align2::RIGHT_TOP, (layer.columns() - 1).to_string());
        if low < 0.0 {
            label(area.left_bottom() - vec2(0.0, 3.0), Align2::LEFT_BOTTOM, least);
        }

        let step = area.width() / layer.columns() as f32;
        if ui.rect_contains_pointer(area)
            && let Some(pointer) = ui.ctx().pointer_hover_pos()
        {
            self.viewer.pointing.hovered =
                Some([(((pointer.x - area.left()) / step) as usize).min(layer.columns() - 1), 0]);
        }
        if let Some([index, _]) = self.state.pointing.focus() {
            let x = area.left() + (index as f32 + 0.5) * step;
            painter.vline(x, area.y_range(), (1.0, Color32::from_white_alpha(120)));
        }
    }
}
