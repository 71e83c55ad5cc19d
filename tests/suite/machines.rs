//! Races on other machines. Each is a process of its own here, with its own cache, behind `exec:`.

use kernelscope::report::Format;
use kernelscope::service::{Report, Setup};
use kernelscope::ui::Launch;

use crate::driver::Window;
use crate::support::{BINARY, Sandbox, expect, has_python, in_repository};

/// The command of a machine that has the program. It starts in the root, so it sees none of the job by accident.
fn machine(sandbox: &Sandbox, name: &str) -> String {
    let cache = sandbox.path(format!("{name}-cache"));
    script(sandbox, name, &format!("cd /; shift; XDG_CACHE_HOME={cache:?} exec {BINARY:?} \"$@\""))
}

fn script(sandbox: &Sandbox, name: &str, text: &str) -> String {
    format!("exec:sh {}", sandbox.write(&format!("{name}.sh"), text).display())
}

/// The contents of the files that have reached a machine.
fn received(sandbox: &Sandbox, name: &str) -> Vec<String> {
    let store = sandbox.path(format!("{name}-cache/kernelscope/files")).read_dir().unwrap();
    store
        .map(|entry| String::from_utf8_lossy(&std::fs::read(entry.unwrap().path()).unwrap()).into())
        .collect()
}

/// A job in a repository, with a header on an include path, a module and a table.
fn project() -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    sandbox.write("include/white.h", "#define WHITE 255");
    sandbox.write("src/invert.c", "#include <white.h>\nvoid invert(const unsigned char *a, unsigned char *b, int n) { while (n--) b[n] = WHITE - a[n]; }");
    sandbox.write(
        "job/helper.py",
        "import pathlib  # See 'notes.txt'.\nOTHER = '../include/notes.txt'\ndef white(): return int(pathlib.Path(__file__).with_suffix('.txt').read_text())",
    );
    std::os::unix::fs::symlink(
        "white.txt",
        sandbox.write("job/white.txt", "255").with_file_name("helper.txt"),
    )
    .unwrap();
    sandbox.write("job/plain.py", "import helper\ndef setup():\n    global WHITE\n    WHITE = helper.white()\ndef run(image): return WHITE - image");
    sandbox.write("job/experiment.toml", "format = 1\nreference = 'plain'\ninputs.image = 'luma-u8'\noutputs.out = 'u8'
        [variants]\nplain = 'plain.py'\nc = { file = '../src/invert.c', include = ['../include'], call = 'invert(image, out, width * height)' }");
    for folder in ["job", "photos", "include"] {
        sandbox.write(&format!("{folder}/notes.txt"), "private");
    }
    for level in [1, 2] {
        sandbox.write_png(&format!("photos/{level}.png"), [40, 24], |x, y| (level * x + y) as u8);
    }
    sandbox.commit(".");
    has_python("numpy").then_some(sandbox)
}

#[test]
fn a_job_travels_once_with_just_its_files_and_gets_a_row_for_each_machine() {
    let Some(sandbox) = project() else { return };
    let far = machine(&sandbox, "far");
    let race = format!(
        "bench job --allow-native --source photos --seconds 0.1 --on '{far}' --on local --json r.json -v"
    );
    let printed = sandbox.expect(&race, 0, "sending 8 of 9 files");
    assert!(
        printed.contains("Kernel time by machine") && printed.contains("the same to the bit wherever"),
        "{printed}"
    );
    assert!(received(&sandbox, "far").iter().all(|text| text != "private"));
    let report = sandbox.report("r.json");
    let rows: Vec<_> = report
        .results
        .iter()
        .map(|row| (&row.detail.machine[..], &row.variant[..], row.detail.frames.len()))
        .collect();
    assert_eq!(rows, [(&far[..], "plain", 2), (&far, "c", 2), ("local", "plain", 2), ("local", "c", 2)]);
    assert_eq!(report.results[1].detail.hash, report.results[3].detail.hash);
    assert!(report.races.iter().all(|race| race.command.ends_with("--on=local")));
    sandbox.expect("report r.json --out r.md", 0, "");
    assert!(sandbox.read("r.md").contains("| variant | exec:sh "));
    sandbox.expect("compare r.json r.json", 0, "== local");

    sandbox.write("include/white.h", "#define WHITE 254");
    let check = format!("check job --allow-native --variants c --size 32x16 --on '{far}' -v");
    sandbox.expect(&check, 1, "sending 1 of");
    sandbox.expect(&format!("check job --on '{far}'"), 2, "--allow-native");
    sandbox.write("src/invert.c", "mistake");
    let printed = sandbox.expect(&race, 1, "does not compile");
    assert_eq!(sandbox.report("r.json").results.len(), 2, "{printed}");
    let mistake = format!("{}/job/../src/invert.c:1", sandbox.path("").canonicalize().unwrap().display());
    sandbox.expect(&check, 2, &format!("\n{mistake}"));
}

