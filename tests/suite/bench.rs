//! `bench`, `compare` and `report`. Nothing here depends on how fast anything is.

use kernelscope::Fidelity;
use kernelscope::measure::{Stop, Summary};
use kernelscope::report::Format;
use kernelscope::service::Report;
use kernelscope::view::preview::{CloseUp, Comparison};

use crate::support::{Sandbox, has_gpu, in_repository};

fn fixture() -> Report {
    Report::read(&in_repository("tests/fixtures/result-schema-1.json")).unwrap()
}

#[test]
fn results_come_in_the_order_asked_with_the_public_fields() {
    let sandbox = Sandbox::new();
    sandbox.expect("bench stencil --variants cpu-simd,cpu-assumed-stride,cpu-simd --set row_padding=1 --size 64x48 --seconds 0.2 --json r.json", 0, "flawed");
    let report = sandbox.json("r.json");
    let results = report["results"].as_array().unwrap();
    assert_eq!(
        results.iter().map(|result| result["variant"].as_str().unwrap()).collect::<Vec<_>>(),
        ["cpu-simd", "cpu-assumed-stride", "cpu-simd"]
    );
    assert_eq!((report["schema"].as_u64(), results[0]["width"].as_u64()), (Some(1), Some(64)));
    assert!(results[0]["versus_baseline"].is_null() && results[0]["versus_baseline_total"].is_null());
    assert_eq!(
        (&results[0]["accuracy"]["passed"], &results[1]["accuracy"]["passed"]),
        (&true.into(), &false.into())
    );
    let [low, speedup, high] =
        ["low", "speedup", "high"].map(|field| results[2]["versus_baseline"][field].as_f64().unwrap());
    assert!(0.0 < low && low <= speedup && speedup <= high);
    assert_eq!(
        results[0]["kernel_ms"]["samples"].as_array().unwrap().len() as u64,
        report["races"][0]["rounds"].as_u64().unwrap()
    );
}

#[test]
fn a_result_names_the_arrays_that_it_ran_on() {
    let sandbox = Sandbox::new();
    sandbox.expect("run motion --variant cpu-simd --size 32x32 --out a", 0, "");
    let source = |inputs: &str| {
        sandbox.expect(
            &format!("bench motion --variants cpu-simd --seconds 0.05 --json r.json {inputs}"),
            0,
            "",
        );
        sandbox.json("r.json")["races"][0]["source"].clone()
    };
    assert_eq!(source("--size 32x32"), "scene:subject");
    assert_eq!(source("--input current=a/previous.npy"), "scene:subject, current=a/previous.npy");
    assert_eq!(
        source("--input current=a/current.npy --input previous=a/previous.npy"),
        "current=a/current.npy, previous=a/previous.npy"
    );
}

#[test]
fn a_gpu_result_has_its_transfers_and_its_labels() {
    if has_gpu() {
        let sandbox = Sandbox::new();
        sandbox.expect("bench match --variants gpu-atomic,gpu-atomic@unchecked --set angle_tolerance=128 --set magnitude_tolerance=65535 --size 128x128 --seconds 0.1 --cache both --json r.json", 0, "cold caches");
        let report = Report::read(&sandbox.path("r.json")).unwrap();
        assert_eq!(
            report.results.iter().map(|result| result.detail.shader_checks.unwrap()).collect::<Vec<_>>(),
            [true, false, true, false]
        );
        for result in &report.results {
            assert!(result.accuracy.passed && result.detail.list.unwrap().used_bytes > 4 * 120 * 12);
            assert!(
                result.detail.upload_ms.as_ref().unwrap().median > 0.0
                    && result.detail.share_of_copy.is_some()
            );
            assert_eq!(result.detail.software_adapter, report.machine.adapter.as_ref().unwrap().software);
        }
    }
}

#[test]
fn a_sweep_races_every_combination_and_its_command_repeats_it() {
    let sandbox = Sandbox::new();
    sandbox.expect("bench --variants cpu-threads --sweep radius=1..2 --sweep threads=1,3 --frames 1..2 --size 32x32 --seconds 0.02 --json a.json", 0, "");
    let settings = |name: &str| {
        let report = Report::read(&sandbox.path(name)).unwrap();
        (
            report
                .races
                .iter()
                .map(|race| (race.params.count("radius"), race.threads, race.frames))
                .collect::<Vec<_>>(),
            report.races[0].command.clone(),
        )
    };
    let (races, command) = settings("a.json");
    assert_eq!(races, [(1, 1, [1, 2]), (2, 1, [1, 2]), (1, 3, [1, 2]), (2, 3, [1, 2])]);
    sandbox.expect(&format!("{} --json b.json", command.strip_prefix("kernelscope").unwrap()), 0, "");
    assert_eq!(settings("b.json").0, races);
}

