//! A second source, whose pictures go with the frames of the first, as ground truth does.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::clip::Clip;
use super::folder::Folder;
use crate::data::Partner;
use crate::error::{Error, Result, invalid};
use crate::files;

/// By how many frames a video's header may be wrong.
const ESTIMATE_SLACK: usize = 2;

pub struct Second {
    input: String,
    path: PathBuf,
    pub clip: Box<dyn Clip>,
    /// For each frame of the first source, its partner's number, unless that file is no picture. Without this,
    /// they go in order.
    by_name: Option<Vec<Result<usize>>>,
}

fn stem(path: impl AsRef<Path>) -> String {
    path.as_ref().file_stem().unwrap_or_default().display().to_string()
}

/// What a message calls one picture of a source.
fn name_in(clip: &dyn Clip, path: &Path, index: usize) -> String {
    match clip.folder().and_then(|folder| folder.images.get(index)) {
        Some(file) => file.display().to_string(),
        None if clip.info().frames == Some(1) && index == 0 => path.display().to_string(),
        None => format!("frame {index} of {}", path.display()),
    }
}

fn no_partner(picture: &str, other: &Path) -> Error {
    invalid!("{picture} has no partner in {}", other.display())
}

fn too_few(picture: &str, other: &Path) -> Error {
    invalid!(
        "{} has too few frames: they are paired in order, and none is left for {picture}",
        other.display()
    )
}

impl Second {
    /// Fails if it can be told already that some picture of either has no partner.
    pub fn new(
        input: &str,
        (path, clip): (&Path, Box<dyn Clip>),
        (first_path, first): (&Path, &dyn Clip),
    ) -> Result<Self> {
        let by_name = match first.folder().zip(clip.folder()) {
            Some((first, second)) => pair_by_name((first_path, first), (path, second))?,
            None => None,
        };
        let [first_info, info] = [first.info(), clip.info()];
        let slack = if first_info.is_estimate || info.is_estimate { ESTIMATE_SLACK } else { 0 };
        match first_info.frames.zip(info.frames) {
            Some((count, own)) if by_name.is_none() && count > own + slack => {
                Err(too_few(&name_in(first, first_path, own), path))
            }
            Some((count, own)) if by_name.is_none() && own > count + slack => {
                Err(too_few(&name_in(&*clip, path, count), first_path))
            }
            _ => Ok(Self { input: input.into(), path: path.into(), clip, by_name }),
        }
    }

    /// Says so if two folders go by their order, since that may be a mistake.
    pub fn remark(&self, first: &dyn Clip) -> Option<String> {
        let [own, theirs] =
            [self.clip.folder()?, first.folder()?].map(|folder| files::file_name(&folder.images[0]));
        self.by_name.is_none().then(|| {
            format!(
                "the folders' names do not match, so they are paired in order: {theirs} with {own}, and so on"
            )
        })
    }

    /// The picture that goes with a frame of the `first` source.
    pub fn partner(&mut self, index: usize, (first_path, first): (&Path, &dyn Clip)) -> Result<Partner> {
        let own = self.by_name.as_ref().map_or(Ok(index), |partners| partners[index].clone())?;
        let picture =
            self.clip.picture(own)?.ok_or_else(|| too_few(&name_in(first, first_path, index), &self.path))?;
        Ok(Partner { input: self.input.clone(), file: name_in(&*self.clip, &self.path, own), picture })
    }

    /// Fails if it goes on after the first source has ended with this `count`.
    pub fn require_an_end(&mut self, count: usize, first_path: &Path) -> Result<()> {
        if self.by_name.is_none() && self.clip.picture(count)?.is_some() {
            return Err(too_few(&name_in(&*self.clip, &self.path, count), first_path));
        }
        Ok(())
    }
}

/// Nothing if the names do not match. They are compared without their extensions, unless both have the
/// very same file name.
fn pair_by_name(
    (first_path, first): (&Path, &Folder),
    (second_path, second): (&Path, &Folder),
) -> Result<Option<Vec<Result<usize>>>> {
    let numbered = || second.images.iter().zip(0..);
    let by_stem: HashMap<_, _> = numbered().map(|(file, index)| (stem(file), index)).collect();
    let by_name: HashMap<_, _> = numbered().map(|(file, index)| (files::file_name(file), index)).collect();
    let find = |file: &PathBuf| by_name.get(&files::file_name(file)).or(by_stem.get(&stem(file))).copied();
    if first.images.iter().all(|file| find(file).is_none()) {
        return Ok(pair_by_beginning(first, second).map(|partners| partners.into_iter().map(Ok).collect()));
    }
    let unreadable =
        |folder: &Folder, file: &Path| folder.left_out.iter().find(|name| stem(name) == stem(file)).cloned();
    let mut is_taken = vec![false; second.images.len()];
    let mut partners = Vec::new();
    for file in &first.images {
        partners.push(match (find(file), unreadable(second, file)) {
            (Some(index), _) => {
                is_taken[index] = true;
                Ok(index)
            }
            (None, Some(name)) => {
                Err(Error::reading(&second_path.join(name), "it is no image of a known kind"))
            }
            (None, None) => return Err(no_partner(&file.display().to_string(), second_path)),
        });
    }
    match numbered().find(|&(file, index)| !is_taken[index] && unreadable(first, file).is_none()) {
        Some((file, _)) => Err(no_partner(&file.display().to_string(), first_path)),
        None => Ok(Some(partners)),
    }
}

/// Pairs `babyx4` with `baby`, whichever folder has the longer names. Nothing unless that gives each file one partner.
fn pair_by_beginning(first: &Folder, second: &Folder) -> Option<Vec<usize>> {
    let partners = |longer: &Folder, shorter: &Folder| {
        let stems: HashMap<_, _> = shorter.images.iter().map(stem).zip(0..).collect();
        let longest_beginning =
            |name: String| name.char_indices().rev().find_map(|(end, _)| stems.get(&name[..end]).copied());
        let found: Vec<usize> =
            longer.images.iter().map(stem).map(longest_beginning).collect::<Option<_>>()?;
        (found.len() == shorter.images.len() && found.iter().collect::<HashSet<_>>().len() == found.len())
            .then_some(found)
    };
    partners(first, second).or_else(|| {
        let mut order: Vec<(usize, usize)> = partners(second, first)?.into_iter().zip(0..).collect();
        order.sort_unstable();
        Some(order.into_iter().map(|(_, partner)| partner).collect())
    })
}
