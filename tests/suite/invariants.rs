//! What holds wherever two features cross, over seeded combinations of language, option, frames and budget.

use kernelscope::compare::{Accuracy, Limits};
use kernelscope::data::{Array, npy};
use kernelscope::service::Options;
use kernelscope::service::Report;
use kernelscope::service::Setup;
use kernelscope::source::Source;
use kernelscope::ui::Launch;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::driver::Window;
use crate::support::{Sandbox, has_gpu, has_python, has_runtime};

const LANGUAGES: [&str; 4] = ["py", "c", "cl", "wgsl"];
const BUDGETS: [&str; 4] = ["psnr=30", "max_error=0.05", "ssim=0.97", "flip=0.1"];
const FRAMES: usize = 3;

/// Every language in turn, with this many draws of all else.
fn for_each_language<S: Strategy>(cases: u32, strategy: S, test: impl Fn(&str, S::Value)) {
    if !(has_gpu() && has_python("numpy") && has_runtime("opencl")) {
        return;
    }
    for (seed, language) in (1..).zip(LANGUAGES) {
        let config = Config {
            cases,
            rng_seed: RngSeed::Fixed(seed),
            max_shrink_iters: 0,
            failure_persistence: None,
            ..Config::default()
        };
        let ran = proptest::test_runner::TestRunner::new(config).run(&strategy, |value| {
            test(language, value);
            Ok(())
        });
        ran.unwrap_or_else(|failure| panic!("{language}: {failure}"));
    }
}

/// A kernel that should copy its image, and cuts it off at `TOP` hundredths.
fn kernel(language: &str, top: u32) -> String {
    match language {
        "py" => format!("TOP = {top}\nfidelity = 'approximate'\ndef run(image): return image.clip(0, TOP / 100)"),
        "c" => format!(
            "//! fidelity approximate\n#include \"kernelscope.h\"\n#define TOP {top}
uint32_t kernelscope_abi_version(void) {{ return 1; }}
int32_t kernelscope_run(ks_job *job) {{
    const float *image = job->inputs->data;
    for (long i = 0; i < ks_number(job, \"out_length\"); i++) ((float *)job->outputs->data)[i] = __builtin_fminf(image[i], TOP / 100.f);
    return 0;
}}"
        ),
        "cl" => format!(
            "//! fidelity approximate\n#define TOP {top}
__kernel void k(__global const float *image, __global float *out) {{ out[get_global_id(0)] = min(image[get_global_id(0)], TOP / 100.f); }}"
        ),
        _ => format!(
            "//! fidelity approximate\noverride TOP: f32 = {top};
@group(0) @binding(0) var image: texture_2d<f32>;
@group(0) @binding(1) var out: texture_storage_2d<r32float, write>;
@compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {{
    if all(id.xy < textureDimensions(image)) {{ textureStore(out, id.xy, min(textureLoad(image, id.xy, 0), vec4f(TOP / 100))); }}
}}"
        ),
    }
}

/// The job, and a clip whose frames have a bright patch of these widths and levels.
fn job(patches: [(usize, u8); FRAMES]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "experiment.toml",
        "format = 1\nreference = 'input:image'\ninputs.image = 'luma-f32'\noutputs.out = 'f32'",
    );
    let frame = |(width, level): (usize, u8)| {
        (0..32 * 48).map(move |at| if at % 48 < width { level } else { (at % 97) as u8 })
    };
    sandbox.write(
        "clip.npy",
        npy::encode(&Array::collect(&[FRAMES, 32, 48], patches.into_iter().flat_map(frame))).unwrap(),
    );
    sandbox
}

fn patches() -> impl Strategy<Value = [(usize, u8); FRAMES]> {
    prop::array::uniform((1..40usize, 190..=255u8))
}

fn budget() -> impl Strategy<Value = &'static str> {
    prop::sample::select(&BUDGETS[..])
}

fn bench(sandbox: &Sandbox, flags: &str) -> Report {
    sandbox.expect(&format!("bench . --source clip.npy --seconds 0.03 --json r.json {flags}"), 0, "");
    sandbox.report("r.json")
}

fn is_refused(accuracy: &Accuracy, budget: &str) -> bool {
    let (metric, limit) = Limits::parse_one(budget).unwrap();
    Limits::default().with(metric, limit).broken_by(accuracy, 1.0, "").is_some()
}

