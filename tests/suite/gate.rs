//! `gate`. Its verdicts on time are tested on made-up samples, and measured by `examples/calibrate.rs`.

use kernelscope::engine::results::{self, Report};
use kernelscope::measure::Summary;
use kernelscope::report::change::Change;
use kernelscope::report::gate::Gate;

use crate::own_kernels::build_stencil;
use crate::support::{Sandbox, in_repository};

/// No difference in time is too much for this.
const ANY_SPEED: &str = "--size 64x48 --slower 100000";

#[test]
fn it_passes_fails_or_cannot_tell_by_the_interval() {
    let judge = |rounds: usize, slowdown: f64, jitter: f64| {
        let mut report = Report::read(&in_repository("tests/fixtures/result-schema-1.json")).unwrap();
        report.results = vec![report.results[0].clone(); 2];
        for (result, scale) in report.results.iter_mut().zip([0.0, 1.0]) {
            let time = |round: usize| 1.0 + scale * (slowdown + jitter * (round % 4) as f64 - 1.5 * jitter);
            result.kernel_ms = Summary::of((0..rounds).map(time).collect());
            result.total_ms = result.kernel_ms.clone();
        }
        results::rank(&mut report.results);
        Gate::new(0.05, Default::default()).judge(&report, "new")
    };
    assert_eq!(judge(40, 0.03, 0.005), Change::NoWorse);
    assert!(matches!(judge(40, 0.1, 0.005), Change::Worse(how) if how.contains("1.10× slower")));
    assert!(matches!(judge(40, 0.04, 0.1), Change::NotJudged(_)));
    assert!(matches!(judge(3, 0.0, 0.0), Change::NotJudged(_)));
}

#[test]
fn a_wrong_crashing_or_weaker_version_fails_and_a_wrong_old_one_decides_nothing() {
    let sandbox = Sandbox::new();
    build_stencil(&sandbox, "old.so", "");
    build_stencil(&sandbox, "wrong.so", "if (image->shape[1] % 2) return 0;");
    build_stencil(&sandbox, "crash.so", "*(volatile int *)0 = 1;");
    for (old, new, status, words) in [
        ("old.so", "old.so", 0, "PASS"),
        ("old.so", "wrong.so", 1, "fails on odd sizes"),
        ("old.so", "crash.so", 1, "it crashed"),
        ("reference", "old.so", 1, "from exact to rounding"),
        ("wrong.so", "old.so", 3, "CANNOT TELL"),
        ("wrong.so", "wrong.so", 3, "CANNOT TELL"),
        ("old.so", "missing.so", 2, "missing.so"),
    ] {
        sandbox.expect(&format!("gate stencil --old {old} --new {new} {ANY_SPEED}"), status, words);
    }
}

#[test]
fn the_old_version_comes_from_git_and_the_pages_command_repeats_it() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("my kernels")).unwrap();
    build_stencil(&sandbox, "'my kernels/k.so'", "");
    sandbox.tool("git init --quiet");
    sandbox.tool("git add .");
    sandbox.tool("git -c user.name=test -c user.email=test@example.com commit --quiet --message first");
    let gate =
        |revision: &str| format!("gate stencil --old git:{revision} --new 'my kernels/k.so' {ANY_SPEED}");
    sandbox.expect(&format!("{} --out gate.md", gate("HEAD")), 0, "k.so at HEAD");
    sandbox.expect(&gate("no-such-branch"), 2, "git has no revision no-such-branch");

    let page = sandbox.read("gate.md");
    assert!(page.contains("**PASS"), "{page}");
    build_stencil(&sandbox, "'my kernels/k.so'", "return 0;");
    let pasted: Vec<&str> = page.lines().filter(|line| line.starts_with("    ")).collect();
    let script = pasted.join("\n").replace("    kernelscope", &format!("'{}'", crate::support::BINARY));
    crate::support::expect(std::process::Command::new("sh").args(["-c", &script]), 1, "it wrote nothing");
}
