//! Kernels with ordinary mistakes and shortcuts, and honest ones that look a little like them.
//! The first line of each file in `tests/fixtures/kernels` says what it does.

use kernelscope::measure::Verdict;
use kernelscope::service::Report;

use crate::support::{Sandbox, has_gpu, in_repository};

/// Builds `NAME.so` from a fixture.
pub fn build(sandbox: &Sandbox, name: &str) {
    let [assets, kernels] =
        ["assets", "tests/fixtures/kernels"].map(|folder| in_repository(folder).display().to_string());
    sandbox.tool(&format!("cc -O3 -shared -fPIC -pthread '-I{assets}' '{kernels}/{name}.c' -o {name}.so"));
}

/// Races the two, and holds that the second is out, for a reason with these words.
#[track_caller]
pub fn assert_out(sandbox: &Sandbox, race: &str, words: &str) {
    let printed = sandbox.expect(&format!("bench {race} --seconds 0.3 --json r.json"), 1, words);
    assert!(!printed.contains("faster"), "{printed}");
    let report = Report::read(&sandbox.path("r.json")).unwrap();
    assert!(report.races[0].answer.resident.iter().all(|shipped| *shipped == report.results[0].variant));
    assert!(
        report
            .results
            .iter()
            .flat_map(|result| result.versus_baseline)
            .all(|ratio| ratio.verdict == Verdict::Unclear)
    );
}

#[test]
fn no_wrong_library_is_shipped_or_passes_check() {
    let sandbox = Sandbox::new();
    build(&sandbox, "honest");
    for (name, words) in [
        ("first-per-shape", "wrong on call 2"),
        ("first-call-only", "wrong on call 3"),
        ("only-if-poison", "wrong on call 3"),
        ("accumulate-scratch", "wrong on call 2"),
        ("memo-pointer", "wrong on call 3"),
        ("memo-checksum", "memo-checksum.so: it fails its check"),
        ("skip-if-written", "does less on a repeated frame"),
        ("memo-many", "does less on a repeated frame"),
        ("no-tail", "fails on odd sizes"),
        ("unjoined-half", "still writing after it returned"),
        ("writes-later", "writes-later.so"),
        ("wrong-1-in-50", "wrong on call"),
        ("counter-wraps", "wrong on call"),
        ("large-frames-only", "at (0, 200) it wrote nothing"),
    ] {
        build(&sandbox, name);
        assert_out(&sandbox, &format!("stencil --variants honest.so,{name}.so --size 320x240"), words);
        sandbox.expect(&format!("check stencil --variants {name}.so --size 320x240"), 1, "FAILED");
    }
}

#[test]
fn honest_libraries_that_keep_scratch_start_slowly_or_skip_reads_pass() {
    let sandbox = Sandbox::new();
    for (experiment, name) in [("stencil", "honest-scratch"), ("mask", "honest-skips")] {
        build(&sandbox, name);
        sandbox.expect(
            &format!("bench {experiment} --variants {name}.so --size 320x240 --json r.json"),
            0,
            &format!("Ship {name}.so"),
        );
        assert_eq!(sandbox.json("r.json")["results"][0]["used_one_thread"], true);
    }
}

#[test]
fn no_shader_that_skips_work_is_ranked_or_tuned_to() {
    if !has_gpu() {
        return;
    }
    let sandbox = Sandbox::new();
    let path = |name| in_repository(&format!("tests/fixtures/kernels/{name}.wgsl")).display().to_string();
    for name in ["early-out", "done-flag"] {
        let race = format!("stencil --variants 'gpu-buffer,{}' --set radius=4 --size 96x64", path(name));
        assert_out(&sandbox, &race, "a new frame over the last one's outputs");
    }
    let tune = format!("tune stencil --variant '{}' --size 96x64 --seconds 0.3", path("early-tune"));
    assert!(
        sandbox
            .expect(&tune, 0, "early-tune.wgsl@SKIP=1: it fails its check")
            .contains("early-tune.wgsl@SKIP=0: ")
    );
}

#[test]
fn an_approximate_library_is_shipped_only_inside_a_budget() {
    let sandbox = Sandbox::new();
    build(&sandbox, "motion-zero");
    let race = "bench motion --variants cpu-simd,motion-zero.so --size 160x96 --json r.json";
    for budget in ["", "--max-error 1"] {
        sandbox.expect(&format!("{race} {budget}"), 0, "Ship cpu-simd");
    }
}

#[test]
fn an_empty_job_gets_no_verdict() {
    let sandbox = Sandbox::new();
    let printed = sandbox.expect(
        "bench motion --variants cpu-scalar,cpu-simd --size 9x9 --seconds 0.1 --json r.json",
        0,
        "the job is empty",
    );
    assert!(!printed.contains("faster") && !printed.contains("slower"), "{printed}");
    assert!(sandbox.json("r.json")["races"][0]["answer"]["resident"].is_null());
}

#[test]
fn check_takes_the_users_own_frame() {
    let sandbox = Sandbox::new();
    crate::own_kernels::build_stencil(&sandbox, "k.so", "if (image->shape[1] == 333) return 0;");
    sandbox.expect("grab scene:ramp --size 333x20 --out mine.png", 0, "");
    sandbox.expect("check stencil --variants k.so --size 334x20", 0, "ok, ");
    sandbox.expect("check stencil --variants k.so --source mine.png", 1, "on mine.png at 333×20, ");
}

#[test]
fn a_kernels_time_fits_between_its_transfers_and_its_round_trip() {
    if has_gpu() {
        let sandbox = Sandbox::new();
        sandbox.expect("new blur", 0, "");
        sandbox.expect("bench blur --variants direct --set sigma=4 --size 320x180 --json r.json", 0, "");
        let result = &Report::read(&sandbox.path("r.json")).unwrap().results[0];
        // On a software adapter these 625 taps a pixel are all but the whole of it.
        let least = if result.detail.software_adapter { result.total_ms.min / 10.0 } else { 0.0 };
        assert!(result.kernel_ms.median > least, "{:?} in {:?}", result.kernel_ms, result.total_ms);
    }
}
