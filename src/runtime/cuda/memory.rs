//! A card's buffers and arrays, and the pinned memory that transfers go through.
//!
//! The card can copy in the background only to and from pinned host memory. A transfer therefore goes
//! through such memory in parts, so that the host copies one part while the bus moves another.
#![allow(unsafe_code)]

use std::ptr::null_mut;

use cudarc::driver::{result, sys};

use crate::data::DType;
use crate::error::Result;
use crate::runtime::compute::{Edge, Picture, Sampling};

const PART_BYTES: usize = 2 << 20;
const READ_AS_INTEGER: u32 = 1;
const NORMALISED_COORDINATES: u32 = 2;
const SURFACE_ACCESS: u32 = 2;
const GATHER_ACCESS: u32 = 8;

pub enum Allocation {
    /// The buffer's address, and the length of the guard zone at its start.
    Buffer(sys::CUdeviceptr, usize),
    Array(sys::CUarray, Picture),
}

impl Allocation {
    pub fn buffer(bytes: usize, guard: usize) -> Result<Self> {
        // SAFETY: nothing is read from it before it is written.
        Ok(Self::Buffer(unsafe { result::malloc_sync(bytes + 2 * guard) }?, guard))
    }

    pub fn array(picture: Picture) -> Result<Self> {
        use sys::CUarray_format::*;
        let layout = sys::CUDA_ARRAY3D_DESCRIPTOR {
            Width: picture.width.max(1),
            Height: picture.height.max(1),
            Depth: 0,
            Format: match picture.texel.dtype {
                DType::U8 => CU_AD_FORMAT_UNSIGNED_INT8,
                DType::U16 => CU_AD_FORMAT_UNSIGNED_INT16,
                DType::U32 => CU_AD_FORMAT_UNSIGNED_INT32,
                DType::I32 => CU_AD_FORMAT_SIGNED_INT32,
                DType::F16 => CU_AD_FORMAT_HALF,
                DType::F32 => CU_AD_FORMAT_FLOAT,
            },
            NumChannels: picture.texel.channels as u32,
            Flags: if picture.is_input { GATHER_ACCESS } else { SURFACE_ACCESS },
        };
        let mut array = null_mut();
        // SAFETY: `array` and `layout` outlive the call.
        unsafe { sys::cuArray3DCreate_v2(&raw mut array, &raw const layout) }.result()?;
        Ok(Self::Array(array, picture))
    }

    /// What a kernel is passed: a pointer, a texture object if there is a `sampling`, or else a surface.
    pub fn handle(&self, sampling: Option<Sampling>) -> Result<Handle> {
        let (array, picture) = match *self {
            Self::Buffer(start, guard) => return Ok(Handle::Pointer(start + guard as u64)),
            Self::Array(array, picture) => (array, picture),
        };
        let mut object = 0;
        // SAFETY: zeros are valid in both descriptions, which outlive the calls.
        unsafe {
            let mut resource: sys::CUDA_RESOURCE_DESC = std::mem::zeroed();
            resource.resType = sys::CUresourcetype::CU_RESOURCE_TYPE_ARRAY;
            resource.res.array.hArray = array;
            let Some(Sampling { is_linear, is_normalised, edge }) = sampling else {
                sys::cuSurfObjectCreate(&raw mut object, &raw const resource).result()?;
                return Ok(Handle::Surface(object));
            };
            let mut texture: sys::CUDA_TEXTURE_DESC = std::mem::zeroed();
            texture.addressMode.fill(match edge {
                Edge::Clamp => sys::CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP,
                Edge::Repeat => sys::CUaddress_mode::CU_TR_ADDRESS_MODE_WRAP,
                Edge::Mirror => sys::CUaddress_mode::CU_TR_ADDRESS_MODE_MIRROR,
            });
            if is_linear {
                texture.filterMode = sys::CUfilter_mode::CU_TR_FILTER_MODE_LINEAR;
            }
            texture.flags = u32::from(!picture.as_floats) * READ_AS_INTEGER
                + u32::from(is_normalised) * NORMALISED_COORDINATES;
            let no_view = std::ptr::null();
            sys::cuTexObjectCreate(&raw mut object, &raw const resource, &raw const texture, no_view)
                .result()?;
        }
        Ok(Handle::Texture(object))
    }

    /// The size of one part of a transfer. An array is copied in whole rows.
    fn part_bytes(&self) -> usize {
        match self {
            Self::Buffer(..) => PART_BYTES,
            Self::Array(_, picture) => PART_BYTES.next_multiple_of(picture.row_bytes().max(1)),
        }
    }

