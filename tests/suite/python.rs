//! Python files as variants and as references.

use crate::support::{Sandbox, expect, has_python, in_repository};
use crate::wrong_kernels::assert_out;

/// The NumPy example as a function `right(image, radius)`, followed by `rest`.
fn write_with_right(sandbox: &Sandbox, name: &str, rest: &str) {
    sandbox.copy("examples/python/stencil.py");
    let right = "import numpy as np, os, threading, time, stencil
def right(image, radius):
    out = np.empty(image.shape, np.float32)
    stencil.run(image, radius, out)
    return out\n";
    sandbox.write(name, format!("{right}{rest}"));
}

#[test]
fn the_examples_pass_and_a_device_has_its_phases_and_its_own_ceiling() {
    if !has_python("cv2, pyopencl") {
        return;
    }
    let sandbox = Sandbox::new();
    let [numpy, opencv, device, mask] = ["stencil", "stencil_opencv", "stencil_pyopencl", "mask"]
        .map(|name| in_repository(&format!("examples/python/{name}.py")).display().to_string());
    let race = format!(
        "bench stencil --variants '{numpy},{opencv},{device}' --size 160x90 --seconds 0.5 --json r.json"
    );
    sandbox.expect(&race, 0, "stencil_pyopencl.py ran on ");
    let report = sandbox.report("r.json");
    let [numpy, _, device] = [0, 1, 2].map(|index| &report.results[index].detail);
    assert!(
        report.results.iter().all(|result| result.accuracy.passed && result.detail.checked == Some(true))
    );
    assert_eq!((&numpy.runtime[..], &numpy.device, &numpy.upload_ms), ("python", &report.machine.cpu, &None));
    assert_ne!(numpy.colour, device.colour);
    assert!(device.own_device && device.upload_ms.is_some() && device.share_of_copy.is_some());
    assert_eq!(device.copy, format!("python-copy on {}", device.device));
    sandbox.expect(
        &format!("tune mask --variant '{mask}' --size 160x90 --seconds 0.5"),
        0,
        "mask.py@PACKED=",
    );
}

#[test]
fn arguments_are_shared_views_and_numbers_of_their_own_kind() {
    if !has_python("numpy") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write(
        "experiment.toml",
        "format = 1\nreference = 'truth'\n[inputs]\nphoto = 'rgb-u8'\n[outputs]\nmean = { type = 'f32', shape = [1] }
        bins = { type = 'u32', shape = [256], cleared = true }
        [params]\ngain = { default = 2.0, min = 0, max = 4 }\nshift = { default = 1, min = 0, max = 4 }
        [variants]\ntruth = { file = 'truth.py', oracle = true }\nfills = 'numpy.py'",
    );
    sandbox.write(
        "truth.py",
        "import numpy as np
def run(anything, *, gain, shift, unused=None):
    return {'mean': anything.mean() * gain, 'bins': np.bincount(anything.ravel() >> shift, minlength=256)}",
    );
    sandbox.write(
        "numpy.py",
        "import mmap, numpy as np
def setup(width):
    global prepared_for
    prepared_for = width
def run(photo, gain, shift, bins, mean, width):
    assert (type(gain), type(shift), prepared_for) == (float, int, width) and not photo.flags.writeable
    owner = photo
    while isinstance(owner, np.ndarray):
        owner = owner.base
    assert isinstance(owner.obj, mmap.mmap)
    np.add.at(bins, photo.ravel() >> shift, 1)
    mean[0] = photo.mean() * gain",
    );
    sandbox.expect("check . --size 64x48", 2, "--allow-native");
    sandbox.expect("bench . --allow-native --size 64x48", 0, "Ship fills");
}

#[test]
fn small_arrays_that_a_kernel_allocates_lie_in_many_places() {
    if !has_python("numpy") {
        return;
    }
    let sandbox = Sandbox::new();
    let notes_its_place = "def run(image, radius):
    out = np.empty(image.shape, np.float32)
    if image.shape == (70, 90):
        open(__file__ + '.places', 'a').write(f'{out.ctypes.data}\\n')
    stencil.run(image, radius, out)
    return out";
    write_with_right(&sandbox, "k.py", notes_its_place);
    sandbox.expect("bench stencil --variants k.py --size 90x70 --seconds 1", 0, "k.py");
    let noted = sandbox.read("k.py.places");
    let places: std::collections::HashSet<_> = noted.lines().collect();
    assert!(places.len() >= 12, "{places:?}");
}

