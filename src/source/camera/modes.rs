//! From the table of formats that a driver reports to the modes on offer, the best first.

use std::collections::{BTreeSet, HashSet};

use super::{Encoding, Fault};
use crate::data::Size;

/// Exactly as the driver gave it: some refuse 30 a second where they listed 30.00003.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub frames: u32,
    pub seconds: u32,
}

impl Rate {
    pub const USUAL: Self = Self { frames: 30, seconds: 1 };

    fn per_second(self) -> f64 {
        f64::from(self.frames) / f64::from(self.seconds)
    }
}

/// One row of a driver's table.
#[derive(Clone, Debug)]
pub struct Format {
    /// The system's name for the encoding, such as `YUYV`, `YUY2` or `yuvs`.
    pub code: String,
    pub width: u32,
    pub height: u32,
    /// The slowest and the fastest of each range. A single rate is both.
    pub rates: Vec<[Rate; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode {
    pub size: Size,
    pub rate: Rate,
    pub encoding: Encoding,
    /// The row that offers it. Another row of the same size may not have this rate.
    pub row: usize,
}

impl std::fmt::Display for Mode {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let rate = (self.rate.per_second() * 100.0).round() / 100.0;
        write!(out, "{}/{rate}/{}", String::from(self.size), format!("{:?}", self.encoding).to_lowercase())
    }
}

impl Mode {
    /// The least is the default: at least 25 frames a second, then the nearest to 720p.
    fn rank(&self) -> impl Ord + use<> {
        let distance = (self.size.pixels() as f64 / Size::HD.pixels() as f64).ln().abs();
        let rate = self.rate.per_second().round() as u32;
        let is_upright = self.size.height > self.size.width;
        (25u32.saturating_sub(rate), (distance * 100.0) as u32, is_upright, rate.abs_diff(30), self.encoding)
    }
}

impl Format {
    fn modes(&self, row: usize) -> Option<impl Iterator<Item = Mode>> {
        let encoding = Encoding::named(&self.code)?;
        let size = Size::new(self.width as usize, self.height as usize).ok()?;
        let of_range = |&[slowest, fastest]: &[Rate; 2]| {
            let spans_usual =
                (slowest.per_second()..fastest.per_second()).contains(&Rate::USUAL.per_second());
            spans_usual.then_some(Rate::USUAL).into_iter().chain([fastest])
        };
        let rates = self.rates.iter().flat_map(of_range).filter(|rate| rate.per_second().is_normal());
        Some(rates.map(move |rate| Mode { size, rate, encoding, row }))
    }
}

/// Never empty: a table with nothing to offer is a fault that says what it did have.
pub fn modes(table: &[Format]) -> Result<Vec<Mode>, Fault> {
    let mut modes: Vec<_> =
        table.iter().enumerate().flat_map(|(row, format)| format.modes(row)).flatten().collect();
    modes.sort_by_key(Mode::rank);
    let mut seen = HashSet::new();
    modes.retain(|mode| seen.insert(mode.to_string()));
    if !modes.is_empty() {
        return Ok(modes);
    }
    if table.is_empty() || table.iter().any(|format| Encoding::named(&format.code).is_some()) {
        return Err(Fault::Other("its driver lists no size and rate that can be used".into()));
    }
    let codes: BTreeSet<_> = table.iter().map(|format| format.code.trim()).collect();
    let codes = Vec::from_iter(codes).join(", ");
    Err(Fault::Other(format!("it offers only {codes}, which kernelscope does not decode")))
}

/// The tables hold sizes and rates that people have reported of their devices.
#[cfg(test)]
mod tests {
    use super::*;

    fn rate(frames: u32, seconds: u32) -> Rate {
        Rate { frames, seconds }
    }

    fn row(code: &str, [width, height]: [u32; 2], rates: &[Rate]) -> Format {
        Format { code: code.into(), width, height, rates: rates.iter().map(|&rate| [rate; 2]).collect() }
    }

