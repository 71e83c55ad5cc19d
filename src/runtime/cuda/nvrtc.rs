//! NVIDIA's compiler, found where its toolkit or its Python package puts it. It needs no GPU.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use libloading::Library;

use super::host_code::without_host_functions;
use crate::error::{Result, failed, invalid, unavailable};
use crate::files;
use crate::runtime::compute::Compilation;
use crate::runtime::launch::CText;
use crate::runtime::python;

const NAMES: &[&str] = if cfg!(windows) {
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll", "nvrtc64_112_0.dll"]
} else {
    &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so"]
};
const IN_A_TOOLKIT: [&str; 4] = ["lib64", "lib", "bin/x64", "bin"];
const IN_PACKAGES: [&str; 4] =
    ["nvidia/cu13/lib", "nvidia/cu13/bin/x86_64", "nvidia/cuda_nvrtc/lib", "nvidia/cuda_nvrtc/bin"];
const STANDARD: &str = include_str!("../../../shaders/engine/standard.cuh");
/// NVRTC has no headers. It knows what kernels need of these without them, and the rest is for the host.
const STANDARD_NAMES: &str = "cuda.h cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h device_functions.h \
    assert.h float.h limits.h math.h stddef.h stdint.h stdio.h stdlib.h string.h time.h cassert cfloat climits cmath \
    cstddef cstdint cstdio cstdlib cstring ctime algorithm chrono fstream iomanip iostream memory numeric random \
    stdexcept string vector";

type Handle = *mut c_void;
type Texts = *const *const c_char;

pub struct Nvrtc {
    library: Library,
    /// Where it was found, unless the system's loader found it.
    folder: Option<PathBuf>,
    pub version: [c_int; 2],
    _built_ins: Vec<Library>,
}

/// Machine code, with the name that each entry has in it.
pub struct Cubin {
    pub image: Vec<u8>,
    pub symbols: Vec<(String, CString)>,
}

