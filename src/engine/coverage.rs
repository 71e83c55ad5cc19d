//! The part of a result that is about its frames: which they were, and the figures of each.

use serde::{Deserialize, Serialize};

use crate::compare::{Accuracy, Metric};
use crate::data::{FrameName, Size};

/// More unreadable files are only counted in a sentence.
const MOST_NAMED: usize = 5;

/// Which frames of a source were judged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    /// How many were judged.
    pub judged: usize,
    /// How many the source has, unless it has no end.
    pub of: Option<usize>,
    /// The numbers of the first that was judged and of the last.
    pub ends: [usize; 2],
    /// Those between were taken at even steps.
    pub is_spread: bool,
    /// How many were also timed.
    pub timed: usize,
    /// For a job with state, the frame from which each variant built up its history.
    pub played_from: Option<usize>,
    /// The smallest frame and the largest, if their sizes differ.
    pub sizes: Option<[Size; 2]>,
    /// Why each file that could not be read was not.
    pub unreadable: Vec<String>,
    /// The user stopped it before the last frame.
    pub is_cancelled: bool,
}

impl Coverage {
    /// The frames, as in "all 30 frames".
    pub fn frames(&self) -> String {
        let Self { judged, ends: [first, last], .. } = *self;
        let of = self.of.map(|count| format!(" of {count}")).unwrap_or_default();
        if judged == 1 {
            format!("frame {first}")
        } else if self.of == Some(judged) {
            format!("all {judged} frames")
        } else if self.is_spread {
            format!("{judged}{of} frames, spread evenly from {first} to {last}")
        } else {
            format!("{judged}{of} frames, from {first} to {last}")
        }
    }

    /// All that it says, in a sentence or two.
    pub fn sentence(&self) -> String {
        let played =
            self.played_from.map(|first| format!(", played in order from frame {first}")).unwrap_or_default();
        let timed = match self.timed {
            0 => String::new(),
            _ if self.played_from.is_some() && self.judged > 1 => ", and timed in mid-clip".into(),
            timed if timed == self.judged => String::new(),
            timed => format!(", and timed on {timed} of them"),
        };
        let lost = match self.unreadable.len() {
            0 => String::new(),
            1 => " One file could not be read.".into(),
            count => format!(" {count} files could not be read."),
        };
        let cancelled = if self.is_cancelled { "It was cancelled, so it is judged only" } else { "Judged" };
        format!("{cancelled} on {}{played}{timed}.{lost}", self.frames())
    }

    /// A sentence for each of the first files that could not be read.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        self.unreadable.iter().take(MOST_NAMED).map(|why| format!("Left out: {why}."))
    }
}

/// One variant's figures on one frame.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FrameResult {
    /// Its number, and its file's name.
    #[serde(flatten)]
    pub label: FrameName,
    pub width: usize,
    pub height: usize,
    /// Whether the variant kept its promise on it. The figures that follow are as in [`Accuracy`].
    pub passed: bool,
    pub max_error: f64,
    pub rmse: f64,
    pub psnr: Option<f64>,
    pub ssim: Option<f64>,
    pub flip: Option<f64>,
    pub flicker: Option<f64>,
    pub differing: usize,
    pub non_finite: usize,
    /// The median, if it is one of the frames that were timed.
    pub kernel_ms: Option<f64>,
    /// The samples behind that.
    #[serde(skip)]
    pub(super) samples: Vec<f64>,
    /// The time of the one call that was judged. Other work ran beside it, so it is only a rough guide.
    #[serde(skip)]
    pub call_ms: Option<f64>,
}

impl FrameResult {
    pub fn of(label: &FrameName, Size { width, height }: Size, accuracy: &Accuracy) -> Self {
        Self { label: label.clone(), width, height, ..Self::default() }.with_errors(accuracy)
    }

    pub fn size(&self) -> Size {
        Size { width: self.width, height: self.height }
    }

    /// Its errors, as those of a race on this frame alone.
    pub fn accuracy(&self) -> Accuracy {
        let Self { passed, max_error, rmse, psnr, ssim, flip, flicker, differing, non_finite, .. } = *self;
        Accuracy {
            passed,
            max_error,
            rmse,
            psnr,
            ssim,
            flip,
            flicker,
            differing,
            non_finite,
            ..Accuracy::default()
        }
    }

    /// The same frame with these errors.
    pub fn with_errors(self, accuracy: &Accuracy) -> Self {
        let Accuracy { passed, max_error, rmse, psnr, ssim, flip, flicker, differing, non_finite, .. } =
            *accuracy;
        Self { passed, max_error, rmse, psnr, ssim, flip, flicker, differing, non_finite, ..self }
    }

    /// A measure on a scale on which more is worse. Nothing where it was not measured.
    pub fn badness(&self, metric: Metric) -> Option<f64> {
        metric.of(&self.accuracy()).map(|value| metric.as_error(value))
    }
}
