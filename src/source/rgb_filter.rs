//! How ffmpeg is to turn a stream's pixels into RGB or grey, and what it then leaves to do.

use image::DynamicImage;

use super::ffprobe::Video;
use super::planes::{CENTRE, LEFT, Siting, TOP_LEFT};
use crate::data::Size;

pub struct RgbFilter {
    /// ffmpeg's names for the form of PNM and for its pixels.
    pub codec: &'static str,
    pub pixels: &'static str,
    pub filter: String,
    /// Where it leaves black and white, in 0..1, if not at the ends.
    range: Option<[f32; 2]>,
}

/// Whether it stores colours, and not luma.
pub fn is_rgb(video: &Video) -> bool {
    ["rgb", "bgr", "gbr", "bayer", "xyz", "pal"].iter().any(|kind| video.pix_fmt.contains(kind))
}

impl RgbFilter {
    pub fn of(video: &Video) -> Self {
        let name = &video.pix_fmt;
        let is_deep = name.ends_with("le") || name.ends_with("be");
        let is_any_of = |formats: &[&str]| formats.iter().any(|format| name.starts_with(format));
        let has_alpha = video.alpha_decoder().is_some()
            || is_any_of(&["yuva", "ayuv", "vuya", "rgba", "bgra", "argb", "abgr", "gbrap", "ya"]);
        let is_grey = is_any_of(&["gray", "mono", "ya"]);
        let is_yuv = !is_grey && !is_rgb(video);
        let (codec, [shallow, deep]) = if has_alpha {
            ("pam", ["rgba", "rgba64be"])
        } else if is_grey {
            ("pgm", ["gray", "gray16be"])
        } else {
            ("ppm", ["rgb24", "rgb48be"])
        };
        let pixels = if is_deep { deep } else { shallow };
        let is_untagged = matches!(&*video.color_space, "" | "unknown") && !name.starts_with("yuvj");
        let size = Size { width: video.width, height: video.height };
        let matrix = if is_untagged && size.is_high_definition() { "bt709" } else { "auto" };
        // Its quickest path to RGB is a level too dark. Only some versions heed a grey's range or chroma's siting.
        let rest = if is_grey { ":in_range=pc:out_range=pc".into() } else { chroma_position(video) };
        // To packed RGB, older versions take the nearer row of chroma, or the mean of two.
        let planar =
            format!(",format=gbr{}p{}", if has_alpha { "a" } else { "" }, if is_deep { "16le" } else { "" });
        let rest = if is_yuv { rest + &planar } else { rest };
        let filter = format!(
            "scale=iw:ih:interl=-1:in_color_matrix={matrix}:flags=bilinear+accurate_rnd+full_chroma_int{rest}"
        );
        let bits: i32 = name.trim_matches(char::is_alphabetic).parse().unwrap_or(8);
        let range = match &*video.color_range {
            "tv" if is_grey && (8..=16).contains(&bits) => {
                Some([16.0, 235.0].map(|level| level * 2f32.powi(bits - 8) / (2f32.powi(bits) - 1.0)))
            }
            // It takes deep limited-range white to 255 × 256.
            range => (is_yuv && is_deep && range != "pc").then_some([0.0, 65_280.0 / 65_535.0]),
        };
        Self { codec, pixels, filter, range }
    }

    /// Takes black and white to the ends of their type.
    pub fn stretch(&self, image: &mut DynamicImage) {
        let Some([black, white]) = self.range else { return };
        let stretched = |value: f32, peak: f32| (value - black * peak) / (white - black) + 0.5;
        let bytes = |value: &mut u8| *value = stretched((*value).into(), 255.0) as u8;
        let words = |value: &mut u16| *value = stretched((*value).into(), 65_535.0) as u16;
        match image {
            DynamicImage::ImageLuma8(image) => image.iter_mut().for_each(bytes),
            DynamicImage::ImageRgba8(image) => {
                image.pixels_mut().flat_map(|pixel| &mut pixel.0[..3]).for_each(bytes)
            }
            DynamicImage::ImageLuma16(image) => image.iter_mut().for_each(words),
            DynamicImage::ImageRgb16(image) => image.iter_mut().for_each(words),
            DynamicImage::ImageRgba16(image) => {
                image.pixels_mut().flat_map(|pixel| &mut pixel.0[..3]).for_each(words)
            }
            _ => {}
        }
    }
}

/// The options that say where the chroma lies, once the picture is upright.
fn chroma_position(video: &Video) -> String {
    let is_any_of = |formats: &[&str]| formats.iter().any(|format| video.pix_fmt.contains(format));
    let [across, down]: Siting = match &*video.chroma_location {
        "center" => CENTRE,
        "topleft" => TOP_LEFT,
        "top" => [0.5, 0.0],
        "bottomleft" => [0.0, 1.0],
        "bottom" => [0.5, 1.0],
        "left" => LEFT,
        _ if is_any_of(&["yuvj"]) => CENTRE,
        _ => LEFT,
    };
    let turns = video.clockwise_turns();
    let [across, down] =
        (0..turns).fold([across, down], |[across, down], _| [1.0 - down, across]).map(|at| at * 256.0);
    if is_any_of(&["420", "nv12", "nv21", "p01"]) {
        // Left to itself, it puts each field's rows where they belong.
        let rows = if turns == 0 && down == 128.0 { String::new() } else { format!(":in_v_chr_pos={down}") };
        format!(":in_h_chr_pos={across}{rows}")
    } else if is_any_of(&["422", "nv16", "nv20", "p21", "y21"]) && turns.is_multiple_of(2) {
        format!(":in_h_chr_pos={across}")
    } else {
        String::new()
    }
}
