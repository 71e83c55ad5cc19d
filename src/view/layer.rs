//! Raw values as a grid that can be drawn, read out and subtracted.

use std::sync::Arc;

use crate::data::{Array, DType, Element};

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
    /// Four f32: colour of any depth, black at the low end of the range and white at the high.
    Light,
    /// f32, in the colours of a difference.
    Error,
    /// f32, each row a vector to plot.
    Series,
}

/// A grid of texels, of one 32-bit word each, or four for light.
#[derive(Clone, Debug)]
pub struct Layer {
    pub kind: LayerKind,
    pub texels: Arc<Array>,
    /// The side of one texel, in the frame's pixels.
    pub cell: usize,
    pub range: [f32; 2],
    /// How many of a texel's parts its array had.
    pub channels: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Texel {
    Scalar(f32),
    Colour([u8; 4]),
    Vector([i16; 2]),
    /// With how many of its parts are real.
    Light([f32; 4], usize),
}

impl Layer {
    /// A grey layer from a `[h, w]` array of any type.
    pub fn grey(array: &Arc<Array>, peak: f32) -> Self {
        let texels = match array.dtype() {
            DType::F32 => Arc::clone(array),
            DType::U8 => Arc::new(array.map(array.shape(), |byte: u8| f32::from(byte))),
            _ => Arc::new(Array::collect(array.shape(), array.numbers().map(|value| value as f32))),
        };
        Self { kind: LayerKind::Grey, texels, cell: 1, range: [0.0, peak], channels: 1 }
    }

    /// From any array of two axes or more. A last axis of up to four is its channels; planes are stacked.
    pub fn image(array: &Arc<Array>, peak: f32) -> Self {
        let (sides, channels) = match array.shape() {
            [sides @ .., channels @ 1..=4] if sides.len() > 1 => (sides, *channels),
            sides => (sides, 1),
        };
        let width = sides[sides.len() - 1];
        let size = [sides.iter().product::<usize>() / width, width];
        let whole = [size[0], width, 4];
        let floats = array.numbers().map(|value| value as f32);
        let bytes = array.bytes().iter().copied();
        let (kind, texels) = match (array.dtype(), channels) {
            (_, 1) if array.shape() == size => return Self::grey(array, peak),
            (_, 1) => (LayerKind::Grey, Array::collect(&size, floats).into()),
            (DType::U8, 4) if array.shape() == whole => (LayerKind::Colour, Arc::clone(array)),
            (DType::F32, 4) if array.shape() == whole => (LayerKind::Light, Arc::clone(array)),
            (DType::U8, 3) => (LayerKind::Colour, opaque(array, &whole)),
            (DType::U8, _) => (LayerKind::Colour, padded(&whole, bytes, channels, [0, 0, 0, u8::MAX])),
            _ => (LayerKind::Light, padded(&whole, floats, channels, [0.0; 4])),
        };
        Self { kind, texels, cell: 1, range: [0.0, peak], channels }
    }

    pub fn heat(array: &Arc<Array>, peak: f32, cell: usize) -> Self {
        Self { kind: LayerKind::Heat, cell, ..Self::grey(array, peak) }
    }

    /// From i32 `[h, w, 2]`.
    pub fn vectors(array: &Array, reach: f32, cell: usize) -> Self {
        let packed = array.values::<[i32; 2]>().iter().map(|vector| {
            bytemuck::cast::<_, u32>(vector.map(|part| part.clamp(i16::MIN.into(), i16::MAX.into()) as i16))
        });
        let texels = Arc::new(Array::collect(&array.shape()[..2], packed));
        Self { kind: LayerKind::Vector, texels, cell, range: [0.0, reach], channels: 2 }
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
        (column < self.columns() && row < self.rows()).then(|| self.texel(row * self.columns() + column))
    }

    pub fn words_per_texel(&self) -> usize {
        if self.kind == LayerKind::Light { 4 } else { 1 }
    }

    /// In row order.
    #[inline]
    pub fn texel(&self, index: usize) -> Texel {
        match self.kind {
            LayerKind::Grey | LayerKind::Heat | LayerKind::Error | LayerKind::Series => {
                Texel::Scalar(self.texels.values()[index])
            }
            LayerKind::Colour => Texel::Colour(self.texels.values()[index]),
            LayerKind::Vector => Texel::Vector(self.texels.values()[index]),
            LayerKind::Light => Texel::Light(self.texels.values()[index], self.channels),
        }
    }

