//! Which of a source's frames are meant.

use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, invalid};

const MOST_SPREAD: usize = 1_000_000;

/// The frames as the user asks for them: `all`, `A..B` or `A..B:COUNT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum FrameRange {
    /// Every frame of the source.
    All,
    /// Both ends are included.
    Span {
        /// Counted from 0.
        first: usize,
        /// No less than `first`.
        last: usize,
        /// Only so many, spread evenly.
        count: Option<usize>,
    },
}

impl FrameRange {
    /// This frame alone.
    pub fn one(frame: usize) -> Self {
        Self::Span { first: frame, last: frame, count: None }
    }

    /// The frame, if it is just one.
    pub fn only(self) -> Option<usize> {
        match self {
            Self::Span { first, last, .. } if first == last => Some(first),
            _ => None,
        }
    }
}

impl FromStr for FrameRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("all") {
            return Ok(Self::All);
        }
        let malformed = || invalid!("`{text}` names no frames; write all, or like 0..30, or like 0..300:20");
        let number =
            |part: &str| part.trim().parse::<u32>().map(|number| number as usize).map_err(|_| malformed());
        let (first, rest) = text.split_once("..").ok_or_else(malformed)?;
        let (last, count) = rest.split_once(':').map_or((rest, None), |(last, count)| (last, Some(count)));
        let (first, last) = (number(first)?, number(last.trim_start_matches('='))?);
        if first > last {
            return Err(invalid!("in `{text}`, frame {first} comes after frame {last}"));
        }
        match count.map(number).transpose()? {
            Some(count) if !(1..=MOST_SPREAD).contains(&count) => {
                Err(invalid!("in `{text}`, the count is from 1 to {MOST_SPREAD}"))
            }
            count => Ok(Self::Span { first, last, count }),
        }
    }
}

impl std::fmt::Display for FrameRange {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::All => write!(out, "all"),
            Self::Span { first, last, count: None } => write!(out, "{first}..{last}"),
            Self::Span { first, last, count: Some(count) } => write!(out, "{first}..{last}:{count}"),
        }
    }
}

impl TryFrom<String> for FrameRange {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<FrameRange> for String {
    fn from(range: FrameRange) -> Self {
        range.to_string()
    }
}

/// The numbers of some frames, in rising order. There is at least one.
#[derive(Clone, Debug, PartialEq)]
pub enum Picks {
    /// From the first to the last. A last of `usize::MAX` stands for the source's end.
    Run([usize; 2]),
    Listed(Arc<[usize]>),
}

impl Picks {
    /// `count` frames at even steps, with both ends among them, or all if there are no more than that.
    pub fn spread([first, last]: [usize; 2], count: usize) -> Self {
        if count > last - first {
            return Self::Run([first, last]);
        }
        let step = (last - first) as f64 / (count.max(2) - 1) as f64;
        Self::Listed((0..count.max(1)).map(|index| first + (index as f64 * step).round() as usize).collect())
    }

    pub fn ends(&self) -> [usize; 2] {
        match self {
            Self::Run(ends) => *ends,
            Self::Listed(all) => [all[0], all[all.len() - 1]],
        }
    }

    pub fn contains(&self, frame: usize) -> bool {
        match self {
            Self::Run([first, last]) => (first..=last).contains(&&frame),
            Self::Listed(all) => all.binary_search(&frame).is_ok(),
        }
    }

    pub fn iter(&self) -> Box<dyn Iterator<Item = usize> + Send> {
        match self.clone() {
            Self::Run([first, last]) => Box::new(first..=last),
            Self::Listed(all) => Box::new((0..all.len()).map(move |index| all[index])),
        }
    }
}

/// What messages and results call a frame: its file's name if it has a file to itself, and else its number.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FrameName {
    /// Counted from 0.
    pub frame: usize,
    /// Of its file, in a folder or a numbered sequence.
    pub name: Option<String>,
}

impl std::fmt::Display for FrameName {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.name {
            Some(name) => out.write_str(name),
            None => write!(out, "frame {}", self.frame),
        }
    }
}

/// How many frames a source has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Length {
    /// A scene or a camera.
    Endless,
    Exactly(usize),
    /// What a video's header says, which may be a few off.
    About(usize),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spread_has_both_ends_and_no_frame_twice() {
        let spread = |ends, count| Vec::from_iter(Picks::spread(ends, count).iter());
        assert_eq!(spread([10, 20], 3), [10, 15, 20]);
        assert_eq!(spread([0, 2], 9), [0, 1, 2]);
        assert_eq!(spread([4, 9], 1), [4]);
        assert!(spread([0, 200], 200).windows(2).all(|pair| pair[0] < pair[1]));
    }

    #[test]
    fn a_range_reads_back_or_is_refused() {
        for text in ["all", "0..3", "5..500:20"] {
            assert_eq!(text.parse::<FrameRange>().unwrap().to_string(), text);
        }
        for text in ["3", "4..2", "0..9:0", "0..", "-1..2", "0..99999999999999999999"] {
            assert!(text.parse::<FrameRange>().is_err(), "{text}");
        }
    }
}