#[test]
fn a_variant_that_is_refused_on_one_frame_is_refused_on_any_frames_that_hold_it() {
    for_each_language(1, (patches(), 75..90u32), |language, (patches, top)| {
        let sandbox = job(patches);
        sandbox.write(&format!("k.{language}"), kernel(language, top));
        let mut race = |frames: String| {
            bench(&sandbox, &format!("--variants k.{language} {frames}")).results.remove(0).accuracy
        };
        let alone: Vec<_> = (0..FRAMES).map(|frame| format!("--frame {frame}")).map(&mut race).collect();
        for frames in [0..=1, 0..=2] {
            let together = race(format!("--frames {}..{}", frames.start(), frames.end()));
            for budget in BUDGETS {
                let is_any_refused =
                    alone[frames.clone()].iter().any(|accuracy| is_refused(accuracy, budget));
                assert_eq!(is_refused(&together, budget), is_any_refused, "{budget}");
            }
            let least = alone[frames].iter().filter_map(|accuracy| accuracy.psnr).reduce(f64::min);
            assert_eq!(together.psnr, least);
        }
    });
}

#[test]
fn an_option_gives_what_a_copy_with_it_written_in_gives() {
    for_each_language(2, (patches(), 60..100u32, budget()), |language, (patches, top, budget)| {
        let sandbox = job(patches);
        sandbox.write(&format!("k.{language}"), kernel(language, 50));
        sandbox.write(&format!("copy.{language}"), kernel(language, top));
        let report =
            bench(&sandbox, &format!("--variants k.{language}@TOP={top},copy.{language} --accept {budget}"));
        let [option, copy] = [0, 1]
            .map(|index| &report.results[index])
            .map(|result| (&result.accuracy, result.detail.fidelity, result.detail.processor));
        assert_eq!(option, copy);
    });
}

#[test]
fn a_gate_against_git_agrees_with_one_between_two_checkouts() {
    for_each_language(
        2,
        (
            patches(),
            prop::array::uniform2(prop::sample::select(&[70, 80, 100][..])),
            prop::option::of(budget()),
        ),
        |language, (patches, [old, new], budget)| {
            let sandbox = job(patches);
            let file = format!("k.{language}");
            sandbox.write(&file, kernel(language, old));
            sandbox.commit(".");
            sandbox.tool("git clone -q . other");
            sandbox.write(&file, kernel(language, new));
            let accept = budget.map(|budget| format!("--accept {budget}")).unwrap_or_default();
            let [from_git, from_clone] = ["git:HEAD".into(), format!("other/{file}")].map(|old| {
                let line = format!(
                    "gate . --old {old} --new {file} --source clip.npy --slower 100000 --json r.json {accept}"
                );
                let status = sandbox.command(&line).output().unwrap().status.code();
                let results = sandbox.report("r.json").results.into_iter();
                (status, results.map(|result| (result.accuracy, result.detail.hash)).collect::<Vec<_>>())
            });
            assert_eq!(from_git, from_clone);
            assert!(matches!(from_git.0, Some(0 | 1)));
        },
    );
}

#[test]
fn the_command_line_the_library_and_the_window_give_the_same_errors_and_verdict() {
    for_each_language(1, (patches(), 60..75u32), |language, (patches, top)| {
        let sandbox = job(patches);
        let file = sandbox.write(&format!("k.{language}"), kernel(language, top)).display().to_string();
        let from_the_command = bench(&sandbox, &format!("--variants '{file}'"));

        let setup = Setup {
            experiment: sandbox.path("").display().to_string(),
            variants: vec![file],
            source: Source::parse(sandbox.path("clip.npy").as_os_str()),
            ..Setup::default()
        };
        let options = Options { seconds: Some(0.03), ..Options::default() };
        let from_the_library = crate::support::bench(&crate::support::registry(), setup.clone(), options);

        let mut window = Window::open(Launch { setup: Some(setup), ..Launch::default() }).unwrap();
        window.snapshot(|snapshot| snapshot.results.len() == 1);
        window.click("Benchmark");
        window.until("the benchmark", |harness| harness.state().current_benchmark().is_some());
        let from_the_window = window.0.state().current_benchmark().unwrap();

        let gist = |report: &Report| {
            (
                report.results[0].accuracy.clone(),
                report.races[0].answer.resident.clone(),
                report.races[0].answer.why_not.clone(),
            )
        };
        assert_eq!(gist(&from_the_library), gist(&from_the_command));
        let frame = from_the_window.races[0].frames[0];
        let on_that_frame =
            bench(&sandbox, &format!("--variants '{}' --frame {frame}", from_the_window.results[0].variant));
        assert_eq!(gist(from_the_window), gist(&on_that_frame));
    });
}
