//! NVIDIA's compiler, found where its toolkit or its Python package puts it. It needs no GPU.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::LazyLock;

use libloading::Library;
use regex_lite::Regex;

use super::host_code::without_host_functions;
use crate::error::{Result, failed, invalid, unavailable};
use crate::files;
use crate::runtime::compute::Compilation;
use crate::runtime::launch::{CText, pattern};
use crate::runtime::python;

const NAMES: &[&str] = if cfg!(windows) {
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll", "nvrtc64_112_0.dll"]
} else {
    &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so"]
};
const IN_A_TOOLKIT: [&str; 4] = ["lib64", "lib", "bin/x64", "bin"];
const IN_PACKAGES: [&str; 5] = [
    "nvidia/cu13/lib",
    "nvidia/cu13/bin/x86_64",
    "nvidia/cuda_nvrtc/lib",
    "nvidia/cuda_nvrtc/bin",
    "torch/lib",
];
/// Older cards need an NVRTC from before CUDA 13.
const LEAST_FOR_CUDA_13: c_int = 75;
const STANDARD: &str = include_str!("../../../shaders/engine/standard.cuh");
/// NVRTC knows what kernels need of these without them.
const STANDARD_NAMES: &str = "cuda.h cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h device_functions.h \
    assert.h float.h limits.h math.h stddef.h stdint.h stdio.h stdlib.h string.h cassert cfloat climits cmath \
    cstddef cstdint cstdio cstdlib cstring algorithm";
/// The headers of NVIDIA's samples that only serve the host.
pub const HOST_HELPERS: [&str; 7] = [
    "helper_cuda.h",
    "helper_cuda_drvapi.h",
    "helper_functions.h",
    "helper_gl.h",
    "helper_image.h",
    "helper_string.h",
    "helper_timer.h",
];
/// Where CUDA's own headers are, from the library's folder, in a toolkit and in Python's packages.
const HEADERS: [&str; 6] = [
    "../include",
    "../include/cccl",
    "../../include",
    "../targets/x86_64-linux/include",
    "../../cuda_runtime/include",
    "../../cuda_cccl/include",
];

static NOT_FOUND: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:cannot|could not) open source file "([^"]+)""#));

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
    /// What it was assembled from.
    pub ptx: String,
    pub log: String,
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

fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').into()
}

fn advice(log: &str, missing: &[String]) -> String {
    if log.contains("\"nv/target\"") {
        return "\nThat header comes with CUDA's toolkit, or `pip install nvidia-cuda-cccl`.".into();
    }
    if missing.is_empty() {
        return String::new();
    }
    format!(
        "\nThese headers were not found, and were left empty: {}. Name the folder of yours in a manifest's `include`. CUDA's own come with its toolkit, or `pip install nvidia-cuda-runtime`. Code that only a host can compile goes under `#ifndef __CUDACC_RTC__`.",
        missing.join(", ")
    )
}

fn folders() -> impl Iterator<Item = Option<PathBuf>> {
    let variables = ["CUDA_PATH", "CUDA_HOME", "CONDA_PREFIX"];
    let toolkits = variables.into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let toolkits = toolkits.chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    let toolkits = toolkits.flat_map(|root| IN_A_TOOLKIT.map(|inside| root.join(inside)));
    let packages = std::iter::once_with(python::package_folders).flatten();
    let packages = packages.flat_map(|root| IN_PACKAGES.map(|inside| root.join(inside)));
    toolkits.map(Some).chain([None]).chain(packages.map(Some))
}

impl Nvrtc {
    /// The first that knows a card of this `capability`, and is no newer than the `driver`'s major
    /// version, whose code the driver would refuse.
    pub fn find(driver: Option<c_int>, capability: c_int) -> Result<Self> {
        let found = folders()
            .flat_map(|folder| NAMES.iter().filter_map(move |name| Self::load(folder.clone(), name)));
        let mut passed_over = None;
        for nvrtc in found.filter(|nvrtc| driver.is_none_or(|major| nvrtc.version[0] <= major)) {
            if nvrtc.capabilities().is_ok_and(|known| known.contains(&capability)) {
                return Ok(nvrtc);
            }
            passed_over = passed_over.or(Some(nvrtc.version));
        }
        let needs_12 = driver == Some(12) || capability < LEAST_FOR_CUDA_13;
        let package = if needs_12 { "nvidia-cuda-nvrtc-cu12" } else { "nvidia-cuda-nvrtc" };
        let lack = match (passed_over, driver) {
            (Some([major, minor]), _) => {
                format!("NVRTC {major}.{minor} does not know this card (sm_{capability})")
            }
            (None, Some(major)) => format!("there is no NVRTC for CUDA {major}"),
            (None, None) => "there is no NVRTC".into(),
        };
        Err(unavailable!("{lack}; install the CUDA toolkit that fits, or `pip install --upgrade {package}`"))
    }

