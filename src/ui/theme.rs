//! Colours, type and spacing.

use std::sync::Arc;

use egui::{Color32, CornerRadius, FontData, FontFamily, FontId, RichText, Stroke, TextStyle, Theme, vec2};

use crate::report::row::Tone;
use crate::view::colour::{self, Rgb};

#[derive(Clone, Copy)]
pub struct Palette {
    pub page: Color32,
    pub panel: Color32,
    pub control: Color32,
    pub hover: Color32,
    pub rule: Color32,
    /// Round a control.
    pub edge: Color32,
    pub ink: Color32,
    pub dim: Color32,
    pub accent: Color32,
    pub good: Color32,
    pub warn: Color32,
    pub bad: Color32,
}

const fn hex(rgb: u32) -> Color32 {
    Color32::from_rgb((rgb >> 16) as u8, (rgb >> 8) as u8, rgb as u8)
}

pub const DARK: Palette = Palette {
    page: hex(0x0e1014),
    panel: hex(0x171a21),
    control: hex(0x262b36),
    hover: hex(0x343b4a),
    rule: hex(0x2a2f3b),
    edge: hex(0x323947),
    ink: hex(0xe8ebf1),
    dim: hex(0x9aa3b5),
    accent: hex(0x2f74d0),
    good: hex(0x5fd0a0),
    warn: hex(0xf0b955),
    bad: hex(0xff7d7d),
};

const LIGHT: Palette = Palette {
    page: hex(0xe9ecf1),
    panel: hex(0xfbfcfd),
    control: hex(0xf2f4f8),
    hover: hex(0xd2d9e3),
    rule: hex(0xd8dde5),
    edge: hex(0xa3adbd),
    ink: hex(0x1a1e26),
    dim: hex(0x566073),
    accent: hex(0x1f66c7),
    good: hex(0x0b7a50),
    warn: hex(0x8f5b00),
    bad: hex(0xc22f2f),
};

impl Palette {
    pub fn of(&self, tone: Tone) -> Color32 {
        match tone {
            Tone::Plain => self.ink,
            Tone::Quiet => self.dim,
            Tone::Good => self.good,
            Tone::Warning => self.warn,
            Tone::Bad => self.bad,
        }
    }
}

pub fn palette(ui: &egui::Ui) -> Palette {
    if ui.visuals().dark_mode { DARK } else { LIGHT }
}

pub fn rgb([r, g, b]: Rgb) -> Color32 {
    Color32::from_rgb(r, g, b)
}

pub fn series(index: usize) -> Color32 {
    rgb(colour::series(index))
}

pub fn bold(size: f32) -> FontId {
    FontId::new(size, FontFamily::Name("bold".into()))
}

pub fn bold_text(text: impl Into<String>, size: f32) -> RichText {
    RichText::new(text).font(bold(size))
}

pub fn small_print(text: impl Into<String>) -> RichText {
    RichText::new(text).small().weak()
}

pub fn install(context: &egui::Context) {
    let mut fonts = egui::FontDefinitions::default();
    let regular: &[u8] = include_bytes!("../../assets/fonts/Inter-Regular.otf");
    let semibold: &[u8] = include_bytes!("../../assets/fonts/Inter-SemiBold.otf");
    let fallbacks = fonts.families[&FontFamily::Proportional].clone();
    for (name, bytes, family) in
        [("Inter", regular, FontFamily::Proportional), ("Inter SemiBold", semibold, bold(1.0).family)]
    {
        fonts.font_data.insert(name.into(), Arc::new(FontData::from_static(bytes)));
        fonts.families.insert(family, [vec![name.into()], fallbacks.clone()].concat());
    }
    context.set_fonts(fonts);
    // Ctrl+0 is 1:1 for the pictures.
    context.options_mut(|options| options.zoom_with_keyboard = false);
    context.style_mut_of(Theme::Dark, |style| apply(style, DARK));
    context.style_mut_of(Theme::Light, |style| apply(style, LIGHT));
}

fn apply(style: &mut egui::Style, palette: Palette) {
    style.text_styles = [
        (TextStyle::Small, FontId::proportional(11.5)),
        (TextStyle::Body, FontId::proportional(13.5)),
        (TextStyle::Button, FontId::proportional(13.5)),
        (TextStyle::Monospace, FontId::monospace(12.5)),
        (TextStyle::Heading, bold(17.0)),
    ]
    .into();
    style.interaction.selectable_labels = false;
    style.spacing.item_spacing = vec2(8.0, 5.0);
    style.spacing.button_padding = vec2(9.0, 3.0);
    style.spacing.interact_size.y = 22.0;
    style.spacing.slider_rail_height = 4.0;

    let visuals = &mut style.visuals;
    visuals.panel_fill = palette.panel;
    visuals.window_fill = palette.panel;
    visuals.extreme_bg_color = palette.page;
    visuals.faint_bg_color = palette.hover.gamma_multiply(0.25);
    visuals.weak_text_color = Some(palette.dim);
    visuals.warn_fg_color = palette.warn;
    visuals.error_fg_color = palette.bad;
    visuals.selection.bg_fill = palette.accent;
    visuals.selection.stroke = Stroke::new(1.0, Color32::WHITE);
    visuals.window_stroke = Stroke::new(1.0, palette.rule);
    visuals.slider_trailing_fill = true;
    let widgets = &mut visuals.widgets;
    for (state, fill) in [
        (&mut widgets.noninteractive, palette.panel),
        (&mut widgets.inactive, palette.control),
        (&mut widgets.hovered, palette.hover),
        (&mut widgets.active, palette.hover),
        (&mut widgets.open, palette.hover),
    ] {
        state.bg_fill = fill;
        state.weak_bg_fill = fill;
        state.expansion = 0.0;
        state.corner_radius = CornerRadius::same(5);
        state.fg_stroke = Stroke::new(1.4, palette.ink);
    }
    widgets.noninteractive.bg_stroke = Stroke::new(1.0, palette.rule);
    widgets.inactive.bg_fill = palette.hover;
    widgets.inactive.bg_stroke = Stroke::new(1.0, palette.edge);
}
