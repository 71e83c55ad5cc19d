//! Which of the cameras that were found is meant, and why another is passed over.

use super::{Fault, Listed, Mode, number_of, split};
use crate::error::Error;

/// Some laptops have dozens of nodes for one sensor.
const MOST_REASONS: usize = 3;

/// A camera, with whatever `Address` the system knows it by.
pub struct Found<Address> {
    pub address: Address,
    pub name: String,
    pub modes: Result<Vec<Mode>, Fault>,
}

impl<Address> Found<Address> {
    /// One that is busy or denied may be free in a moment, so it keeps its number.
    fn is_passed_over(&self) -> bool {
        matches!(self.modes, Err(Fault::Other(_) | Fault::Unplugged))
    }

    pub fn listed(&self) -> Listed {
        Listed {
            name: self.name.clone(),
            modes: self.modes.iter().flatten().map(Mode::to_string).collect(),
            unavailable: self.modes.as_ref().err().map(Fault::to_string),
        }
    }
}

/// In the order that `camera:N` counts them: those that are passed over come last.
pub struct Cameras<Address>(Vec<Found<Address>>);

impl<Address> Cameras<Address> {
    pub fn new(mut found: Vec<Found<Address>>) -> Self {
        found.sort_by_key(Found::is_passed_over);
        Self(found)
    }

    pub fn listed(&self) -> Vec<Listed> {
        self.0.iter().map(Found::listed).collect()
    }

    /// Each that cannot be used, with the reason.
    pub fn passed_over(&self) -> Option<String> {
        let unusable = self.0.iter().filter(|found| found.is_passed_over());
        let mut reasons: Vec<_> = unusable
            .filter_map(|found| Some(format!("{}: {}", found.name, found.modes.as_ref().err()?)))
            .collect();
        if reasons.len() > MOST_REASONS {
            let rest = reasons.split_off(MOST_REASONS).len();
            reasons.push(format!("and {rest} more, which `kernelscope list` shows"));
        }
        (!reasons.is_empty()).then(|| reasons.join("; "))
    }

    /// The camera that `which` names, as in `camera:WHICH`, and the modes to try in turn.
    pub fn choose(&self, which: &str) -> Result<(&Address, Vec<Mode>), Fault> {
        let (camera, wanted) = split(which);
        if self.0.is_empty() {
            return Err(Fault::Absent);
        }
        let unknown =
            |kind, name, known: Vec<String>| Fault::Other(Error::unknown(kind, name, known).to_string());
        let names = || self.0.iter().map(|found| &found.name[..]);
        let Some(chosen) = number_of(which, names()).and_then(|number| self.0.get(number)) else {
            let known = names().enumerate().map(|(number, name)| format!("{number} ({name})"));
            return Err(unknown("camera", camera, known.collect()));
        };
        let modes = match &chosen.modes {
            Ok(modes) => modes,
            Err(fault) if !chosen.is_passed_over() => return Err(fault.clone()),
            Err(_) if camera.is_empty() => {
                let reasons = self.passed_over().unwrap_or_default();
                return Err(Fault::Other(format!("no camera here can be used. {reasons}")));
            }
            Err(fault) => return Err(Fault::Other(format!("{} cannot be used: {fault}", chosen.name))),
        };
        let matching: Vec<_> =
            modes.iter().copied().filter(|mode| mode.to_string().contains(&wanted.to_lowercase())).collect();
        if matching.is_empty() {
            return Err(unknown("camera mode", wanted, chosen.listed().modes));
        }
        Ok((&chosen.address, matching))
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Format, Rate, modes};
    use super::*;

    fn offering(name: &'static str, code: &str) -> Found<&'static str> {
        let row = |width, height| Format { code: code.into(), width, height, rates: vec![[Rate::USUAL; 2]] };
        Found { address: name, name: name.into(), modes: modes(&[row(640, 480), row(1280, 720)]) }
    }

    fn chosen(cameras: &Cameras<&str>, which: &str) -> String {
        cameras
            .choose(which)
            .map_or_else(|fault| fault.to_string(), |(name, modes)| format!("{name} {}", modes[0]))
    }

    #[test]
    fn one_that_cannot_be_used_comes_last_and_says_why() {
        let cameras = Cameras::new(vec![offering("Depth", "Z16 "), offering("Webcam", "MJPG")]);
        assert_eq!(chosen(&cameras, ""), "Webcam 1280x720/30/mjpeg");
        assert_eq!(chosen(&cameras, "WEB@640X480"), "Webcam 640x480/30/mjpeg");
        assert!(chosen(&cameras, "1").starts_with("Depth cannot be used: it offers only Z16"));
        assert!(cameras.passed_over().unwrap().starts_with("Depth: it offers only Z16"));
        assert!(cameras.listed()[1].unavailable.as_ref().unwrap().contains("Z16"));
        assert!(chosen(&cameras, "2").contains("choose from 0 (Webcam), 1 (Depth)"));
        assert!(chosen(&cameras, "0@4k").contains("choose from 1280x720/30/mjpeg, 640x480/30/mjpeg"));
    }

    #[test]
    fn there_is_no_camera_only_if_there_is_none() {
        assert!(chosen(&Cameras::new(Vec::new()), "").starts_with("there is no camera;"));
        let said = chosen(&Cameras::new((0..32).map(|_| offering("ISYS", "BA10")).collect()), "");
        assert!(said.starts_with("no camera here can be used. ISYS: it offers only BA10"), "{said}");
        assert!(said.contains("and 29 more"), "{said}");
    }

    #[test]
    fn a_busy_one_keeps_its_number() {
        let busy = Found { modes: Err(Fault::Busy), ..offering("First", "MJPG") };
        let cameras = Cameras::new(vec![busy, offering("Second", "MJPG")]);
        assert_eq!(cameras.choose("0").err(), Some(Fault::Busy));
        assert!(chosen(&cameras, "1").starts_with("Second"));
    }
}