    /// Its own range, unless the values fill so little of it that the picture would look flat.
    pub fn legible_range(&self, [low, high]: [f32; 2]) -> [f32; 2] {
        let within = high.min(self.range[1]) - low.max(self.range[0]);
        let looks_flat = low < high && within * 16.0 < self.range[1] - self.range[0];
        if self.kind == LayerKind::Grey && looks_flat { [low, high] } else { self.range }
    }

    /// The least and the greatest finite value of a scalar layer.
    pub fn extent(&self) -> [f32; 2] {
        if !matches!(self.kind, LayerKind::Grey | LayerKind::Heat) {
            return self.range;
        }
        // Sixteen at a time and without a branch, so that it vectorises.
        let mut lanes = [[f32::MAX; 16], [f32::MIN; 16]];
        let mut take_in = |values: &[f32]| {
            let [lows, highs] = &mut lanes;
            for ((low, high), &value) in lows.iter_mut().zip(highs).zip(values) {
                let finite = if value.abs() < f32::INFINITY { value } else { f32::NAN };
                *low = if finite < *low { finite } else { *low };
                *high = if finite > *high { finite } else { *high };
            }
        };
        let (whole, rest) = self.texels.values::<f32>().as_chunks::<16>();
        whole.iter().for_each(|values| take_in(values));
        take_in(rest);
        let low = lanes[0].into_iter().fold(f32::MAX, f32::min);
        let high = lanes[1].into_iter().fold(f32::MIN, f32::max);
        if low < high { [low, high] } else { self.range }
    }
}

/// RGB bytes as RGBA.
fn opaque(rgb: &Array, shape: &[usize]) -> Arc<Array> {
    Arc::new(Array::by_rows(shape, |y, row: &mut [u8]| {
        let pixels = &rgb.values::<[u8; 3]>()[y * shape[1]..];
        row.as_chunks_mut().0.iter_mut().zip(pixels).for_each(|(out, &[r, g, b])| *out = [r, g, b, u8::MAX]);
    }))
}

/// Pixels of `channels` values, each filled up to four from `blank`.
fn padded<T: Element>(
    shape: &[usize],
    mut values: impl Iterator<Item = T>,
    channels: usize,
    blank: [T; 4],
) -> Arc<Array> {
    let mut array = Array::zeroed(T::DTYPE, shape);
    for pixel in array.values_mut::<[T; 4]>() {
        *pixel = blank;
        pixel[..channels].iter_mut().zip(&mut values).for_each(|(out, value)| *out = value);
    }
    array.into()
}

impl Texel {
    /// One number to plot: the value, a colour's mean, or a vector's length.
    pub fn level(self) -> f32 {
        match self {
            Self::Scalar(value) => value,
            Self::Colour([r, g, b, _]) => (f32::from(r) + f32::from(g) + f32::from(b)) / 3.0,
            Self::Light([r, g, b, _], _) => (r + g + b) / 3.0,
            Self::Vector([dx, dy]) => f32::from(dx).hypot(dy.into()),
        }
    }

    /// Signed for scalars; the channel that differs most for colours; the distance for vectors.
    #[inline]
    pub fn minus(self, other: Self) -> f32 {
        let worse =
            |most: f32, error: f32| if error.abs() > most.abs() || error.is_nan() { error } else { most };
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) if a.to_bits() == b.to_bits() => 0.0,
            (Self::Colour(a), Self::Colour(b)) => {
                a.into_iter().zip(b).map(|(a, b)| f32::from(a) - f32::from(b)).fold(0.0, worse)
            }
            (Self::Light(a, _), Self::Light(b, _)) => {
                a.into_iter().zip(b).map(|(a, b)| Self::Scalar(a).minus(Self::Scalar(b))).fold(0.0, worse)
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
            Self::Light(parts, count) => {
                let texts: Vec<_> =
                    parts[..*count].iter().map(|&part| Self::Scalar(part).to_string()).collect();
                out.write_str(&texts.join(" "))
            }
            Self::Vector([dx, dy]) => write!(out, "{dx:+} {dy:+}"),
        }
    }
}