    /// Those of the cards that it compiles for.
    fn capabilities(&self) -> Result<Vec<c_int>> {
        let mut count = 0;
        // SAFETY: nvrtc.h declares both so, and the list has the length that was just asked for.
        unsafe {
            call!(self, nvrtcGetNumSupportedArchs(&raw mut count => *mut c_int))?;
            let mut known = vec![0; count.try_into().unwrap_or(0)];
            call!(self, nvrtcGetSupportedArchs(known.as_mut_ptr() => *mut c_int)).map(|()| known)
        }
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

    /// For a GPU of this compute capability, such as 90. A header that cannot be found is left empty,
    /// since most such are for the host's code.
    pub fn compile(&self, source: &Compilation, capability: c_int) -> Result<Cubin> {
        let all_files: String = source.text.files.iter().map(|file| file.text.clone() + "\n").collect();
        let (mut text, _headers) = source.write_out(&|file| without_host_functions(file, &all_files))?;
        text.extend(source.namespaces.iter().map(|name| format!("\nusing namespace {name};")));
        let mut missing = Vec::new();
        loop {
            let log = match self.compile_with(source, &text, capability, &missing)? {
                Ok(cubin) => return Ok(cubin),
                Err(log) => log,
            };
            let header = NOT_FOUND.captures(&log).map(|found| found[1].to_owned());
            match header
                .filter(|header| !missing.contains(header) && all_files.contains(&format!("<{header}>")))
            {
                Some(header) => missing.push(header),
                None => {
                    let said = CText::abridged(&log) + &advice(&log, &missing);
                    return Err(invalid!("{} does not compile:\n{said}", source.path()));
                }
            }
        }
    }

    /// The inner error is the compiler's log.
    fn compile_with(
        &self,
        source: &Compilation,
        text: &str,
        capability: c_int,
        missing: &[String],
    ) -> Result<Result<Cubin, String>> {
        let mut flags = vec![format!("--gpu-architecture=sm_{capability}"), "-default-device".into()];
        let headers = self.folder.iter().flat_map(|folder| HEADERS.map(|beside| folder.join(beside)));
        flags
            .extend(headers.filter(|folder| folder.is_dir()).map(|folder| format!("-I{}", folder.display())));
        let flags: Vec<CString> = source.flags.iter().chain(&flags).map(|flag| c_string(flag)).collect();
        let flags: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();
        let [text, path, standard] = [text, source.path(), STANDARD].map(c_string);
        let names =
            STANDARD_NAMES.split_whitespace().chain(HOST_HELPERS).chain(missing.iter().map(String::as_str));
        let names: Vec<CString> = names.map(c_string).collect();
        let (names, headers): (Vec<_>, Vec<_>) =
            names.iter().map(|name| (name.as_ptr(), standard.as_ptr())).unzip();
        let addresses = source.constants.iter().map(|name| c_string(&format!("&{name}")));
        let entries: Vec<_> = source.entries.iter().map(|entry| c_string(entry)).chain(addresses).collect();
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
            let compiled = call!(self, nvrtcCompileProgram(program => Handle, flags.len() as c_int => c_int, flags.as_ptr() => Texts));
            call!(self, nvrtcGetProgramLogSize(program => Handle, &raw mut size => *mut usize))?;
            let mut log = vec![0; size];
            call!(self, nvrtcGetProgramLog(program => Handle, log.as_mut_ptr() => *mut u8))?;
            if compiled.is_err() {
                return Ok(Err(text_of(&log)));
            }
            call!(self, nvrtcGetPTXSize(program => Handle, &raw mut size => *mut usize))?;
            let mut ptx = vec![0; size];
            call!(self, nvrtcGetPTX(program => Handle, ptx.as_mut_ptr() => *mut u8))?;
            call!(self, nvrtcGetCUBINSize(program => Handle, &raw mut size => *mut usize))?;
            let mut cubin =
                Cubin { image: vec![0; size], symbols: Vec::new(), ptx: text_of(&ptx), log: text_of(&log) };
            call!(self, nvrtcGetCUBIN(program => Handle, cubin.image.as_mut_ptr() => *mut u8))?;
            for (entry, name) in source.entries.iter().chain(&source.constants).zip(&entries) {
                let mut symbol = c"".as_ptr();
                call!(self, nvrtcGetLoweredName(program => Handle, name.as_ptr() => *const c_char, &raw mut symbol => *mut *const c_char))?;
                cubin.symbols.push((entry.clone(), CStr::from_ptr(symbol).into()));
            }
            call!(self, nvrtcDestroyProgram(&raw mut program => *mut Handle))?;
            Ok(Ok(cubin))
        }
    }
}
