//! Frames on which kernels break, whatever their job: for their content, or for their size.

use crate::data::{Array, Frame, Leeway, Params, Picture, Size, Task};
use crate::error::Result;
use crate::measure::thresholds::check::SCENE_LEEWAY;
use crate::scene::{self, Scene};
use crate::variant::Experiment;

/// The size of an ordinary picture. It is large enough that keeping results would show in a kernel's time.
pub const ORDINARY: Size = Size { width: 200, height: 120 };
/// Each row ends inside a vector, and the whole frame ends with a cache line, so that a fence can touch it.
const SMALL: Size = Size { width: 37, height: 64 };
/// This is wider than the largest window that a parameter is likely to ask for.
const ROOMY: Size = Size { width: 67, height: 45 };
/// This has more pixels than a 16-bit counter holds.
const COUNTED: Size = Size { width: 320, height: 240 };
/// These are longer than a row buffer for 4K, and inside every GPU's limit for a texture.
const WIDE: Size = Size { width: 8190, height: 18 };
const TALL: Size = Size { width: 18, height: 4100 };
const LARGE: Size = Size { width: 1280, height: 1024 };
/// Its white bytes add up to more than 32 bits hold.
pub const HUGE: Size = Size { width: 4352, height: 3968 };
/// Large scenes repeat one of this size.
const TILE: Size = Size { width: 640, height: 360 };

/// Each clip starts every kernel anew, which takes a moment, so only this many settings get one.
const SETTINGS_OF_CLIPS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Black,
    White,
    Grey,
    Ramp,
    Noise,
    BlackAndWhite,
    PureColours,
    Scene,
    DarkScene,
    BrightScene,
}

/// A frame that is made only when it is tried.
#[derive(Clone)]
pub struct Probe {
    pub content: Content,
    pub size: Size,
    pub params: Params,
}

impl Probe {
    pub fn new(experiment: &Experiment, content: Content, size: Size) -> Self {
        Self { content, size: experiment.definition.size_from(size), params: Params::default() }
    }

    /// The probes that take next to no time.
    pub fn quick(experiment: &Experiment) -> Vec<Self> {
        use Content::{Black, BlackAndWhite, Grey, PureColours, Ramp, White};
        [Black, White, Grey, BlackAndWhite, PureColours, Ramp]
            .map(|content| Self::new(experiment, content, SMALL))
            .into()
    }

    /// Every probe, from the smallest to the largest, with noise and white at each of the experiment's settings.
    pub fn all(experiment: &Experiment, seed: u64) -> Vec<Self> {
        use Content::{BlackAndWhite, BrightScene, Noise, Scene, White};
        let mut all = Self::quick(experiment);
        for params in experiment.definition.settings(seed) {
            let at_setting =
                |content| Self { params: params.clone(), ..Self::new(experiment, content, ROOMY) };
            all.extend([Noise, White, BlackAndWhite].map(at_setting));
        }
        let large = [(White, COUNTED), (Scene, TALL), (Scene, WIDE), (BrightScene, LARGE), (White, HUGE)];
        all.extend(large.map(|(content, size)| Self::new(experiment, content, size)));
        all
    }

    /// Short clips for kernels that keep state. The frames of each have one size and one setting.
    pub fn clips(experiment: &Experiment) -> Vec<Vec<Self>> {
        use Content::*;
        let clip = |contents: &[Content], size, params: &Params| {
            let probe = |&content| Self { params: params.clone(), ..Self::new(experiment, content, size) };
            contents.iter().map(probe).collect()
        };
        let usual = &Params::default();
        let mut clips = vec![
            clip(&[Scene, DarkScene, DarkScene, BrightScene, Scene], ORDINARY, usual),
            clip(&[Noise, White, White, Black, PureColours], SMALL, usual),
            clip(&[BlackAndWhite, Ramp, Noise], ROOMY, usual),
            clip(&[Scene, DarkScene], WIDE, usual),
        ];
        let settings = experiment.definition.settings(0);
        let some = settings.iter().step_by(settings.len().div_ceil(SETTINGS_OF_CLIPS).max(1));
        clips.extend(some.map(|params| clip(&[Noise, White, Ramp], ROOMY, params)));
        clips
    }

    pub fn label(&self) -> String {
        let content = match self.content {
            Content::Black => "black",
            Content::White => "white",
            Content::Grey => "flat grey",
            Content::Ramp => "ramp",
            Content::Noise => "noise",
            Content::BlackAndWhite => "black and white noise",
            Content::PureColours => "noise of pure colours",
            Content::Scene => "scene",
            Content::DarkScene => "dark scene",
            Content::BrightScene => "bright scene",
        };
        let params: String = self.params.0.iter().map(|(name, value)| format!(" {name}={value}")).collect();
        format!("{} {content}{params}", self.size)
    }

    pub fn task(&self, experiment: &Experiment) -> Result<Task> {
        crate::memory::require(4 * self.size.pixels())?;
        let mut task = experiment.task_for(&self.frame()?, &self.params, &[])?;
        let is_scene = matches!(self.content, Content::Scene | Content::DarkScene | Content::BrightScene);
        task.job.leeway = if is_scene { Leeway::Times(SCENE_LEEWAY) } else { Leeway::Unlimited };
        task.job.is_outsize = self.size.pixels() >= LARGE.pixels();
        Ok(task)
    }

    fn frame(&self) -> Result<Frame> {
        let size = self.size;
        let random = &mut fastrand::Rng::with_seed(0);
        let flat = |level: u8| Array::of_words(&size.shape(), u32::from_ne_bytes([level; 4]));
        let mut drawn = |shape: &[usize], value: fn(&mut fastrand::Rng) -> u8| {
            Array::collect(shape, std::iter::repeat_with(|| value(random)))
        };
        let either_end = |random: &mut fastrand::Rng| u8::MAX * random.u8(..2);
        let pixels = match self.content {
            Content::Black => flat(0),
            Content::White => flat(u8::MAX),
            Content::Grey => flat(200),
            Content::Ramp => {
                Array::collect(&size.shape(), (0..size.pixels()).map(|at| (at * 256 / size.pixels()) as u8))
            }
            Content::Noise => drawn(&[size.height, size.width, 4], |random| random.u8(..)),
            Content::BlackAndWhite => drawn(&size.shape(), either_end),
            Content::PureColours => drawn(&[size.height, size.width, 4], either_end),
            Content::Scene => return scene(size, |level| level),
            Content::DarkScene => return scene(size, |level| level / 3),
            Content::BrightScene => return scene(size, |level| level.saturating_mul(2).saturating_add(48)),
        };
        Ok(Frame::new(1, Picture::new(pixels), None))
    }
}

/// The default scene, with `tone` applied to its colours.
fn scene(size: Size, tone: fn(u8) -> u8) -> Result<Frame> {
    let is_small = size.width <= TILE.width && size.height <= TILE.height;
    let mut frame = Scene::new(scene::DEFAULT, if is_small { size } else { TILE })?.frame(1);
    for picture in frame.earlier.iter_mut().chain([&mut frame.picture]) {
        let mut pixels = Array::clone(&picture.rgba_u8());
        for [colours @ .., _] in pixels.values_mut::<[u8; 4]>() {
            *colours = colours.map(tone);
        }
        *picture = Picture::new(pixels);
    }
    Ok(if is_small { frame } else { frame.tiled(size) })
}
