//! What a file says its colours are. No value is converted, so anything but sRGB gets a remark.

use std::io::{BufRead, Seek};

use moxcms::{ColorProfile, DataColorSpace, ProfileText, ToneReprCurve};

/// Makers' sRGB profiles differ by less than this in each primary, and a gamma of 2.2 does in its curve.
const ALIKE: f64 = 0.012;
/// Of ITU-T H.273, each with ffmpeg's name and the usual one.
type Tag = (u8, &'static str, &'static str);
const CURVES: [Tag; 3] =
    [(8, "linear", "linear light"), (16, "smpte2084", "PQ"), (18, "arib-std-b67", "HLG")];
const PRIMARIES: [Tag; 3] =
    [(9, "bt2020", "BT.2020"), (11, "smpte431", "DCI-P3"), (12, "smpte432", "Display P3")];

fn remark(space: &str) -> String {
    format!(
        "its colours are {space}, not sRGB; kernels get them as stored, and FLIP and the window take them for sRGB"
    )
}

/// For a video's tags, by ffmpeg's names.
pub fn of_video(primaries: &str, curve: &str) -> Option<String> {
    of_tags(|(_, name, _)| *name == primaries, |(_, name, _)| *name == curve)
}

fn of_tags(is_primaries: impl Fn(&Tag) -> bool, is_curve: impl Fn(&Tag) -> bool) -> Option<String> {
    let found = PRIMARIES.into_iter().filter(is_primaries).chain(CURVES.into_iter().filter(is_curve));
    let names: Vec<_> = found.map(|(.., name)| name).collect();
    (!names.is_empty()).then(|| remark(&names.join(" in ")))
}

/// A PNG's chunks, in the order in which they override each other.
pub fn of_png(input: impl BufRead + Seek) -> Option<String> {
    let reader = png::Decoder::new(input).read_info().ok()?;
    let info = reader.info();
    if let Some(codes) = info.coding_independent_code_points {
        return of_tags(
            |(code, ..)| *code == codes.color_primaries,
            |(code, ..)| *code == codes.transfer_function,
        );
    }
    if let Some(profile) = &info.icc_profile {
        return of_profile(profile);
    }
    if info.srgb.is_some() {
        return None;
    }
    let gamma = 1.0 / info.gama_chunk?.into_value();
    (!(2.1..2.3).contains(&gamma)).then(|| remark(&format!("of gamma {gamma:.1}")))
}

/// For an ICC profile.
pub fn of_profile(bytes: &[u8]) -> Option<String> {
    let Ok(profile) = ColorProfile::new_from_slice(bytes) else {
        return Some(remark("those of a profile that cannot be read"));
    };
    let name = match &profile.description {
        Some(ProfileText::PlainString(text)) => Some(text),
        Some(ProfileText::Localizable(texts)) => texts.first().map(|text| &text.value),
        Some(ProfileText::Description(text)) => Some(&text.ascii_string),
        None => None,
    };
    let name: String =
        name.iter().flat_map(|name| name.chars()).filter(|letter| !letter.is_control()).take(60).collect();
    let is_srgb =
        name.starts_with("sRGB") && !name.to_lowercase().contains("linear") || is_like_srgb(&profile);
    (!is_srgb).then(|| remark(&format!("those of the profile \"{name}\"")))
}

fn is_like_srgb(profile: &ColorProfile) -> bool {
    let srgb = ColorProfile::new_srgb();
    let primaries = |of: &ColorProfile| {
        [of.red_colorant, of.green_colorant, of.blue_colorant].map(|xyz| [xyz.x, xyz.y, xyz.z]).concat()
    };
    let curve = |curve: &Option<ToneReprCurve>| {
        let light = curve.as_ref()?.make_linear_evaluator().ok()?;
        Some(Vec::from([0.25, 0.5, 0.75].map(|value| f64::from(light.evaluate_value(value)))))
    };
    let are_alike = |a: &[f64], b: &[f64]| a.iter().zip(b).all(|(a, b)| (a - b).abs() < ALIKE);
    let is_grey = profile.color_space == DataColorSpace::Gray;
    let curves =
        curve(if is_grey { &profile.gray_trc } else { &profile.green_trc }).zip(curve(&srgb.green_trc));
    curves.is_some_and(|(stated, right)| are_alike(&stated, &right))
        && (is_grey || are_alike(&primaries(profile), &primaries(&srgb)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_is_known_by_its_numbers_and_not_by_its_name() {
        let remark = |mut profile: ColorProfile| {
            profile.description = None;
            of_profile(&profile.encode().unwrap())
        };
        assert_eq!(
            [remark(ColorProfile::new_srgb()), remark(ColorProfile::new_gray_with_gamma(2.2))],
            [None, None]
        );
        for other in [
            ColorProfile::new_display_p3(),
            ColorProfile::new_adobe_rgb(),
            ColorProfile::new_gray_with_gamma(1.0),
        ] {
            assert!(remark(other).unwrap().contains("not sRGB"));
        }
    }
}
