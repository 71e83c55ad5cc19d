//! What the tests share.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::Command;

use kernelscope::Registry;
use kernelscope::data::{Job, Outputs};
use kernelscope::engine::state::Engine;
use kernelscope::runtime::WorkerProgram;
use kernelscope::service::{self, Hardware, Options, Reply, Report, Request, Setup};

use kernelscope::engine::loaded::LoadedVariant;

pub const BINARY: &str = env!("CARGO_BIN_EXE_kernelscope");
/// The types of a job from bytes to bytes.
pub const BYTES: [&str; 2] = ["'luma-u8'", "'u8'"];

pub fn registry() -> Registry {
    Registry::built_in().with_worker_program(BINARY)
}

pub fn engine(hardware: &Hardware) -> Engine {
    Engine::new(hardware).unwrap()
}

pub fn has_gpu() -> bool {
    is_there(engine(&Hardware::default()).host.adapter().err().map(|why| why.to_string()))
}

pub fn has_runtime(name: &str) -> bool {
    let runtime = kernelscope::runtime::named(name).unwrap();
    is_there(runtime.survey(&WorkerProgram(BINARY.into())).err().map(|why| why.to_string()))
}

/// The interpreter that the program will use.
pub fn python() -> Command {
    Command::new(std::env::var_os("KERNELSCOPE_PYTHON").unwrap_or("python3".into()))
}

pub fn has_python(modules: &str) -> bool {
    let imported = python().args(["-c", &format!("import {modules}")]).output();
    is_there(
        (!imported.is_ok_and(|output| output.status.success())).then(|| format!("Python lacks {modules}")),
    )
}

/// Says so past the test harness's capture. Where `CI` is set, a skip is a failure.
pub fn is_there(missing: Option<String>) -> bool {
    assert!(
        missing.is_none() || std::env::var_os("CI").is_none(),
        "these tests may not be skipped: {missing:?}"
    );
    missing.inspect(|why| skip(why)).is_none()
}

pub fn test_data(path: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("KERNELSCOPE_TEST_DATA").map(PathBuf::from);
    if folder.is_none() {
        skip("KERNELSCOPE_TEST_DATA is not set");
    }
    folder.map(|folder| folder.join(path))
}

fn skip(why: &str) {
    let line = format!("skipped {}: {why}\n", std::thread::current().name().unwrap_or_default());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn run(experiment: &str, variant: &str, job: Job) -> Outputs {
    let experiment = registry().find(experiment).unwrap();
    let task = experiment.task(job).unwrap();
    LoadedVariant::resolve(&experiment, variant)
        .unwrap()
        .outputs(&mut engine(&Hardware::default()), &task)
        .unwrap()
}

pub fn bench(registry: &Registry, setup: Setup, options: Options) -> Report {
    let request = Request { setup, options, ..Request::default() };
    let Reply::Bench(report) = service::run(registry, &request, &mut |_| ControlFlow::Continue(())).unwrap()
    else {
        panic!()
    };
    report
}

/// A folder to run the program in, with a cache and settings of its own.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        std::fs::create_dir_all(self.path(name).with_file_name("")).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    #[track_caller]
    pub fn replace(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "no `{old}` in {name}");
        self.write(name, self.read(name).replace(old, new));
    }

    /// An `experiment.toml` from `image` to `out`, whose reference is the NumPy `expression`. `rest` begins
    /// inside its variants.
    pub fn write_job(&self, [image, out]: [&str; 2], arguments: &str, expression: &str, rest: &str) {
        self.write("ref.py", format!("import numpy as np\ndef run({arguments}): return {expression}"));
        let variants = "[variants]\nref = { file = 'ref.py', oracle = true }";
        self.write("experiment.toml", format!("format = 1\nreference = 'ref'\ninputs.image = {image}\noutputs.out = {out}\n{variants}\n{rest}"));
    }

    /// C source in which `body` has `in`, `out`, `w` and `h` for a job of bytes.
    pub fn write_c(&self, name: &str, head: &str, body: &str) {
        self.write(
            name,
            format!(
                "{head}\n#include \"kernelscope.h\"
uint32_t kernelscope_abi_version(void) {{ return 1; }}
int32_t kernelscope_run(ks_job *job) {{
const uint8_t *in = job->inputs->data; uint8_t *out = job->outputs->data;
long h = job->inputs->shape[0], w = job->inputs->shape[1];
{body}
return 0; }}"
            ),
        );
    }

    /// A grey PNG with the level that `level` gives at each place.
    pub fn write_png(&self, name: &str, [width, height]: [u32; 2], level: impl Fn(u32, u32) -> u8) {
        let picture = image::GrayImage::from_fn(width, height, |x, y| [level(x, y)].into());
        picture.save(self.write(name, "")).unwrap();
    }

    /// A y4m clip of 32×16 in 4:2:0. `sample` gets the frame, the plane and the place in that.
    pub fn write_y4m(&self, name: &str, frames: usize, sample: impl Fn(usize, usize, usize) -> u8) {
        let mut bytes = b"YUV4MPEG2 W32 H16 F30:1 C420mpeg2\n".to_vec();
        for frame in 0..frames {
            bytes.extend(b"FRAME\n");
            for (plane, length) in [512, 128, 128].into_iter().enumerate() {
                bytes.extend((0..length).map(|at| sample(frame, plane, at)));
            }
        }
        self.write(name, bytes);
    }

    /// Commits all that is in a folder, which becomes a repository if it is none.
    pub fn commit(&self, folder: &str) {
        for line in
            ["init -q", "add -A", "-c user.name=test -c user.email=test@example.com commit -qm change"]
        {
            self.tool(&format!("git -C {folder} {line}"));
        }
    }

    /// Copies in a file of the repository.
    pub fn copy(&self, path: &str) -> PathBuf {
        let copy = self.path(Path::new(path).file_name().unwrap());
        std::fs::copy(in_repository(path), &copy).unwrap();
        copy
    }

    pub fn report(&self, name: &str) -> Report {
        Report::read(&self.path(name)).unwrap()
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BINARY);
        command
            .args(shlex::split(line).unwrap())
            .current_dir(self.path(""))
            .env("XDG_CACHE_HOME", self.path("cache"));
        command
            // With this, even a panic that is contained is printed.
            .env("RUST_BACKTRACE", "0")
            .env("XDG_CONFIG_HOME", self.path("config"))
            .env_remove("DISPLAY")
            .env_remove("WAYLAND_DISPLAY");
        command
    }

    /// Returns what it printed, having checked its exit status and that it said `words`.
    #[track_caller]
    pub fn expect(&self, line: &str, status: i32, words: &str) -> String {
        expect(&mut self.command(line), status, words)
    }

    #[track_caller]
    pub fn tool(&self, line: &str) {
        let words = shlex::split(line).unwrap();
        expect(Command::new(&words[0]).args(&words[1..]).current_dir(self.path("")), 0, "");
    }
}

#[track_caller]
pub fn expect(command: &mut Command, status: i32, words: &str) -> String {
    let output = command.output().unwrap();
    let out = String::from_utf8_lossy(&output.stdout);
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(!errors.contains("panicked at"), "{command:?}\n{errors}");
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{out}\n{errors}");
    assert!(
        errors.contains(words) || (status != 2 && out.contains(words)),
        "no `{words}` from {command:?}\n{out}\n{errors}"
    );
    out.into_owned()
}