    fn ranged(code: &str, size: [u32; 2], slowest: u32, fastest: u32) -> Format {
        Format { rates: vec![[rate(slowest, 1), rate(fastest, 1)]], ..row(code, size, &[]) }
    }

    fn names(table: &[Format]) -> Vec<String> {
        modes(table).unwrap().iter().map(Mode::to_string).collect()
    }

    #[test]
    fn a_macs_own_camera_opens_at_720p_and_the_top_of_its_range() {
        let sizes = [[1920, 1080], [720, 1280], [1280, 720], [1760, 1328], [640, 480], [1552, 1552]];
        let names = names(&sizes.map(|size| ranged("420v", size, 15, 30)));
        assert_eq!((names[0].as_str(), names.len()), ("1280x720/30/nv12", 6));
    }

    #[test]
    fn a_usb_camera_on_a_mac_keeps_each_rate_with_its_own_row_and_to_the_last_digit() {
        let thirty = rate(30_000_030, 1_000_000);
        let table = [
            row("420v", [1280, 720], &[rate(60_000_240, 1_000_000), thirty, rate(10_000_000, 1_000_000)]),
            row("yuvs", [1280, 720], &[rate(5_000_000, 1_000_000)]),
            row("420v", [2304, 1536], &[rate(2_000_000, 1_000_000)]),
        ];
        let modes = modes(&table).unwrap();
        assert_eq!(
            (modes[0].to_string(), modes[0].rate, modes[0].row),
            ("1280x720/30/nv12".into(), thirty, 0)
        );
        assert!(modes.iter().all(|mode| table[mode.row].rates.contains(&[mode.rate; 2])));
        assert_eq!(modes.len(), 5);
    }

    #[test]
    fn a_wide_range_offers_thirty_and_its_top_and_a_narrow_one_nothing_outside_it() {
        assert_eq!(names(&[ranged("420f", [1280, 720], 1, 60)]), ["1280x720/30/nv12", "1280x720/60/nv12"]);
        assert_eq!(names(&[ranged("BGRA", [1280, 720], 50, 60)]), ["1280x720/60/bgrx"]);
        assert_eq!(names(&[ranged("2vuy", [640, 480], 1, 15)]), ["640x480/15/uyvy"]);
    }

    #[test]
    fn a_capture_card_with_only_broadcast_rates_has_modes() {
        let rates = [rate(60_000, 1001), rate(30_000, 1001)];
        assert_eq!(
            names(&[row("YUY2", [1920, 1080], &rates)]),
            ["1920x1080/29.97/yuyv", "1920x1080/59.94/yuyv"]
        );
    }

    #[test]
    fn a_webcam_is_fluid_before_it_is_uncompressed_and_its_half_rates_are_not_doubled() {
        let names = names(&[
            row("YUYV", [640, 480], &[rate(30, 1), rate(25, 2)]),
            row("YUYV", [1280, 720], &[rate(10, 1), rate(15, 2)]),
            row("H264", [1280, 720], &[rate(30, 1)]),
            row("MJPG", [1280, 720], &[rate(30, 1), rate(30, 1)]),
        ]);
        let best = [
            "1280x720/30/mjpeg",
            "640x480/30/yuyv",
            "640x480/12.5/yuyv",
            "1280x720/10/yuyv",
            "1280x720/7.5/yuyv",
        ];
        assert_eq!(names, best);
    }

    #[test]
    fn a_table_with_nothing_to_offer_says_why() {
        let why = |table: &[Format]| modes(table).unwrap_err().to_string();
        let raw = |code| row(code, [1920, 1080], &[Rate::USUAL]);
        assert!(why(&[raw("BA10"), raw("Z16 "), raw("BA10")]).contains("only BA10, Z16, which"));
        assert!(why(&[row("YUYV", [0, 0], &[Rate::USUAL])]).contains("no size and rate"));
        assert!(
            why(&[row("YUYV", [640, 480], &[rate(0, 1), rate(1, 0), rate(0, 0)])])
                .contains("no size and rate")
        );
        assert!(why(&[]).contains("no size and rate"));
    }
}