#[test]
fn a_gate_has_the_old_revision_there_and_fails_if_any_machine_does() {
    let Some(sandbox) = project() else { return };
    let far = machine(&sandbox, "far");
    let gate = format!(
        "gate job --allow-native --old git:HEAD --new c --size 32x16 --seconds 0.2 --slower 900 --on '{far}'"
    );
    sandbox.expect(&gate, 0, "c is unchanged");
    sandbox.expect(&format!("{gate} --on exec:false"), 2, "error: exec:false: it ended at once");
    sandbox.write("include/white.h", "#ifndef WHITE\n#define WHITE 255\n#endif");
    let odd = far.replace("exec:", "exec:env \"CC=cc -DWHITE=254\" ");
    let printed = sandbox.expect(&format!("{gate} --on '{odd}'"), 1, &format!("On {odd}: FAIL"));
    assert!(
        printed.contains(&format!("On {far}: PASS")) && printed.contains("The outputs of c differ"),
        "{printed}"
    );
}

#[test]
fn each_fault_costs_only_its_own_column() {
    let sandbox = Sandbox::new();
    let hello = |version: &str| format!(r#"echo '{{"event":"hello","version":"{version}","link":1}}'"#);
    let own = hello(env!("CARGO_PKG_VERSION"));
    let answering = |line: &str| format!("{own}; read order; echo '{line}'; exec sleep 600");
    let faults = [
        ("exec:no-such-launcher".into(), "cannot run `no-such-launcher`"),
        (script(&sandbox, "lacks", "PATH=/nowhere; \"$@\""), "install kernelscope there"),
        (script(&sandbox, "refuses", "echo 'No route to host' >&2; exit 255"), "No route to host"),
        (script(&sandbox, "older", &format!("{}; cat >/dev/null", hello("0.0.9"))), "kernelscope 0.0.9"),
        (script(&sandbox, "hangs", "sleep 600"), "did not answer in 8 s"),
        (script(&sandbox, "freezes", &format!("{own}; sleep 600")), "fell silent"),
        (script(&sandbox, "drops", &format!("{own}; read order")), "connection was lost"),
        (script(&sandbox, "garbles", &answering("rubbish")), "garbled"),
        (
            script(&sandbox, "floods", &answering(r#"{"arrays":[{"name":"a","bytes":9000000000}]}"#)),
            "not asked for",
        ),
    ];
    let banner = script(
        &sandbox,
        "banner",
        &format!("printf 'Welcome {{}}\\n\\377 $ '; shift; exec {BINARY:?} \"$@\""),
    );
    let flags: String = faults.iter().map(|(place, _)| format!(" --on '{place}'")).collect();
    let race =
        "bench stencil --variants cpu-bound,cpu-simd --size 64x48 --seconds 0.1 --patience 8 --json r.json";
    sandbox.expect(&format!("{race} --on '{banner}'{flags}"), 2, "fell silent");
    let report = sandbox.report("r.json");
    assert_eq!((report.results.len(), &report.machines[0].error), (2, &None));
    for (machine, (_, words)) in report.machines[1..].iter().zip(&faults) {
        assert!(machine.error.as_ref().unwrap().contains(words), "{machine:?}");
    }
    sandbox.expect("bench stencil --on ssh:-oProxyCommand=x", 2, "is no host");
}

#[test]
fn the_far_end_cannot_ask_for_a_file_or_offer_a_command() {
    let sandbox = Sandbox::new();
    let secret = sandbox.write("secret.txt", "private");
    let mut report = fixture();
    report.races.iter_mut().for_each(|race| race.command = "rm -r everything".into());
    let done = |reply: serde_json::Value| serde_json::json!({"event": "done", "reply": reply}).to_string();
    // The second is its SHA-256.
    let wanted = [
        secret.display().to_string(),
        "715dc8493c36579a5b116995100f635e3572fdf8703e708ef1a08d943b36774e".into(),
    ];
    let answers = [done(wanted.into()), done("/there".into()), done(serde_json::json!({"bench": report}))];
    let hello = format!(r#"{{"event":"hello","version":"{}","link":1}}"#, env!("CARGO_PKG_VERSION"));
    sandbox.write("answers", format!("{hello}\n{}\n", answers.join("\n")));
    let far = script(&sandbox, "greedy", "cat answers; cat >heard");
    sandbox.command(&format!("bench stencil --on '{far}' --json r.json")).output().unwrap();
    assert!(sandbox.read("heard").contains("lay_out") && !sandbox.read("heard").contains("private"));
    assert!(!sandbox.report("r.json").results.is_empty() && !sandbox.read("r.json").contains("everything"));
}

fn fixture() -> Report {
    Report::read(&in_repository("tests/fixtures/result-schema-1.json")).unwrap()
}

#[test]
fn separate_results_say_where_the_winner_changes_and_what_is_least_bad() {
    let sandbox = Sandbox::new();
    let race =
        "bench stencil --variants cpu-indexed,cpu-bound,cpu-simd --size 64x48 --seconds 0.1 --json r.json";
    sandbox.expect(race, 0, "");
    let with = |cpu: &str, times: [f64; 3]| {
        let mut report = sandbox.report("r.json");
        (report.machine.cpu, report.races[0].answer.unsettled) = (cpu.into(), false);
        for (result, time) in report.results.iter_mut().zip(times) {
            (result.kernel_ms.median, result.kernel_ms.samples) =
                (time, (0..40).map(|n| time + 1e-4 * f64::from(n % 7)).collect());
            result.total_ms = result.kernel_ms.clone();
        }
        report
    };
    let mut reports = [with("one", [1.0, 1.5, 4.0]), with("two", [6.0, 2.4, 2.0])];
    reports[1].results[2].detail.output_hash = Some("other".into());
    let text = Format::Text.render(&reports).unwrap();
    let verdict = "The winner changes with the machine: cpu-indexed on Machine 1; cpu-simd on Machine 2. If one must serve all, cpu-bound is the least bad: at worst it takes 1.50× the best time, on Machine 1.";
    assert!(text.contains(verdict) && text.contains("6.00 ms, 3.00×"), "{text}");
    assert_eq!(text.matches("differ between machines").count(), 1);
    let alike =
        Format::Text.render(&[with("one", [1.0, 1.0001, 4.0]), with("two", [2.0001, 2.0, 9.0])]).unwrap();
    assert!(alike.contains("nothing is surely faster anywhere"), "{alike}");
}

#[test]
fn tune_and_explain_answer_for_each_machine() {
    let Some(sandbox) = project() else { return };
    let far = machine(&sandbox, "far");
    sandbox.write("tuned.py", "STEP = 1\ntune = {'STEP': [2, 3]}\ndef run(image): return 255 - image");
    let tune = format!(
        "tune job --allow-native --variant tuned.py --size 32x16 --seconds 0.2 --on '{far}' --json r.json"
    );
    sandbox.expect(&tune, 0, "STEP=3");
    assert_eq!(sandbox.report("r.json").results.len(), 3);
    let explain = format!("explain stencil --variant cpu-simd --size 64x48 --on '{far}' --json");
    let all: serde_json::Value =
        serde_json::from_str(&expect(&mut sandbox.command(&explain), 0, "")).unwrap();
    assert_eq!((&all[0]["machine"], &all[0]["explanation"]["variant"]), (&far.into(), &"cpu-simd".into()));
}

#[test]
fn the_window_races_there_follows_an_edit_and_is_exact_when_paused() {
    let sandbox = Sandbox::new();
    sandbox.expect("fork stencil --variant gpu-buffer --out mine.wgsl", 0, "");
    let variants = vec!["cpu-simd".into(), sandbox.path("mine.wgsl").display().to_string()];
    let setup =
        Setup { experiment: "stencil".into(), variants, size: "256x144".parse().ok(), ..Setup::default() };
    let far = machine(&sandbox, "far");
    let launch = Launch { setup: Some(setup), machines: vec![far.parse().unwrap()], ..Launch::default() };
    let Some(mut window) = Window::open(launch) else { return };
    let first = window.snapshot(|snapshot| snapshot.results.len() == 2).variants[1].declared.hash.clone();
    window.see(&format!("on {far}"));
    sandbox.write("mine.wgsl", sandbox.read("mine.wgsl") + "\n// Edited.\n");
    window.snapshot(|snapshot| snapshot.variants[1].declared.hash != first);
    assert!(received(&sandbox, "far").iter().any(|text| text.ends_with("// Edited.\n")));

    window.click("Benchmark");
    window.until("the benchmark", |harness| harness.state().current_benchmark().is_some());
    assert!(window.0.state().current_benchmark().unwrap().races[0].command.contains("--on=exec:"));
    window.snapshot(|snapshot| {
        let here = crate::support::run("stencil", "cpu-simd", snapshot.job.clone());
        snapshot.variants[0]
            .ran
            .as_ref()
            .unwrap()
            .outputs
            .array("sum")
            .unwrap()
            .is_same_as(here.array("sum").unwrap())
    });
    window.choose("Machine", "This machine");
    window.until("the race here", |harness| harness.state().current_snapshot().is_some());
    assert!(!window.says(&format!("on {far}")) && window.0.state().current_benchmark().is_none());
}
