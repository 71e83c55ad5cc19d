//! All that is asked of an API: to compile, allocate, copy, launch and time.

use std::collections::BTreeMap;

use super::Signature;
use crate::data::{Fence, PixelKind};
use crate::error::{Result, unavailable};
use crate::runtime::launch::CText;
use crate::runtime::launch::binding::Sampling;
use crate::runtime::worker::GUARD_BYTES;
use crate::runtime::worker::protocol::Device;
use crate::runtime::{Survey, Translation};
use crate::scratch::Folder;

/// How the two languages differ on paper.
pub struct Dialect {
    pub name: &'static str,
    pub extension: &'static str,
    pub file_kind: &'static str,
    /// What marks a kernel, for messages.
    pub keyword: &'static str,
    /// Defines a symbol of this name that no compiler drops.
    pub symbol: fn(&str) -> String,
    /// A vector of three takes the room of four.
    pub pads_threes: bool,
    /// Headers that are not read even if the user's folders hold them, since the driver has its own.
    pub provided_headers: &'static [&'static str],
    /// Its ceiling's name, and the text of that kernel.
    pub copy: (&'static str, &'static str),
    /// The kernel that only does arithmetic.
    pub arithmetic: &'static str,
}

/// One file, ready for a compiler.
#[derive(Clone, PartialEq)]
pub struct Compilation {
    pub text: CText,
    pub macros: BTreeMap<String, String>,
    /// What follows the main file's text.
    pub epilogue: String,
    pub flags: Vec<String>,
    /// The kernels that will be launched, where the compiler must be told.
    pub entries: Vec<String>,
    /// The `__constant__` variables that have no value in the text.
    pub constants: Vec<String>,
    /// Those that the kernels may be in, the outer ones first.
    pub namespaces: Vec<String>,
}

impl Compilation {
    pub fn path(&self) -> &str {
        &self.text.main().path
    }

    /// The text to hand to the compiler, and the folder with the files that it includes, which must outlive the
    /// compiling. Every file goes through `adapt`.
    pub fn write_out(&self, adapt: &dyn Fn(&str) -> String) -> Result<(String, Folder)> {
        let folder = Folder::new()?;
        // A flag's relative path is then the file's, as with any compiler.
        if let Err(cause) = std::env::set_current_dir(self.text.folder()) {
            log::debug!("cannot enter the folder of {}: {cause}", self.path());
        }
        Ok((self.text.write_out(&self.macros, folder.path(), adapt)? + &self.epilogue, folder))
    }
}

/// An allocation on the device.
#[derive(Clone, Debug, PartialEq)]
pub struct Memory {
    pub name: String,
    /// Of a buffer, without its guard zones.
    pub bytes: usize,
    pub picture: Option<Picture>,
    /// The bytes on each side of an input that may be read.
    pub padding: usize,
    /// An input of a device that is a CPU can have no memory at all on this side, and then has no guard zones.
    pub fence: Option<Fence>,
}

impl Memory {
    pub fn buffer(name: &str, bytes: usize) -> Self {
        Self { name: name.into(), bytes, picture: None, padding: 0, fence: None }
    }

    /// The bytes on each side of what kernels get.
    pub fn guard(&self) -> usize {
        if self.picture.is_some() || self.fence.is_some() {
            0
        } else {
            self.padding.max(1).next_multiple_of(GUARD_BYTES)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Picture {
    pub width: usize,
    pub height: usize,
    /// With one, two or four channels.
    pub texel: PixelKind,
    /// Integers are read and written as floats from 0 to 1.
    pub as_floats: bool,
    pub is_input: bool,
}

impl Picture {
    pub fn row_bytes(&self) -> usize {
        self.width * self.texel.channels * self.texel.dtype.size()
    }
}

/// What one argument gets. Memory goes by its index in the plan.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bytes(Vec<u8>),
    /// A pointer, an image or a surface.
    Memory(usize),
    Texture(usize, Sampling),
    Sampler(Sampling),
    LocalBytes(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    /// A multiple of the group, if there is one.
    pub threads: [usize; 3],
    pub group: Option<[usize; 3]>,
}

impl Grid {
    /// Fails if `group` has more threads than the device allows this kernel.
    pub fn require_at_most(group: [usize; 3], most: usize) -> Result<()> {
        if group.into_iter().fold(1, usize::saturating_mul) > most {
            return Err(unavailable!(
                "a group of {group:?} has more than the {most} threads that this device allows it"
            ));
        }
        Ok(())
    }
}

/// One launch.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub file: usize,
    pub entry: String,
    /// Where it was asked for, to begin a message with.
    pub place: String,
    pub values: Vec<Value>,
    pub grid: Grid,
    /// For an `extern __shared__` array.
    pub shared_bytes: usize,
}

/// One device, with one queue that keeps its order. It lives in a worker.
pub trait Driver: Sized + 'static {
    const DIALECT: Dialect;
    type Module;
    type Allocation;
    /// A step with its arguments set. It must not outlive its module or its allocations.
    type Call;

    fn survey() -> Result<Survey>;

    /// Each device, in the order in which [`Self::open`] counts them.
    fn devices() -> Result<Vec<Device>>;

    fn open(index: usize) -> Result<Self>;

    /// Compiles it, and returns any bytes that hold the names of its symbols. Without a driver it may be unavailable.
    fn symbols(driver: Option<&Self>, source: &Compilation) -> Result<Vec<u8>>;

    fn compile(&self, source: &Compilation) -> Result<Self::Module>;

    /// What the compiler makes of a variant's files.
    fn translate(_driver: Option<&Self>, _sources: &[Compilation]) -> Result<Translation> {
        Err(unavailable!("its driver keeps what it compiles to itself"))
    }

    /// The kernels as the compiler saw them, if it tells.
    fn signatures(&self, _module: &Self::Module) -> Option<Vec<Signature>> {
        None
    }

    /// A buffer has its guard zones on each side, and kernels see what lies between.
    fn allocate(&self, memory: &Memory) -> Result<Self::Allocation>;

    /// `at` is a buffer's offset, its first guard included. An image is written whole, with dense rows.
    fn write(&mut self, to: &mut Self::Allocation, at: usize, bytes: &[u8]) -> Result<()>;

    /// Waits for whatever has been started, as [`Self::write`] does.
    fn read(&mut self, from: &Self::Allocation, at: usize, bytes: &mut [u8]) -> Result<()>;

    /// Starts to zero a part of a buffer.
    fn zero(&mut self, buffer: &mut Self::Allocation, at: usize, bytes: usize) -> Result<()>;

    /// Writes the start of a `__constant__` variable, and zeroes the rest of it.
    fn fill(&mut self, _module: &Self::Module, name: &str, _bytes: &[u8]) -> Result<()> {
        Err(unavailable!("`{name}` cannot be filled from the host"))
    }

    fn bind(&self, module: &Self::Module, step: &Step, memory: &[&Self::Allocation]) -> Result<Self::Call>;

    fn start(&mut self, call: &Self::Call) -> Result<()>;

    /// Waits for all that has been started since it last did, and gives the device's own time for that.
    fn finish(&mut self) -> Result<Option<f64>>;
}