#[test]
fn calls_that_are_compared_side_by_side_find_a_late_fault_and_blame_no_rival() {
    if !has_python("numpy") {
        return;
    }
    let sandbox = Sandbox::new();
    let kernel = |milliseconds: f64, is_wrong: &str| {
        format!(
            "calls = set_ups = 0\ndef setup(width, height):
    global set_ups
    set_ups += (width, height) == (90, 70)
def run(image, radius):
    global calls
    if image.shape != (70, 90):
        return right(image, radius)
    calls += 1
    end = time.perf_counter() + {milliseconds} / 1e3
    while time.perf_counter() < end:
        pass
    return right(image, radius) + ({is_wrong})"
        )
    };
    write_with_right(&sandbox, "slow.py", &kernel(8.0, "0"));
    write_with_right(&sandbox, "honest.py", &kernel(4.0, "0"));
    // It is set up a second time when it gets arrays of its own.
    write_with_right(&sandbox, "late.py", &kernel(2.0, "set_ups > 1 or calls > 100"));
    sandbox.expect(
        "bench stencil --variants slow.py,honest.py,late.py --size 90x70 --json r.json",
        1,
        "Ship honest.py",
    );
    let passed: Vec<_> =
        sandbox.report("r.json").results.iter().map(|result| result.accuracy.passed).collect();
    assert_eq!(passed, [true, true, false]);
}

#[test]
fn nothing_runs_before_it_is_allowed() {
    let sandbox = Sandbox::new();
    sandbox.write("k.py", "open(__file__ + '.ran', 'w')\ndef run(image): return image");
    sandbox.write("json.py", "open('json.ran', 'w')");
    sandbox.write(
        "experiment.toml",
        "format = 1\nreference = 'k'\n[inputs]\nimage = 'luma-f32'\n[outputs]\nsame = 'f32'\n[variants]\nk = 'k.py'",
    );
    sandbox.expect("bench . --size 8x8", 2, "--allow-native");
    sandbox.expect("fork . --variant k --out copy.py", 0, "");
    sandbox.expect("list", 0, "python");
    assert_eq!(sandbox.read("copy.py"), sandbox.read("k.py"));
    assert!(!sandbox.path("k.py.ran").exists() && !sandbox.path("json.ran").exists());
}

#[test]
fn each_fault_is_named_and_costs_that_variant_alone() {
    if !has_python("numpy") {
        return;
    }
    let sandbox = Sandbox::new();
    for (body, words) in [
        ("return 1 / 0", "k.py:7: ZeroDivisionError"),
        ("image[0, 0] = 1", "read-only"),
        ("import ctypes; ctypes.string_at(0)", "it crashed"),
        ("raise SystemExit(0)", "SystemExit"),
        (
            "run.calls = getattr(run, 'calls', 0) + 1\n    while run.calls > 1: pass\n    return right(image, 1)",
            "did not finish",
        ),
        ("print('noise'); input()", "EOFError"),
        ("pass", "wrote nothing"),
        ("return np.zeros((3, 2))", "the shape (3, 2) for `sum`"),
        ("return {'total': image}", "there is no output `total`"),
        ("return 'text'", "no array of numbers"),
    ] {
        write_with_right(&sandbox, "k.py", &format!("def run(image):\n    {body}"));
        assert!(
            sandbox
                .expect("check stencil --size 64x48 --variants k.py,cpu-simd", 1, words)
                .contains("ok, 56 cases")
        );
    }
    for (text, words) in [
        ("\n\ndef run(image)\n", "k.py:3: SyntaxError"),
        ("def go(image): pass", "no function `run`"),
        ("\ndef run(image, radios): pass", "k.py:2: there is no array or constant `radios`"),
        ("fidelity = 'fine'\ndef run(): pass", "there is no fidelity `fine`"),
        ("def run(): pass\nupload = print", "both `upload` and `download`"),
        ("import no_such_module", "cannot run here: k.py:1: ModuleNotFoundError"),
    ] {
        sandbox.write("k.py", text);
        sandbox.expect("check stencil --size 64x48 --variants k.py", 2, words);
    }
    let mut without_python = sandbox.command("check stencil --size 64x48 --variants k.py");
    expect(without_python.env("KERNELSCOPE_PYTHON", "no-such-python"), 2, "`no-such-python` cannot be run");
}

