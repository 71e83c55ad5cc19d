//! From a frame to a person mask, with an ONNX model.

use std::path::Path;
use std::time::Instant;

use rten::{Dimension, LoadErrorKind, Value};

use super::{InputRange, ModelChoice, hub};
use crate::data::{Array, Mask, Picture, Resampling, Size, resample};
use crate::error::{Result, contain, invalid};
use crate::files;
use crate::measure::milliseconds;

const MAX_MODEL_BYTES: u64 = 2 << 30;
/// For a model that leaves its size open.
const DEFAULT_SIDE: usize = 256;
const EXPECTED: &str = "expected an ONNX model with one RGB input, [1, 3, h, w] or [1, h, w, 3], and a mask of one or two channels";
const EXTERNAL: &str = "they must lie beside the .onnx file, in a file that ends in .data or .onnx_data";

/// Downloads the default model, unless it is cached. `progress` gets the share that has arrived.
pub fn fetch_default(progress: &dyn Fn(f32)) -> Result<()> {
    hub::DEFAULT.ensure(progress).map(drop)
}

/// A loaded model.
pub struct Segmenter {
    model: rten::Model,
    choice: ModelChoice,
    name: String,
    size: Size,
    channels_first: bool,
}

impl Segmenter {
    /// Nothing if no model was named and the default one has not been fetched.
    pub fn open(choice: &ModelChoice) -> Result<Option<Self>> {
        let path = choice.file.clone().or_else(|| hub::DEFAULT.cached());
        path.map(|path| Self::load(&path, choice)).transpose()
    }

    fn load(path: &Path, choice: &ModelChoice) -> Result<Self> {
        let bytes = files::read(path, MAX_MODEL_BYTES)?;
        // Only a model that is loaded by its path finds weights in a file beside it, and only `.onnx` is.
        let is_by_path = files::extension(path) == "onnx";
        let model = contain("the model loader", || {
            Ok(if is_by_path { rten::Model::load_file(path) } else { rten::Model::load(bytes) })
        });
        if let Ok(Err(cause)) = &model
            && cause.kind() == LoadErrorKind::ExternalDataError
        {
            return Err(invalid!("cannot read the weights of {} ({cause}); {EXTERNAL}", path.display()));
        }
        let loaded = contain("the model loader", || {
            let model = model?.map_err(|cause| invalid!("{cause}"))?;
            let &[input] = model.input_ids() else {
                return Err(invalid!("it has {} inputs", model.input_ids().len()));
            };
            let shape = model.node_info(input).and_then(|info| info.shape()).unwrap_or_default();
            let fixed: Vec<Option<usize>> = shape
                .iter()
                .map(|axis| if let Dimension::Fixed(length) = axis { Some(*length) } else { None })
                .collect();
            let (height, width, channels_first) = match fixed[..] {
                [None | Some(1), Some(3), height, width] => (height, width, true),
                [None | Some(1), height, width, Some(3)] => (height, width, false),
                _ => return Err(invalid!("its input is {shape:?}")),
            };
            let size = Size::new(width.unwrap_or(DEFAULT_SIDE), height.unwrap_or(DEFAULT_SIDE))?;
            let segmenter =
                Self { model, choice: choice.clone(), name: files::file_name(path), size, channels_first };
            // A first run finds a wrong output now, and leaves later times free of start-up costs.
            segmenter.background(&Array::of_words(&[size.height, size.width, 4], 0)).map(|_| segmenter)
        });
        loaded.map_err(|cause| invalid!("{} is no segmentation model ({cause}); {EXPECTED}", path.display()))
    }

    pub fn mask(&self, picture: &Picture) -> Result<Mask> {
        puffin::profile_scope!("inference");
        let small = resample(&picture.rgba_u8(), self.size, Resampling::BilinearStretched)?;
        let start = Instant::now();
        let background = contain("the model", || self.background(&small))?;
        let inference_ms = milliseconds(start.elapsed());
        let background = resample(&background, picture.size(), Resampling::BilinearStretched)?.into();
        Ok(Mask { background, model: self.name.clone(), inference_ms })
    }