    /// Starts to copy `host` to or from the bytes at `at`.
    ///
    /// # Safety
    /// `host` must be left alone until the copy is done.
    unsafe fn start_copy(&self, at: usize, host: &mut [u8], is_upload: bool) -> Result<()> {
        use sys::CUmemorytype::{CU_MEMORYTYPE_ARRAY, CU_MEMORYTYPE_HOST};
        // SAFETY: the driver checks the device's side, and `host` has as many bytes as are moved.
        unsafe {
            let (array, picture) = match *self {
                Self::Buffer(start, _) if is_upload => {
                    return Ok(result::memcpy_htod_async(start + at as u64, host, null_mut())?);
                }
                Self::Buffer(start, _) => {
                    return Ok(result::memcpy_dtoh_async(host, start + at as u64, null_mut())?);
                }
                Self::Array(array, picture) => (array, picture),
            };
            let pitch = picture.row_bytes();
            // Each side reads only the fields that belong to its kind of memory.
            let [from, to] = [is_upload, !is_upload].map(|is_host| {
                if is_host { (CU_MEMORYTYPE_HOST, 0) } else { (CU_MEMORYTYPE_ARRAY, at / pitch) }
            });
            let copy = sys::CUDA_MEMCPY2D {
                srcMemoryType: from.0,
                srcXInBytes: 0,
                srcY: from.1,
                srcHost: host.as_ptr().cast(),
                srcDevice: 0,
                srcArray: array,
                srcPitch: pitch,
                dstMemoryType: to.0,
                dstXInBytes: 0,
                dstY: to.1,
                dstHost: host.as_mut_ptr().cast(),
                dstDevice: 0,
                dstArray: array,
                dstPitch: pitch,
                WidthInBytes: pitch,
                Height: host.len() / pitch,
            };
            Ok(sys::cuMemcpy2DAsync_v2(&raw const copy, null_mut()).result()?)
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: it is freed once, and the driver first waits for whatever uses it.
        unsafe {
            match *self {
                Self::Buffer(start, _) => sys::cuMemFree_v2(start),
                Self::Array(array, _) => sys::cuArrayDestroy(array),
            }
        };
    }
}

pub enum Handle {
    Pointer(u64),
    Texture(u64),
    Surface(u64),
}

impl Handle {
    pub fn bytes(&self) -> [u8; 8] {
        let (Self::Pointer(value) | Self::Texture(value) | Self::Surface(value)) = self;
        value.to_ne_bytes()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: each object is destroyed once.
        unsafe {
            match *self {
                Self::Pointer(_) => {}
                Self::Texture(object) => _ = sys::cuTexObjectDestroy(object),
                Self::Surface(object) => _ = sys::cuSurfObjectDestroy(object),
            }
        }
    }
}

/// Page-locked memory. It is not write-combined, which would be slow to read back.
#[derive(Default)]
pub struct Pinned(Option<(*mut u8, usize)>);

impl Pinned {
    fn room_for(&mut self, bytes: usize) -> Result<&mut [u8]> {
        // SAFETY: no copy is under way between transfers, and the memory is at least `bytes` long.
        unsafe {
            if let Some((outgrown, _)) = self.0.take_if(|(_, length)| *length < bytes) {
                result::free_host(outgrown.cast())?;
            }
            let length = bytes.max(PART_BYTES);
            let (start, _) = match self.0 {
                Some(held) => held,
                None => *self.0.insert((result::malloc_host(length, 0)?.cast(), length)),
            };
            Ok(std::slice::from_raw_parts_mut(start, bytes))
        }
    }

    pub fn write(&mut self, to: &Allocation, at: usize, bytes: &[u8]) -> Result<()> {
        let step = to.part_bytes();
        let parts = self.room_for(bytes.len())?.chunks_mut(step).zip(bytes.chunks(step));
        for (index, (pinned, part)) in parts.enumerate() {
            pinned.copy_from_slice(part);
            // SAFETY: this part is not touched again before the wait below.
            unsafe { to.start_copy(at + index * step, pinned, true) }?;
        }
        Ok(result::ctx::synchronize()?)
    }

    pub fn read(&mut self, from: &Allocation, at: usize, bytes: &mut [u8]) -> Result<()> {
        let step = from.part_bytes();
        let parts = self.room_for(bytes.len())?.chunks_mut(step).zip(bytes.chunks_mut(step));
        let mut arrived: Option<(&mut [u8], &mut [u8])> = None;
        for (index, (pinned, part)) in parts.enumerate() {
            // SAFETY: this part is not read before the wait below.
            unsafe { from.start_copy(at + index * step, pinned, false) }?;
            // The host copies out the previous part while this one is on the bus.
            if let Some((pinned, part)) = arrived.replace((pinned, part)) {
                part.copy_from_slice(pinned);
            }
            result::ctx::synchronize()?;
        }
        if let Some((pinned, part)) = arrived {
            part.copy_from_slice(pinned);
        }
        Ok(())
    }
}
