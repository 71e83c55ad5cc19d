//! The Rust side of `assets/kernelscope.h`.

use std::ffi::{c_char, c_void};

use crate::data::DType;

pub const VERSION: u32 = 1;

#[repr(C)]
pub struct Array {
    pub name: *const c_char,
    pub data: *mut c_void,
    pub dtype: u32,
    pub rank: u32,
    pub shape: [u64; 4],
    pub row_stride: u64,
}

#[repr(C)]
pub struct Param {
    pub name: *const c_char,
    pub value: f64,
}

#[repr(C)]
pub struct Job {
    pub inputs: *const Array,
    pub outputs: *mut Array,
    pub params: *const Param,
    pub input_count: u32,
    pub output_count: u32,
    pub param_count: u32,
    pub threads: u32,
}

pub type AbiVersion = unsafe extern "C" fn() -> u32;
pub type Text = unsafe extern "C" fn() -> *const c_char;
pub type Phase = unsafe extern "C" fn(*mut Job) -> i32;
pub type Synchronize = unsafe extern "C" fn() -> i32;
pub type DeviceTime = unsafe extern "C" fn() -> f64;
pub type DeviceCopy = unsafe extern "C" fn(u64) -> i32;

pub fn dtype_code(dtype: DType) -> u32 {
    match dtype {
        DType::U8 => 0,
        DType::U16 => 1,
        DType::U32 => 2,
        DType::I32 => 3,
        DType::F32 => 4,
        DType::F16 => 5,
    }
}
