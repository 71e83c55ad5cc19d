//! How far the method trusts a variant.

/// A built-in variant is spared three precautions, each for a different reason.
#[derive(Clone, Copy)]
pub struct Policy {
    /// It stays inside its arrays and comes to an end. It needs no smoke test, and may lose a shader's checks.
    pub is_safe: bool,
    /// The program's tests hold it to its promise. A race need not check it, nor watch it for shortcuts.
    pub is_proven: bool,
    /// It writes every value of its outputs, so the live race need not poison them first.
    pub writes_every_output: bool,
}

impl Policy {
    /// For a kernel of the user's, of which nothing is known.
    pub const WARY: Self = Self { is_safe: false, is_proven: false, writes_every_output: false };
}
