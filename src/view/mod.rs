//! What an output looks like: a layer of raw values, with lines drawn over it.

pub mod colour;
mod difference;
mod render;

use std::sync::Arc;

pub use difference::{Difference, DifferenceMode, RegionStats};
pub use render::{previews, render, render_difference};

use crate::data::{Array, DType, Size};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LayerKind {
    /// f32, in grey from the low end of the range to the high.
    Grey,
    /// f32, as a heat map.
    Heat,
    /// RGBA bytes.
    Colour,
    /// Two i16, on the colour wheel, saturated at the high end of the range.
    Vector,
}

/// A grid of 32-bit texels.
#[derive(Clone, Debug)]
pub struct Layer {
    pub kind: LayerKind,
    pub texels: Arc<Array>,
    /// The side of one texel, in the frame's pixels.
    pub cell: usize,
    pub range: [f32; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Texel {
    Scalar(f32),
    Colour([u8; 4]),
    Vector([i16; 2]),
}

impl Layer {
    /// A grey layer from a `[h, w]` array of any type.
    pub fn grey(array: &Arc<Array>, peak: f32) -> Self {
        let texels = match array.dtype() {
            DType::F32 => Arc::clone(array),
            DType::U8 => {
                Arc::new(Array::collect(array.shape(), array.bytes().iter().map(|&byte| f32::from(byte))))
            }
            _ => Arc::new(Array::collect(
                array.shape(),
                (0..).map(|index| array.number(index) as f32).take(array.rows() * array.row_len()),
            )),
        };
        Self { kind: LayerKind::Grey, texels, cell: 1, range: [0.0, peak] }
    }

    pub fn heat(array: &Arc<Array>, peak: f32, cell: usize) -> Self {
        Self { kind: LayerKind::Heat, cell, ..Self::grey(array, peak) }
    }

    pub fn colour(array: &Arc<Array>) -> Self {
        Self { kind: LayerKind::Colour, texels: Arc::clone(array), cell: 1, range: [0.0, 255.0] }
    }

    /// From i32 `[h, w, 2]`.
    pub fn vectors(array: &Array, reach: f32, cell: usize) -> Self {
        let packed = array.values::<[i32; 2]>().iter().map(|vector| {
            bytemuck::cast::<_, u32>(vector.map(|part| part.clamp(i16::MIN.into(), i16::MAX.into()) as i16))
        });
        let texels = Arc::new(Array::collect(&array.shape()[..2], packed));
        Self { kind: LayerKind::Vector, texels, cell, range: [0.0, reach] }
    }

    pub fn columns(&self) -> usize {
        self.texels.shape()[1]
    }

    pub fn rows(&self) -> usize {
        self.texels.rows()
    }

    /// The texel that covers a pixel of the frame.
    pub fn at(&self, x: usize, y: usize) -> Option<Texel> {
        let column = x / self.cell;
        let row = y / self.cell;
        (column < self.columns() && row < self.rows())
            .then(|| self.decode(self.words()[row * self.columns() + column]))
    }

    pub fn words(&self) -> &[u32] {
        self.texels.values()
    }

    pub fn decode(&self, word: u32) -> Texel {
        match self.kind {
            LayerKind::Grey | LayerKind::Heat => Texel::Scalar(f32::from_bits(word)),
            LayerKind::Colour => Texel::Colour(bytemuck::cast(word)),
            LayerKind::Vector => Texel::Vector(bytemuck::cast(word)),
        }
    }

    /// Its own range, unless the values fill so little of it that the picture would look flat.
    pub fn legible_range(&self, [low, high]: [f32; 2]) -> [f32; 2] {
        let within = high.min(self.range[1]) - low.max(self.range[0]);
        if self.kind == LayerKind::Grey && low < high && within * 16.0 < self.range[1] - self.range[0] {
            [low, high]
        } else {
            self.range
        }
    }

    /// The least and the greatest finite value of a scalar layer.
    pub fn extent(&self) -> [f32; 2] {
        if !matches!(self.kind, LayerKind::Grey | LayerKind::Heat) {
            return self.range;
        }
        let finite = self.texels.values::<f32>().iter().filter(|value| value.is_finite());
        let [low, high] =
            finite.fold([f32::MAX, f32::MIN], |[low, high], &value| [low.min(value), high.max(value)]);
        if low < high { [low, high] } else { self.range }
    }
}

impl Texel {
    /// One number to plot: the value, a colour's mean, or a vector's length.
    pub fn level(self) -> f32 {
        match self {
            Self::Scalar(value) => value,
            Self::Colour([r, g, b, _]) => (f32::from(r) + f32::from(g) + f32::from(b)) / 3.0,
            Self::Vector([dx, dy]) => f32::from(dx).hypot(dy.into()),
        }
    }

    /// Signed for scalars; the channel that differs most for colours; the distance for vectors.
    #[inline]
    pub fn minus(self, other: Self) -> f32 {
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) if a.to_bits() == b.to_bits() => 0.0,
            (Self::Colour(a), Self::Colour(b)) => {
                let channels = a.into_iter().zip(b).map(|(a, b)| f32::from(a) - f32::from(b));
                channels.fold(0.0, |most, error| if error.abs() > most.abs() { error } else { most })
            }
            (Self::Vector(a), Self::Vector(b)) => {
                (f32::from(a[0]) - f32::from(b[0])).hypot(f32::from(a[1]) - f32::from(b[1]))
            }
            _ => self.level() - other.level(),
        }
    }
}

impl std::fmt::Display for Texel {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Scalar(value) if *value != 0.0 && !(1e-4..1e7).contains(&value.abs()) => {
                write!(out, "{value:e}")
            }
            Self::Scalar(value) => write!(out, "{value}"),
            Self::Colour([r, g, b, a]) => write!(out, "{r} {g} {b} {a}"),
            Self::Vector([dx, dy]) => write!(out, "{dx:+} {dy:+}"),
        }
    }
}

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
