//! Creates and maps the file that is shared with workers, and forbids the pages that fence an input.
#![allow(unsafe_code)]

use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;

use memmap2::MmapMut;

use crate::data::Fence;

/// A multiple of every system's page size.
pub const PAGE_BYTES: usize = 64 << 10;

/// Where an array lies between two pages that may not be touched, with one side against its page.
pub struct Fenced {
    pub offset: usize,
    pub fences: [Range<usize>; 2],
}

impl Fenced {
    /// `padding` bytes on each side of the array stay readable.
    pub fn new(bytes: usize, padding: usize, fence: Fence, alignment: usize) -> Self {
        let [before, rest] = [padding, bytes + padding].map(|length| length.next_multiple_of(alignment));
        let end = PAGE_BYTES + (before + rest).next_multiple_of(PAGE_BYTES);
        let offset = match fence {
            Fence::Before => PAGE_BYTES + before,
            Fence::After => end - rest,
        };
        Self { offset, fences: [0..PAGE_BYTES, end..end + PAGE_BYTES] }
    }

    pub fn length(&self) -> usize {
        self.fences[1].end
    }
}

/// Any access to these whole pages is a crash from now on, so this is for workers only.
pub fn forbid(memory: &mut MmapMut, pages: &Range<usize>) {
    let pages = &mut memory[pages.clone()];
    #[cfg(unix)]
    // SAFETY: the pages lie inside the mapping, and no array lies inside them.
    unsafe {
        libc::mprotect(pages.as_mut_ptr().cast(), pages.len(), libc::PROT_NONE);
    }
    #[cfg(windows)]
    {
        const PAGE_NOACCESS: u32 = 1;
        unsafe extern "system" {
            fn VirtualProtect(start: *mut u8, bytes: usize, new: u32, old: *mut u32) -> i32;
        }
        // SAFETY: the pages lie inside the mapping, and no array lies inside them.
        unsafe { VirtualProtect(pages.as_mut_ptr(), pages.len(), PAGE_NOACCESS, &mut 0) };
    }
}

pub fn map(file: &File) -> std::io::Result<MmapMut> {
    // SAFETY: only this program and its workers use the file, and they take turns. A kernel that writes
    // out of turn can spoil the values, which are plain bytes and are never used as lengths.
    unsafe { MmapMut::map_mut(file) }
}

/// An empty file that workers can open by its path, and that is deleted when this value is dropped.
pub struct SharedFile {
    pub file: File,
    pub path: PathBuf,
    #[cfg(all(unix, not(target_os = "linux")))]
    _folder: crate::scratch::Folder,
}

impl SharedFile {
    /// The file lives in memory, so that no write to a disk makes its pages fault in a timed call.
    #[cfg(target_os = "linux")]
    pub fn new() -> std::io::Result<Self> {
        use std::os::fd::FromRawFd;
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"kernelscope".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(std::io::Error::last_os_error());
        }
        // SAFETY: the descriptor is open, and nothing else owns it.
        let file = unsafe { File::from_raw_fd(descriptor) };
        Ok(Self { file, path: format!("/proc/{}/fd/{descriptor}", std::process::id()).into() })
    }

    /// A file that is mapped cannot be deleted, so the system does that once the last process has let it go.
    #[cfg(windows)]
    pub fn new() -> std::io::Result<Self> {
        use std::os::windows::fs::OpenOptionsExt;
        const DELETE_ON_CLOSE: u32 = 0x0400_0000;
        const TEMPORARY: u32 = 0x100;
        let path = std::env::temp_dir().join(format!("kernelscope-{:x}.arrays", fastrand::u64(..)));
        let mut options = File::options();
        options.read(true).write(true).create_new(true).custom_flags(DELETE_ON_CLOSE).attributes(TEMPORARY);
        Ok(Self { file: options.open(&path)?, path })
    }

    #[cfg(all(unix, not(target_os = "linux")))]
    pub fn new() -> std::io::Result<Self> {
        let folder = crate::scratch::Folder::new().map_err(std::io::Error::other)?;
        let path = folder.path().join("arrays");
        Ok(Self { file: File::create_new(&path)?, path, _folder: folder })
    }
}
