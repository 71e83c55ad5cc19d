//! What a linear sampler really does between two texels.

use half::f16;
use serde::{Deserialize, Serialize};
use wgpu::TextureFormat;

use crate::data::{Array, Element};
use crate::error::{Error, Result, contain, failed};
use crate::experiments::interpolate::fixed_point;
use crate::runtime::{AdapterSummary, Host};

const STEPS: usize = 1 << 16;
const CURVE_POINTS: usize = 1024;

/// How precisely an adapter's sampler interpolates, in each format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub adapter: Option<AdapterSummary>,
    pub steps: usize,
    pub formats: Vec<Sampled>,
    /// The same sweep through `cpu-fixed-point`'s model.
    pub model: Vec<Sampled>,
}

impl Probe {
    /// Without an adapter, only the model was measured.
    pub(crate) fn require_an_adapter(&self) -> Result<&AdapterSummary> {
        let why = || Error::Unavailable(self.formats[0].unavailable.clone().unwrap_or_default());
        self.adapter.as_ref().ok_or_else(why)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sampled {
    pub format: String,
    pub unavailable: Option<String>,
    #[serde(flatten)]
    pub precision: Option<Precision>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Precision {
    /// Between the format's least and greatest value.
    pub distinct_results: usize,
    /// Between two texels one level apart.
    pub distinct_between_neighbours: usize,
    pub fraction_bits: f64,
    pub result_bits: f64,
    /// As a share of the distance between the two texels, in the wide sweep.
    pub max_error: f64,
    /// The same between neighbours, where it is in levels.
    pub max_error_between_neighbours: f64,
    /// The sweep between neighbours, from 0 to 1.
    pub staircase: Vec<f32>,
    /// The first 1/64 of the wide sweep.
    pub first_steps: Vec<f32>,
}

/// `sweep` gives the results between two texels, in the texels' own units.
fn measure(
    format: &str,
    bits: f64,
    [wide, narrow]: [[f64; 2]; 2],
    sweep: impl Fn([f64; 2]) -> Result<Vec<f64>>,
) -> Sampled {
    let shares = |texels: [f64; 2]| -> Result<Vec<f64>> {
        Ok(sweep(texels)?.iter().map(|value| (value - texels[0]) / (texels[1] - texels[0])).collect())
    };
    let distinct = |shares: &[f64]| {
        shares.iter().map(|share| share.to_bits()).collect::<std::collections::HashSet<_>>().len()
    };
    let error = |shares: &[f64]| {
        let errors = shares.iter().enumerate().map(|(step, share)| share - step as f64 / STEPS as f64);
        errors.map(f64::abs).fold(0.0, f64::max)
    };
    let steps_in_bits = |count: usize| (((count.max(2) - 1) as f64).log2() * 10.0).round() / 10.0;
    let precision = contain("the probe", || {
        let wide = shares(wide)?;
        let narrow = shares(narrow)?;
        Ok(Precision {
            distinct_results: distinct(&wide),
            distinct_between_neighbours: distinct(&narrow),
            fraction_bits: steps_in_bits(distinct(&wide)),
            result_bits: bits + steps_in_bits(distinct(&narrow)),
            max_error: error(&wide),
            max_error_between_neighbours: error(&narrow),
            staircase: narrow.iter().step_by(STEPS / CURVE_POINTS).map(|&share| share as f32).collect(),
            first_steps: wide[..=CURVE_POINTS].iter().map(|&share| share as f32).collect(),
        })
    });
    Sampled {
        format: format.into(),
        unavailable: precision.as_ref().err().map(ToString::to_string),
        precision: precision.ok(),
    }
}

const U8_TEXELS: [[f64; 2]; 2] = [[0.0, 255.0], [11.0, 12.0]];
const U16_TEXELS: [[f64; 2]; 2] = [[0.0, 65_535.0], [11.0, 12.0]];

pub fn probe(host: &mut Host) -> Probe {
    let gpu = crate::runtime::wgpu::device(host);
    let sampled = |format: TextureFormat, bits, texels, peak: f64, store: fn([f64; 2]) -> Array| {
        measure(&format!("{format:?}"), bits, texels, |texels| {
            let results = gpu.clone()?.sweep_sampler(format, &store(texels), STEPS)?;
            Ok(results.into_iter().map(|value| f64::from(value) * peak).collect())
        })
    };
    // A float's neighbours are one unit in its last place apart.
    let formats = vec![
        sampled(TextureFormat::R8Unorm, 8.0, U8_TEXELS, 255.0, |texels| {
            Array::collect(&[1, 2], texels.map(|texel| texel as u8))
        }),
        sampled(TextureFormat::R16Unorm, 16.0, U16_TEXELS, 65_535.0, |texels| {
            Array::collect(&[1, 2], texels.map(|texel| texel as u16))
        }),
        sampled(TextureFormat::R16Float, 11.0, [[0.0, 1.0], [1024.0, 1025.0]], 1.0, |texels| {
            Array::collect(&[1, 2], texels.map(|texel| f16::from_f64(texel).to_bits()))
        }),
        sampled(TextureFormat::R32Float, 24.0, [[0.0, 1.0], [8_388_608.0, 8_388_609.0]], 1.0, |texels| {
            Array::collect(&[1, 2], texels.map(|texel| texel as f32))
        }),
    ];
    Probe { adapter: gpu.as_ref().ok().map(|gpu| gpu.summary.clone()), steps: STEPS, formats, model: model() }
}

fn model() -> Vec<Sampled> {
    fn sweep<T: Element + Into<u32>>(texels: [T; 2]) -> Result<Vec<f64>> {
        let array = Array::collect(&[1, 2], texels);
        let image = array.plane::<T>().ok_or_else(|| failed!("the texels have another type"))?;
        Ok((0..=STEPS)
            .map(|step| fixed_point::sample(image, step as f64 / STEPS as f64, 0.0).into())
            .collect())
    }
    vec![
        measure("u8 model", 8.0, U8_TEXELS, |texels| sweep(texels.map(|texel| texel as u8))),
        measure("u16 model", 16.0, U16_TEXELS, |texels| sweep(texels.map(|texel| texel as u16))),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_probe_finds_what_is_known_of_the_model() {
        for (sampled, between_neighbours) in model().into_iter().zip([257, 2]) {
            let found = sampled.precision.unwrap();
            assert_eq!(
                (found.distinct_results, found.distinct_between_neighbours),
                (257, between_neighbours)
            );
            assert_eq!((found.fraction_bits, found.result_bits), (8.0, 16.0));
            assert!((found.max_error - 1.0 / 512.0).abs() < 1e-5);
        }
    }

    #[test]
    fn the_probe_tells_a_coarser_sampler_from_it() {
        let four_bits = |[a, b]: [f64; 2]| {
            Ok((0..=STEPS).map(|step| (a + (b - a) * (step / 4096) as f64 / 16.0).round()).collect())
        };
        let found = measure("", 8.0, U8_TEXELS, four_bits).precision.unwrap();
        assert_eq!((found.fraction_bits, found.result_bits), (4.0, 8.0));
    }
}