#[test]
fn no_wrong_script_is_shipped() {
    if !has_python("numpy") {
        return;
    }
    let sandbox = Sandbox::new();
    let cached = |key: &str| {
        format!(
            "seen = {{}}\ndef run(image, radius):\n    key = ({key}, image.shape, radius)
    if key not in seen: seen[key] = right(image, radius)\n    return seen[key]"
        )
    };
    let lazy_device = "upload = np.array\nwork = []\ndef synchronize(): pass
def run(image, radius):
    out = right(image, radius)
    work[:] = [threading.Timer(0.02 * (image.size > 9999), int)]
    work[0].start()
    return out
def download(array):
    work[0].join()
    return array";
    for (text, words) in [
        (&cached("image.ctypes.data")[..], "a new frame over the last one's outputs"),
        (&cached("hash(image[:, ::7].tobytes())"), "k.py: it fails its check"),
        (
            "def run(image, radius, sum):\n    sum[:, : image.shape[1] // 8 * 8] = right(image, radius)[:, : image.shape[1] // 8 * 8]",
            "fails on odd sizes",
        ),
        (
            "def run(image, radius, sum):\n    out = right(image, radius)\n    threading.Timer(0.005, np.copyto, (sum, out)).start()",
            "still writing after it returned",
        ),
        (lazy_device, "still working after it returned"),
    ] {
        write_with_right(&sandbox, "k.py", text);
        assert_out(&sandbox, "stencil --variants stencil.py,k.py --size 320x240", words);
    }
}

#[test]
fn work_that_is_put_off_is_timed() {
    if !has_python("numpy") {
        return;
    }
    let sandbox = Sandbox::new();
    // Its wait comes at the end of the timed part, so only a copy made before that is still right.
    let by_strides = "def run(image, radius):
    global flipped
    flipped = right(image[:, ::-1], radius)
    return flipped[:, ::-1]
flipped = np.zeros(1)
def synchronize():
    if flipped.shape[-1] > 1: flipped.fill(0)";
    write_with_right(&sandbox, "k.py", by_strides);
    sandbox.expect("check stencil --variants k.py --size 64x48", 0, "ok, ");
    let in_download =
        "upload = np.array\nrun = lambda image, radius: [image, radius]\ndownload = lambda job: right(*job)";
    write_with_right(&sandbox, "k.py", in_download);
    sandbox.expect(
        "bench stencil --variants stencil.py,k.py --size 1920x1080 --seconds 0.3 --json r.json",
        0,
        "",
    );
    let result = &sandbox.json("r.json")["results"][1];
    let [kernel, readback] =
        ["kernel_ms", "readback_ms"].map(|time| result[time]["median"].as_f64().unwrap());
    assert!(kernel > readback / 10.0, "{kernel} ms, though the work takes {readback} ms");
}

#[test]
fn a_list_is_returned_with_its_rows() {
    if !has_python("numpy") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.py",
        "import numpy as np
def run(probe, candidate, probe_count, candidate_count, angle_tolerance, magnitude_tolerance):
    gap = candidate[:, None].astype(np.int64) - probe[:, :, None]
    near = ((gap[..., 0] + angle_tolerance) % 256 <= 2 * angle_tolerance) & (abs(gap[..., 1]) <= magnitude_tolerance)
    probes, candidates = (np.arange(60) < count[:, None] for count in (probe_count, candidate_count))
    return np.argwhere(near & probes[:, :, None] & candidates[:, None])",
    );
    sandbox.expect("check match --variants k.py --size 128x128", 0, "ok, ");
}

#[test]
fn the_gate_takes_the_old_version_of_what_a_script_imports() {
    if !has_python("numpy") {
        return;
    }
    let sandbox = Sandbox::new();
    write_with_right(&sandbox, "k.py", "run = right");
    for line in ["init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm first"] {
        sandbox.tool(&format!("git {line}"));
    }
    sandbox.write("stencil.py", sandbox.read("stencil.py").replace("\"edge\"", "\"wrap\""));
    sandbox.expect("gate stencil --old git:HEAD --new k.py --size 64x48 --seconds 0.2 --json r.json", 1, "");
    let results = sandbox.report("r.json").results;
    assert_eq!([0, 1].map(|index| results[index].accuracy.passed), [true, false]);
    assert_ne!(results[0].detail.hash, results[1].detail.hash);
}

#[test]
fn a_first_call_may_take_longer_than_any_other() {
    if !has_python("numpy") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("k.py", "import time\ndef run(image):\n    time.sleep(11)\n    return image");
    sandbox.expect("run stencil --variant k.py --size 64x48 --out arrays", 0, "");
    assert!(sandbox.path("arrays/sum.npy").exists());
}
