//! What a kernel's file shows of the arrays and values that it takes.

use crate::data::PixelKind;

#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub entries: Vec<Entry>,
    pub resources: Vec<Resource>,
    pub fields: Vec<Field>,
    /// Whether the file has `//!` lines that say how to launch it.
    pub has_passes: bool,
    /// Whether the kernel seems to test its position against the edge.
    pub has_branches: bool,
    /// Whether the file shows only names. The types here are then guesses, and it takes no `bind` or `set`.
    pub has_names_only: bool,
    /// By how much it enlarges its picture, if it shows that.
    pub scale: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub group: [u32; 3],
    /// Whether the entry point seems to take its position as one index.
    pub is_flat: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    /// `length` is the number of elements, if that is fixed.
    Buffer {
        length: Option<u32>,
        is_atomic: bool,
    },
    /// Only a storage texture has a `format`.
    Texture {
        format: Option<String>,
    },
    Sampler,
}

#[derive(Clone, Debug)]
pub struct Resource {
    /// The name by which a manifest's `bind` refers to the resource.
    pub name: String,
    pub form: Form,
    /// The kind of its elements, or `None` where its type leaves that open, as a sampled texture's does.
    /// A sampler has one if its texture is read as integers.
    pub kind: Option<PixelKind>,
    pub is_written: bool,
    /// Whether the file's header declares it, so that the job need not provide it.
    pub is_scratch: bool,
    /// The indices in [`Interface::entries`] of the entry points that use it.
    pub users: Vec<usize>,
}

/// A member of a uniform or of the push constants.
#[derive(Clone, Debug)]
pub struct Field {
    /// The name by which a manifest's `set` refers to the field.
    pub key: String,
    pub name: String,
    pub is_float: bool,
    /// How many numbers it holds.
    pub count: usize,
    /// The number of columns, if the field is a matrix.
    pub columns: Option<usize>,
}