/// Calls a function by its name and the types of its arguments, and gives its status.
macro_rules! call {
    ($nvrtc:expr, $name:ident($($value:expr => $kind:ty),*)) => {
        match $nvrtc.library.get::<unsafe extern "C" fn($($kind),*) -> c_int>(stringify!($name)) {
            Ok(function) => match function($($value),*) {
                0 => Ok(()),
                status => Err(failed!("{} gave the status {status}", stringify!($name))),
            },
            Err(_) => Err(unavailable!("this NVRTC is too old: it lacks {}", stringify!($name))),
        }
    };
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

fn folders() -> impl Iterator<Item = Option<PathBuf>> {
    let toolkits = ["CUDA_PATH", "CUDA_HOME", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(std::env::var_os)
        .map(PathBuf::from);
    let toolkits = toolkits.chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    let toolkits = toolkits.flat_map(|root| IN_A_TOOLKIT.map(|inside| root.join(inside)));
    let packages = std::iter::once_with(python::package_folders).flatten();
    let packages = packages.flat_map(|root| IN_PACKAGES.map(|inside| root.join(inside)));
    toolkits.map(Some).chain([None]).chain(packages.map(Some))
}

impl Nvrtc {
    /// The first that is no newer than the `driver`'s major version, whose code the driver would refuse.
    pub fn find(driver: Option<c_int>) -> Result<Self> {
        let mut found = folders()
            .flat_map(|folder| NAMES.iter().filter_map(move |name| Self::load(folder.clone(), name)));
        found.find(|nvrtc| driver.is_none_or(|major| nvrtc.version[0] <= major)).ok_or_else(|| {
            let package = if driver == Some(12) { "nvidia-cuda-nvrtc-cu12" } else { "nvidia-cuda-nvrtc" };
            let fit = driver.map(|major| format!(" for CUDA {major}")).unwrap_or_default();
            unavailable!("there is no NVRTC{fit}; install the CUDA toolkit or `pip install {package}`")
        })
    }

    fn load(folder: Option<PathBuf>, name: &str) -> Option<Self> {
        // SAFETY: NVIDIA's initialisers run in this expendable process.
        let open = |path: &Path| unsafe { Library::new(path) }.ok();
        let library = open(&folder.as_ref().map_or(name.into(), |folder| folder.join(name)))?;
        // It asks for these by name alone, and so finds them only if they are loaded already.
        let beside = folder.iter().flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
        let built_ins = beside
            .filter(|path| files::file_name(path).contains("nvrtc-builtins"))
            .filter_map(|path| open(&path));
        let mut nvrtc = Self { library, _built_ins: built_ins.collect(), folder, version: [0; 2] };
        let [major, minor] = nvrtc.version.each_mut().map(std::ptr::from_mut);
        // SAFETY: nvrtc.h declares it so, and both numbers outlive the call.
        unsafe { call!(nvrtc, nvrtcVersion(major => *mut c_int, minor => *mut c_int)) }.ok()?;
        Some(nvrtc)
    }

    /// For a GPU of this compute capability, such as 90.
    pub fn compile(&self, source: &Compilation, capability: c_int) -> Result<Cubin> {
        let mut flags = vec![format!("--gpu-architecture=sm_{capability}"), "-default-device".into()];
        let headers =
            self.folder.iter().flat_map(|folder| ["../include", "../../include"].map(|up| folder.join(up)));
        flags
            .extend(headers.filter(|folder| folder.is_dir()).map(|folder| format!("-I{}", folder.display())));
        let flags: Vec<CString> = flags.iter().chain(&source.flags).map(|flag| c_string(flag)).collect();
        let flags: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();
        let [text, path, standard] =
            [&without_host_functions(&source.text), &source.path, STANDARD].map(c_string);
        let names: Vec<CString> = STANDARD_NAMES.split_whitespace().map(c_string).collect();
        let (names, headers): (Vec<_>, Vec<_>) =
            names.iter().map(|name| (name.as_ptr(), standard.as_ptr())).unzip();
        let entries: Vec<_> = source.entries.iter().map(|entry| c_string(entry)).collect();
        // So that a flag's relative path is the file's, as with any compiler.
        let _ = std::env::set_current_dir(&source.folder);

        // SAFETY: each call is as nvrtc.h declares it. Strings outlive the program, each buffer has the
        // size that was just asked for, and a lowered name is copied while the program lives.
        unsafe {
            let mut program: Handle = null_mut();
            call!(self, nvrtcCreateProgram(&raw mut program => *mut Handle, text.as_ptr() => *const c_char,
                path.as_ptr() => *const c_char, names.len() as c_int => c_int, headers.as_ptr() => Texts, names.as_ptr() => Texts))?;
            for entry in &entries {
                call!(self, nvrtcAddNameExpression(program => Handle, entry.as_ptr() => *const c_char))?;
            }
            let mut size = 0;
            if call!(self, nvrtcCompileProgram(program => Handle, flags.len() as c_int => c_int, flags.as_ptr() => Texts)).is_err() {
                call!(self, nvrtcGetProgramLogSize(program => Handle, &raw mut size => *mut usize))?;
                let mut log = vec![0; size];
                call!(self, nvrtcGetProgramLog(program => Handle, log.as_mut_ptr() => *mut u8))?;
                let log = CText::abridged(String::from_utf8_lossy(&log).trim_end_matches('\0'));
                return Err(invalid!("{} does not compile:\n{log}", source.path));
            }
            call!(self, nvrtcGetCUBINSize(program => Handle, &raw mut size => *mut usize))?;
            let mut cubin = Cubin { image: vec![0; size], symbols: Vec::new() };
            call!(self, nvrtcGetCUBIN(program => Handle, cubin.image.as_mut_ptr() => *mut u8))?;
            for (entry, name) in source.entries.iter().zip(&entries) {
                let mut symbol = c"".as_ptr();
                call!(self, nvrtcGetLoweredName(program => Handle, name.as_ptr() => *const c_char, &raw mut symbol => *mut *const c_char))?;
                cubin.symbols.push((entry.clone(), CStr::from_ptr(symbol).into()));
            }
            call!(self, nvrtcDestroyProgram(&raw mut program => *mut Handle))?;
            Ok(cubin)
        }
    }
}
