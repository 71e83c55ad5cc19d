//! A native mask variant in Rust, with the types of `assets/kernelscope.h` written out:
//!   rustc -O --crate-type cdylib examples/native/mask.rs -o mask.so
//!   kernelscope bench mask --variants cpu-branchy,./mask.so

use std::ffi::{CStr, c_char, c_void};
use std::slice::{from_raw_parts, from_raw_parts_mut};

#[repr(C)]
pub struct Array {
    name: *const c_char,
    data: *mut c_void,
    dtype: u32,
    rank: u32,
    shape: [u64; 4],
    row_stride: u64,
}

#[repr(C)]
pub struct Param {
    name: *const c_char,
    value: f64,
}

#[repr(C)]
pub struct Job {
    inputs: *const Array,
    outputs: *mut Array,
    params: *const Param,
    input_count: u32,
    output_count: u32,
    param_count: u32,
    threads: u32,
}

#[unsafe(no_mangle)]
pub extern "C" fn kernelscope_abi_version() -> u32 {
    1
}

/// # Safety
/// `job` must be laid out as the header says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernelscope_run(job: &mut Job) -> i32 {
    // SAFETY: the job's counts and shapes describe its pointers, and mask's rows have no padding.
    unsafe {
        let inputs = from_raw_parts(job.inputs, job.input_count as usize);
        let params = from_raw_parts(job.params, job.param_count as usize);
        let input = |name: &[u8]| inputs.iter().find(|array| CStr::from_ptr(array.name).to_bytes() == name);
        let number = |name: &[u8]| {
            params
                .iter()
                .find(|param| CStr::from_ptr(param.name).to_bytes() == name)
                .map_or(0.0, |param| param.value)
        };
        let (Some(image), Some(background)) = (input(b"image"), input(b"background")) else { return 1 };
        let pixels = number(b"pixels") as usize;
        let threshold = number(b"threshold") as f32;
        let fill = number(b"fill") as u32;
        let pairs = from_raw_parts(image.data.cast::<u32>(), pixels)
            .iter()
            .zip(from_raw_parts(background.data.cast::<f32>(), pixels));
        for (out, (&pixel, &probability)) in
            from_raw_parts_mut((*job.outputs).data.cast::<u32>(), pixels).iter_mut().zip(pairs)
        {
            *out = if probability < threshold { pixel } else { fill };
        }
    }
    0
}