#[test]
fn compare_judges_times_against_the_controls() {
    let sandbox = Sandbox::new();
    sandbox.write("old.json", fixture().to_json().unwrap());
    let scale = |summary: &mut Summary, by: f64| {
        *summary = Summary::of(summary.samples.iter().map(|sample| sample * by).collect())
    };
    let compare = |status, words, change: &dyn Fn(&mut Report)| {
        let mut new = fixture();
        change(&mut new);
        sandbox.write("new.json", new.to_json().unwrap());
        sandbox.expect("compare old.json new.json", status, words);
    };
    compare(0, "0 of", &|_| ());
    compare(1, "it is slower", &|new| scale(&mut new.results[0].kernel_ms, 3.0));
    compare(0, "0 of", &|new| {
        new.results.iter_mut().for_each(|result| scale(&mut result.kernel_ms, 3.0));
        new.races
            .iter_mut()
            .flat_map(|race| race.controls.values_mut())
            .for_each(|control| scale(control, 3.0));
    });
    compare(0, "0 of", &|new| {
        let Summary { samples, min, .. } = new.results[0].kernel_ms.clone();
        new.results[0].kernel_ms =
            Summary::of(samples.iter().map(|&time| if time > min { 2.0 * time } else { time }).collect());
    });
    compare(1, "largest error grew", &|new| new.results[0].accuracy.max_error += 1.0);
    compare(1, "fails its check", &|new| new.results[0].accuracy.passed = false);
    compare(1, "RMSE grew", &|new| new.results[0].accuracy.rmse = 3.2 * new.results[0].accuracy.rmse + 1e-9);
    compare(1, "to flawed", &|new| new.results[0].detail.fidelity = Fidelity::Flawed);
    compare(0, "machines differ", &|new| new.machine.cpu = "another".into());
    compare(0, "settings of", &|new| new.races[0].source = "another".into());
    compare(2, "not above zero", &|new| new.results[0].kernel_ms.median = -1.0);
    compare(2, "update kernelscope", &|new| new.schema = 2);
    compare(2, "no result in common", &|new| new.results.clear());
}

#[test]
fn compare_is_not_misled_by_a_lucky_round_or_by_a_core_that_the_kernel_does_not_use() {
    let sandbox = Sandbox::new();
    let write = |name, kernel: &[f64], on_all_threads: f64, used_one_thread| {
        let mut report = fixture();
        report.results.truncate(1);
        let result = &mut report.results[0];
        result.kernel_ms = Summary::of(kernel.into());
        result.detail.threads = 2;
        result.detail.used_one_thread = used_one_thread;
        let gauges = [("arithmetic", 1.0), ("arithmetic-threads", on_all_threads)];
        report.races[0].controls =
            gauges.map(|(name, time)| (name.into(), Summary::of(vec![time; 9]))).into();
        sandbox.write(name, report.to_json().unwrap());
    };
    write("old.json", &[1.0; 20], 1.0, true);
    let lucky = |time: f64| [&[0.8 * time][..], &[time; 19]].concat();
    for (kernel, on_all_threads, used_one_thread, status) in
        [(lucky(1.3), 1.0, true, 1), (vec![2.0; 20], 2.0, true, 1), (vec![2.0; 20], 2.0, false, 0)]
    {
        write("new.json", &kernel, on_all_threads, used_one_thread);
        sandbox.expect("compare old.json new.json", status, "regressed");
    }
    write("new.json", &lucky(1.0), 1.0, true);
    sandbox.expect("compare new.json old.json", 0, "0 of 1 regressed");
}

#[test]
fn compare_says_ok_only_of_what_it_judged_and_strict_wants_it_all() {
    let sandbox = Sandbox::new();
    let mut old = fixture();
    old.results.truncate(2);
    old.results[0].variant = "./k.so".into();
    sandbox.write("old.json", old.to_json().unwrap());
    let compare = |strict_status, words, change: &dyn Fn(&mut Report)| {
        let mut new = old.clone();
        change(&mut new);
        sandbox.write("new.json", new.to_json().unwrap());
        sandbox.expect("compare old.json new.json --strict", strict_status, words);
        sandbox.expect("compare old.json new.json", 0, words).matches(" ok\n").count()
    };
    assert_eq!(compare(0, "0 of 2 regressed.", &|new| new.results[0].variant = "k.so".into()), 2);
    assert_eq!(
        compare(3, "under 5 rounds", &|new| new.results[0].kernel_ms =
            Summary::of(vec![new.results[0].kernel_ms.min; 3])),
        1
    );
    assert_eq!(compare(3, "only in the old run", &|new| _ = new.results.pop()), 1);
    assert_eq!(compare(3, "was cancelled", &|new| new.races[0].stop = Some(Stop::Cancelled)), 2);
    assert_eq!(compare(3, "the settings differ", &|new| new.races[0].source = "another".into()), 0);

    let mut crawling = old.clone();
    crawling.results[0].kernel_ms = Summary::of(vec![1e4; 3]);
    sandbox.write("new.json", crawling.to_json().unwrap());
    sandbox.expect("compare old.json new.json", 1, "REGRESSED: it is slower");
}

#[test]
fn two_results_of_one_machine_are_reported_as_before_and_after() {
    let page = Format::Markdown.render(&[fixture(), fixture()]).unwrap();
    assert!(page.contains("## Before and after") && page.contains("## After") && !page.contains("Machine 1"));
}

#[test]
fn users_names_stay_text_in_every_format() {
    let mut report = fixture();
    let name = "=cmd|<script>alert(1)</script>\"[x](y)";
    report.results[0].variant = name.into();
    report.results[0].detail.label = name.into();
    report.machine.cpu = name.into();
    report.races[0].command = format!("a\n{name}");
    report.races[0].answer.sentence = name.into();
    report.results[0].detail.previews = vec![name.into(); 2];
    let close_up = Some(CloseUp { at: [0; 2], part: [0; 4], pictures: [name.into(), name.into()] });
    report.results[0].detail.comparison = Some(Comparison { reference: name.into(), close_up });
    let [html, markdown, csv] = [Format::Html, Format::Markdown, Format::Csv]
        .map(|format| format.render(&[report.clone(), fixture()]).unwrap());
    assert!(
        html.contains("&lt;script&gt;")
            && !html.contains("<script")
            && html.contains("class=\"bar ")
            && html.contains("Kernel time by machine")
    );
    assert!(
        markdown
            .lines()
            .filter(|line| !line.starts_with("    "))
            .all(|line| !line.contains("<script") && !line.contains("[x]("))
    );
    let rows: Vec<_> = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[0][2]), (2 * report.results.len(), &format!("'{name}")[..]));
}
