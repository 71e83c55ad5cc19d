//! Colour tables. `shaders/window/pane.wgsl` is the twin of `shade`.

use std::sync::LazyLock;

use super::{Layer, LayerKind, MarkKind, Texel};

pub type Rgb = [u8; 3];

pub const NAN: Rgb = [0, 255, 255];
pub const INFINITE: Rgb = [0, 255, 0];
pub const OUTSIDE: Rgb = [16, 17, 20];

/// Okabe and Ito's colours and three of Paul Tol's, which stay apart under colour blindness.
const SERIES: [Rgb; 9] = [
    [86, 180, 233],
    [230, 159, 0],
    [0, 158, 115],
    [204, 121, 167],
    [213, 94, 0],
    [51, 117, 204],
    [178, 170, 60],
    [150, 120, 220],
    [140, 146, 156],
];

/// The rows of [`TABLES`].
#[derive(Clone, Copy)]
pub enum Table {
    Heat,
    Error,
    Signed,
}

/// Viridis, inferno, and blue to red through white.
pub static TABLES: LazyLock<[[[u8; 4]; 256]; 3]> = LazyLock::new(|| {
    let rgba = |gradient: colorous::Gradient, step: usize| {
        let colour = gradient.eval_continuous(step as f64 / 255.0);
        [colour.r, colour.g, colour.b, u8::MAX]
    };
    let table = |gradient| -> [[u8; 4]; 256] { std::array::from_fn(|step| rgba(gradient, step)) };
    let mut signed = table(colorous::RED_BLUE);
    signed.reverse();
    [table(colorous::VIRIDIS), table(colorous::INFERNO), signed]
});

impl Table {
    /// The colour at `share`, from 0 to 1.
    pub fn at(self, share: f32) -> Rgb {
        let [r, g, b, _] = TABLES[self as usize][usize::from(byte(share))];
        [r, g, b]
    }
}

/// The colour of the variant at `index` of its experiment's list.
pub fn series(index: usize) -> Rgb {
    let colour = SERIES[index % SERIES.len()];
    // A second lap through the table is lighter than the first.
    if (index / SERIES.len()).is_multiple_of(2) { colour } else { colour.map(|part| part / 2 + 104) }
}

pub fn mark(kind: MarkKind) -> Rgb {
    match kind {
        MarkKind::Agrees => [240, 228, 66],
        MarkKind::Missing => [255, 70, 140],
        MarkKind::Extra => [70, 200, 255],
    }
}

pub fn non_finite(value: f32) -> Option<Rgb> {
    (!value.is_finite()).then_some(if value.is_nan() { NAN } else { INFINITE })
}

/// Hue for the direction; from white at rest to full colour at length one.
pub fn wheel(dx: f32, dy: f32) -> Rgb {
    let turn = dy.atan2(dx) / std::f32::consts::TAU;
    let length = dx.hypot(dy).min(1.0);
    [0.0, 2.0 / 3.0, 1.0 / 3.0].map(|offset: f32| {
        let pure = (((turn + offset).rem_euclid(1.0) * 6.0 - 3.0).abs() - 1.0).clamp(0.0, 1.0);
        byte(1.0 + (pure - 1.0) * length.sqrt())
    })
}

pub fn shade(layer: &Layer, texel: Texel) -> Rgb {
    let [low, high] = layer.range;
    match texel {
        Texel::Scalar(value) => non_finite(value).unwrap_or_else(|| {
            let share = (value - low) / (high - low);
            match layer.kind {
                LayerKind::Heat => Table::Heat.at(share),
                LayerKind::Error => Table::Error.at(share),
                _ => [byte(share); 3],
            }
        }),
        Texel::Colour([r, g, b, alpha]) => {
            let cover = f32::from(alpha) / 255.0;
            [r, g, b].map(|part| byte((f32::from(part) / high).min(1.0) * cover + 0.25 * (1.0 - cover)))
        }
        Texel::Light(parts @ [r, g, b, _], _) => parts
            .into_iter()
            .find_map(non_finite)
            .unwrap_or_else(|| [r, g, b].map(|part| byte((part - low) / (high - low)))),
        Texel::Vector([dx, dy]) => wheel(f32::from(dx) / high, f32::from(dy) / high),
    }
}

fn byte(share: f32) -> u8 {
    (share * 255.0 + 0.5) as u8
}
