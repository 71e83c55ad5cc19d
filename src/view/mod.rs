//! What an output looks like: a layer of raw values, with lines drawn over it.

pub mod colour;
mod difference;
mod flip;
mod layer;
pub mod perception;
pub mod preview;
mod render;
mod series;
mod ssim;
mod tiles;

use std::sync::Arc;

pub use difference::{Difference, DifferenceMode, RegionStats};
pub use layer::{Layer, LayerKind, Texel};
pub use preview::{Comparison, previews};
pub use render::render;

use crate::data::Size;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    Agrees,
    Missing,
    Extra,
}

/// A line in the frame's pixels.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub from: [f32; 2],
    pub to: [f32; 2],
    pub kind: MarkKind,
}

#[derive(Clone, Debug)]
pub struct View {
    pub size: Size,
    /// What the pane shows.
    pub shown: Layer,
    /// What is read out and subtracted; often the same.
    pub values: Layer,
    pub unit: &'static str,
    pub marks: Arc<[Mark]>,
    /// Whether marks end in an arrowhead.
    pub arrows: bool,
    /// The vector chosen at each place, to be marked on an [`Inset`].
    pub choices: Option<Layer>,
}

impl View {
    pub fn of(size: Size, layer: Layer, unit: &'static str) -> Self {
        Self {
            size,
            shown: layer.clone(),
            values: layer,
            unit,
            marks: Arc::default(),
            arrows: false,
            choices: None,
        }
    }
}

/// A small map that explains one place of the output, such as a block's cost at every vector.
pub struct Inset {
    pub title: String,
    /// The texel at its centre stands for the vector (0, 0).
    pub costs: Layer,
    /// The part of the frame that it is about: `[x, y, side]`.
    pub square: [usize; 3],
}