    fn background(&self, rgba: &Array) -> Result<Array> {
        let pixels = rgba.values::<[u8; 4]>();
        let Size { width, height } = self.size;
        let scaled = |pixel: usize, channel: usize| self.choice.range.scale(pixels[pixel][channel], channel);
        let count = pixels.len();
        let (shape, values): (_, Vec<f32>) = if self.channels_first {
            ([1, 3, height, width], (0..3 * count).map(|at| scaled(at % count, at / count)).collect())
        } else {
            ([1, height, width, 3], (0..3 * count).map(|at| scaled(at / 3, at % 3)).collect())
        };
        let input = Value::from_shape(shape, values).map_err(|cause| invalid!("{cause}"))?;
        let output = self.model.run_one(input.into(), None).map_err(|cause| invalid!("{cause}"))?;
        if let Ok(([batch, rows, columns], values)) = output.clone().into_shape_vec::<f32, 3>() {
            return background_from([batch, 1, rows, columns], &values, &self.choice);
        }
        let (shape, values) =
            output.into_shape_vec::<f32, 4>().map_err(|_| invalid!("its output is no image of floats"))?;
        background_from(shape, &values, &self.choice)
    }
}

fn background_from(shape: [usize; 4], values: &[f32], choice: &ModelChoice) -> Result<Array> {
    let (size, channels, [pixel_step, channel_step]) = match shape {
        [1, channels @ (1 | 2), height, width] => (Size::new(width, height)?, channels, [1, width * height]),
        [1, height, width, channels @ (1 | 2)] => (Size::new(width, height)?, channels, [channels, 1]),
        _ => return Err(invalid!("its output is {shape:?}")),
    };
    let channel = choice.channel.unwrap_or(channels - 1);
    if channel >= channels {
        return Err(invalid!("its output has no channel {channel}"));
    }
    let background = (0..size.pixels()).map(|pixel| {
        let at = |channel: usize| values[pixel * pixel_step + channel * channel_step];
        let rival = if channels == 2 { at(1 - channel) } else { 0.0 };
        let value = if choice.logits { 1.0 / (1.0 + (rival - at(channel)).exp()) } else { at(channel) };
        let chosen = Picture::unit(value);
        if choice.invert { chosen } else { 1.0 - chosen }
    });
    Ok(Array::collect(&size.shape(), background))
}

impl InputRange {
    fn scale(self, byte: u8, channel: usize) -> f32 {
        let unit = f32::from(byte) / 255.0;
        match self {
            Self::Unit => unit,
            Self::Signed => 2.0 * unit - 1.0,
            Self::Bytes => byte.into(),
            Self::Imagenet => (unit - [0.485, 0.456, 0.406][channel]) / [0.229, 0.224, 0.225][channel],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_pixel(shape: [usize; 4], values: &[f32], choice: &ModelChoice) -> f32 {
        background_from(shape, values, choice).unwrap().values()[0]
    }

    #[test]
    fn layout_channel_polarity_and_logits_are_honoured() {
        let plain = ModelChoice::default();
        let values = [0.25, 0.75, 0.0, 0.5, 0.0, 0.0];
        assert_eq!(first_pixel([1, 2, 3, 1], &values, &plain), 0.5);
        assert_eq!(first_pixel([1, 3, 1, 2], &values, &plain), 0.25);
        let inverted = ModelChoice { channel: Some(0), invert: true, ..plain.clone() };
        assert_eq!(first_pixel([1, 3, 1, 2], &values, &inverted), 0.25);
        let logits = ModelChoice { logits: true, ..plain.clone() };
        assert!((first_pixel([1, 1, 1, 1], &[3f32.ln()], &logits) - 0.25).abs() < 1e-6);
        assert!(background_from([1, 21, 5, 5], &[0.0; 525], &plain).is_err());
    }
}
