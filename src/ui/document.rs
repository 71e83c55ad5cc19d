//! What the window saves: set-ups, tours, and its own state between runs.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::files;
use crate::service::Setup;
use crate::source::Source;
use crate::variant::VariantSpec;
use crate::view::DifferenceMode;

const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layout {
    SideBySide,
    #[default]
    Grid,
    Speed,
    Wipe,
    Flicker,
    Difference,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Zoom {
    /// As large as leaves no part of a pane empty.
    Fill,
    #[default]
    Fit,
    /// Pauses, and closes in on the largest error.
    Worst,
    /// Screen pixels to one of the frame's, and the frame's pixel at the middle of each pane.
    At { scale: f32, centre: [f32; 2] },
}

/// What the selected variant is wiped or flickered against.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rival {
    Reference,
    Variant(usize),
}

/// How the outputs are looked at. Only `output` makes the engine run again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Looks {
    pub layout: Layout,
    /// Which of the experiment's views.
    pub output: usize,
    /// The variant whose difference is shown.
    pub selected: usize,
    /// The variant that it is subtracted from; without one, the reference.
    pub against: Option<usize>,
    /// Without one, the variant that it is subtracted from, or else the first other one.
    pub rival: Option<Rival>,
    pub difference: DifferenceMode,
    /// The error at the end of the colour table; without one, the tolerance or the largest error.
    pub scale: Option<f32>,
    pub normalise: bool,
    /// In stops: each draws the outputs twice as bright.
    pub exposure: f32,
    pub zoom: Zoom,
    /// The one channel of a colour that is shown, counted from 0.
    pub channel: Option<usize>,
    /// Whether the grid has the frame too; without a word, it has if there is a place left.
    pub input: Option<bool>,
    /// Variants that are the same as the reference have one pane between them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub share: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub title: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub note: String,
    /// The speed-up of the last variant over the first that people expect.
    pub expected: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub round_trip: bool,
    /// For each variant, a part of each line of its source to show under its bar.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<String>,
    /// The step says what limits the selected variant.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub explain: bool,
    /// The step has only its words and its pictures, and no answer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub slide: bool,
    pub race: Setup,
    pub view: Looks,
}

/// One step is a set-up; several are a tour.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    format: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recent: Vec<Source>,
    pub dark: Option<bool>,
    pub tab: Option<String>,
    /// Its width and height, in points.
    pub window: Option<[f32; 2]>,
    #[serde(rename = "step")]
    pub steps: Vec<Step>,
}

impl Document {
    pub fn of(steps: Vec<Step>) -> Self {
        Self { format: FORMAT, steps, ..Self::default() }
    }

    /// Relative paths in the file are taken from its own folder.
    pub fn read(path: &Path) -> Result<Self> {
        let text = files::read_text(path)?;
        let format =
            files::parse_toml::<toml::Table>(path, &text)?.get("format").and_then(toml::Value::as_integer);
        if let Some(format) = format.filter(|&format| format != i64::from(FORMAT)) {
            return Err(Error::reading(
                path,
                format!("its format is {format}, and this version reads {FORMAT}; update kernelscope"),
            ));
        }
        let mut document: Self = files::parse_toml(path, &text)?;
        if document.steps.is_empty() {
            return Err(Error::reading(path, "it has no [[step]]"));
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        document.steps.iter_mut().for_each(|step| rebase(&mut step.race, |file| folder.join(file)));
        Ok(document)
    }

    /// Paths below the file's folder are stored relative to it, so that the folder can be handed on.
    pub fn write(mut self, path: &Path) -> Result<()> {
        let absolute = |file: &Path| std::path::absolute(file).unwrap_or_else(|_| file.into());
        let folder = absolute(path).with_file_name("");
        for step in &mut self.steps {
            rebase(&mut step.race, |file| {
                absolute(file)
                    .strip_prefix(&folder)
                    .map_or_else(|_| absolute(file), |inside| Path::new(".").join(inside))
            });
        }
        files::write(path, toml::to_string(&self).map_err(|cause| Error::writing(path, cause))?.as_bytes())
    }
}

fn rebase(setup: &mut Setup, place: impl Fn(&Path) -> PathBuf) {
    let place = |file: &Path| -> PathBuf { place(file).components().collect() };
    let is_path = |text: &&mut String| VariantSpec::parse(text).file().is_some();
    for text in setup.variants.iter_mut().chain([&mut setup.experiment]).filter(is_path) {
        *text = place(Path::new(text)).display().to_string();
    }
    let source = if let Source::Path(path) = &mut setup.source { Some(path) } else { None };
    for file in setup.inputs.values_mut().chain(&mut setup.model.file).chain(source) {
        *file = place(file);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_opens_whole_and_survives_saving() {
        let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/tour-format-1.toml");
        let fixture = std::path::absolute(fixture).unwrap();
        let document = Document::read(&fixture).unwrap();
        let Step { race, view, .. } = &document.steps[1];
        assert_eq!(race.source, Source::Path(fixture.with_file_name("clip.mp4")));
        assert_eq!(
            (race.params.number("zoom"), view.layout, race.hardware.threads),
            (8.5, Layout::Wipe, Some(2))
        );

        let folder = tempfile::tempdir().unwrap();
        document.clone().write(&folder.path().join("again.toml")).unwrap();
        assert_eq!(Document::read(&folder.path().join("again.toml")).unwrap(), document);
    }
}
