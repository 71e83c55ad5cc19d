//! Parts of the window that hold no timings, against the pictures in `tests/snapshots`.
//! `UPDATE_SNAPSHOTS=1` stores new ones.

use egui::Rect;
use egui_kittest::kittest::Queryable;
use egui_kittest::{SnapshotOptions, image_snapshot_options};
use kernelscope::ui::Launch;

use crate::driver::Window;
use crate::support::Sandbox;

/// Opens a still, so that every frame is the same.
fn open(dark: bool, race: &str, view: &str) -> Option<Window> {
    // Whole numbers, since decoders and resamplers differ a little from one processor to the next.
    let pixels = (0..192).flat_map(|y| (0..256).map(move |x| (x * x / 7 + 13 * y + x * y / 5) as u8));
    let sandbox = Sandbox::new();
    sandbox.write("still.pgm", b"P5 256 192 255\n".iter().copied().chain(pixels).collect::<Vec<_>>());
    let race = format!("source = 'still.pgm', {race}");
    let file =
        sandbox.write("look.toml", format!("format = 1\n[[step]]\nrace = {{ {race} }}\nview = {{ {view} }}"));
    let mut window = Window::open(Launch { file: Some(file), ..Launch::default() })?;
    window.snapshot(|_| true);

    if window.0.ctx.global_style().visuals.dark_mode != dark {
        window.click("Theme");
    }
    Some(window)
}

#[track_caller]
fn matches(window: &mut Window, name: &str, part: impl Fn(&Window) -> Rect) {
    window.0.remove_cursor();
    window.0.run_steps(8);
    let screen = window.0.render().unwrap();
    let part = part(window);
    let [x, y, width, height] = [part.left(), part.top(), part.width(), part.height()].map(|at| at as u32);
    // Adapters differ in a few pixels along edges.
    let options = SnapshotOptions::new().max_failed_pixels(60);
    image_snapshot_options(
        &image::imageops::crop_imm(&screen, x, y, width, height).to_image(),
        name,
        &options,
    );
}

/// The foot of a pane: some of its picture, and its legend.
fn foot_of(pane: &'static str) -> impl Fn(&Window) -> Rect {
    move |window| {
        let picture = window.0.get_by_label(pane).rect();
        picture.with_min_y(picture.bottom() - 200.0)
    }
}

#[test]
fn a_signed_difference_with_its_values_and_legend() {
    let race = "experiment = 'interpolate', variants = ['cpu-fixed-point']";
    let view =
        "difference = 'signed', scale = 0.25, zoom = { at = { scale = 76.0, centre = [128.0, 96.0] } }";
    let Some(mut window) = open(true, race, view) else { return };
    matches(&mut window, "signed-difference", foot_of("Pane 3"));
}

#[test]
fn a_flow_field_with_its_wheel() {
    let race = "experiment = 'motion', variants = ['cpu-diamond']";
    let Some(mut window) = open(false, race, "output = 1, zoom = 'fill'") else { return };
    matches(&mut window, "flow", foot_of("Pane 1"));
}

#[test]
fn the_keys() {
    let Some(mut window) = open(false, "experiment = 'stencil'", "") else { return };
    window.click("Help");
    matches(&mut window, "keys", |window| {
        let [title, close] = ["Keys and mouse", "Close"].map(|name| window.0.get_by_label(name).rect());
        title.union(close).with_max_x(title.left() + 400.0).expand(8.0)
    });
}
