//! What a kernel's file shows of the arrays and values that it takes.

use crate::data::PixelKind;

#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub entries: Vec<Entry>,
    pub resources: Vec<Resource>,
    pub fields: Vec<Field>,
    /// It has `//!` lines that say how to launch it.
    pub has_passes: bool,
    /// Whether it seems to test its position against the edge.
    pub has_branches: bool,
    /// Its types are guesses, and it takes no `bind` or `set`.
    pub has_names_only: bool,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub group: [u32; 3],
    /// It seems to take its position as one index.
    pub is_flat: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    /// With its length, if that is fixed.
    Buffer {
        length: Option<u32>,
        is_atomic: bool,
    },
    /// With its format, if it is a storage texture.
    Texture {
        format: Option<String>,
    },
    Sampler,
}

#[derive(Clone, Debug)]
pub struct Resource {
    /// What `bind` knows it by.
    pub name: String,
    pub form: Form,
    /// Nothing where its type leaves that open, as a sampled texture's does.
    pub kind: Option<PixelKind>,
    pub is_written: bool,
    /// The file's own header provides it.
    pub is_scratch: bool,
    /// Which of the entry points use it.
    pub users: Vec<usize>,
}

/// A member of a uniform or of the push constants.
#[derive(Clone, Debug)]
pub struct Field {
    /// What `set` knows it by.
    pub key: String,
    pub name: String,
    pub is_float: bool,
    /// How many numbers it holds.
    pub count: usize,
    /// A matrix's columns.
    pub columns: Option<usize>,
}
