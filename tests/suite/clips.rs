//! Clips and data sets: every frame is judged, and a result says which.

use std::ops::ControlFlow;

use kernelscope::data::npy;
use kernelscope::service::{self, Action, Change, Event, Reply, Request, Source};

use crate::support::{BYTES, Sandbox, has_python, is_there, registry};

const BENCH: &str = "bench . --allow-native --seconds 0.3 --json r.json";

/// A job that inverts `photos`, of which only `b_wide.png` is wider than `narrow` can take.
fn photos() -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    sandbox.write_job(BYTES, "image", "255 - image", "good = 'good.py'\nnarrow = 'narrow.py'");
    sandbox.write("good.py", "def run(image): return 255 - image");
    sandbox
        .write("narrow.py", "def run(image):\n    out = 255 - image\n    out[:, 1024:] = 0\n    return out");
    for (name, size) in [("a", [60, 40]), ("b_wide", [1100, 8]), ("c", [60, 40]), ("d", [20, 10])] {
        sandbox.write_png(&format!("photos/{name}.png"), size, |x, y| (x * 3 + y) as u8 / 2);
    }
    has_python("numpy").then_some(sandbox)
}

/// A job whose variant `off` is wrong by as much as the frame's first sample says.
fn clip_with_errors(frames: usize, error: impl Fn(usize) -> u8) -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    let variants = "same = 'same.py'\noff = { file = 'off.py', accept = { max_error = 255 } }";
    sandbox.write_job(["'y-u8'", "'u8'"], "image", "image // 2", variants);
    sandbox.write("same.py", "def run(image): return image // 2");
    sandbox.write("off.py", "def run(image): return image // 2 + min(int(image[0, 0]), 20)");
    // The first rows and columns are alike, so that a frame's twin has the same error.
    sandbox.write_y4m("clip.y4m", frames, |frame, _, at| if at % 32 < 4 { error(frame) } else { at as u8 });
    has_python("numpy").then_some(sandbox)
}

fn has_ffmpeg() -> bool {
    is_there(std::process::Command::new("ffmpeg").arg("-version").output().err().map(|why| why.to_string()))
}

#[test]
fn a_failure_names_its_file_and_a_damaged_file_ends_nothing() {
    let Some(sandbox) = photos() else { return };
    let whole = std::fs::read(sandbox.path("photos/a.png")).unwrap();
    sandbox.write("photos/0_cut.png", &whole[..60]);
    sandbox.write("photos/empty.png", "");
    let said =
        sandbox.expect("check . --allow-native --source photos", 1, "FAILED: on b_wide.png, at (1024, 0)");
    assert!(said.contains("0_cut.png") && said.contains("4 of 6 frames"), "{said}");
    sandbox.expect("check . --allow-native --source photos --variants good", 0, "Left out: cannot read");
    sandbox.expect(
        "gate . --allow-native --source photos --old good --new narrow --seconds 0.2",
        1,
        "on b_wide.png",
    );
}

#[test]
fn frames_of_several_sizes_keep_their_own_and_the_rate_is_pixels_over_time() {
    let Some(sandbox) = photos() else { return };
    sandbox.expect(
        "bench . --allow-native --seconds 2 --json r.json --source photos --variants good",
        0,
        "at 20×10 to 1100×8",
    );
    let result = &sandbox.report("r.json").results[0];
    let frames = &result.detail.frames;
    let sizes: Vec<_> = frames.iter().map(|frame| (frame.label.to_string(), frame.width)).collect();
    assert_eq!(
        sizes,
        [("a.png", 60), ("b_wide.png", 1100), ("c.png", 60), ("d.png", 20)]
            .map(|(name, width)| (name.into(), width))
    );
    let mean_pixels = (2.0 * 2400.0 + 8800.0 + 200.0) / 4.0;
    assert!((result.detail.pixels_per_second * result.kernel_ms.median / 1e3 - mean_pixels).abs() < 1.0);
    assert!(frames[1].kernel_ms.is_some() && frames[3].kernel_ms.is_some(), "the extremes are timed");

    sandbox.expect("report r.json --out r.csv", 0, "");
    let mut sheet = csv::Reader::from_path(sandbox.path("r.csv")).unwrap();
    let rows: Vec<std::collections::HashMap<String, String>> =
        sheet.deserialize().map(Result::unwrap).collect();
    assert_eq!(["scope", "frames"].map(|column| &rows[0][column]), ["race", "4"]);
    assert_eq!(
        ["scope", "name", "width", "passed"].map(|column| &rows[2][column]),
        ["frame", "b_wide.png", "1100", "true"]
    );
}

#[test]
fn a_budget_holds_on_every_frame_or_on_the_mean() {
    let Some(sandbox) = clip_with_errors(10, |frame| if frame == 7 { 10 } else { 1 }) else { return };
    let race = format!("{BENCH} --source clip.y4m --variants off --accept");
    sandbox.expect(&format!("{race} psnr=40"), 0, "its PSNR of 28.1 dB on frame 7 is under the budget");
    sandbox.expect(&format!("{race} mean_psnr=46.2"), 0, "its mean PSNR of 46.1 dB is under the budget");
    sandbox.expect(&format!("{race} flicker=8"), 0, "its flicker of 9.00 on frame 7 is over the budget");
    sandbox.expect(&format!("{race} mean_psnr=46,flicker=9"), 0, "Ship off");
    let accuracy = &sandbox.json("r.json")["results"][0]["accuracy"];
    assert_eq!(
        (&accuracy["worst_frames"]["psnr"]["frame"], &accuracy["mean_max_error"]),
        (&7.into(), &1.9.into())
    );
    sandbox.expect("report r.json --out r.html", 0, "");
    let page = sandbox.read("r.html");
    assert!(page.contains("PSNR by frame") && page.contains("on its worst frame, frame 7"));
    assert!(page.contains("class=\"wipe\"") && page.contains("Round the worst pixel"));

    let check = "check . --allow-native --source clip.y4m --variants off";
    sandbox.expect(&format!("{check} --accept psnr=40"), 1, "on frame 7");
    sandbox.expect(&format!("{check} --accept psnr=40 --frames 0..6"), 0, "7 of 10 frames, from 0 to 6");
    sandbox.expect(&format!("{check} --accept flicker=8 --frame 8"), 1, "its flicker of 9.00");
    sandbox.replace("experiment.toml", "max_error = 255", "mean_max_error = 1.5");
    sandbox.expect(check, 1, "its mean largest error of 1.90 is over its limit of 1.50");
}

#[test]
fn a_gate_sees_a_loss_on_a_frame_that_is_not_the_worst() {
    let Some(sandbox) = clip_with_errors(6, |frame| [9, 1, 1, 2, 1, 1][frame]) else { return };
    sandbox.write(
        "worse.py",
        "def run(image): return image // 2 + {2: 3}.get(int(image[0, 0]), min(int(image[0, 0]), 20))",
    );
    sandbox.replace(
        "experiment.toml",
        "same = 'same.py'",
        "worse = { file = 'worse.py', accept = { max_error = 255 } }",
    );
    let gate = "gate . --allow-native --source clip.y4m --old off --new worse --seconds 0.2";
    sandbox.expect(
        gate,
        1,
        "on frame 3, the first of 2 that are worse, its largest error grew from 2.00 to 3.00",
    );
}

#[test]
fn a_long_clip_is_judged_on_a_spread_and_a_video_gives_the_very_frames() {
    let Some(sandbox) = clip_with_errors(450, |frame| (frame % 19) as u8).filter(|_| has_ffmpeg()) else {
        return;
    };
    sandbox.tool("ffmpeg -v error -i clip.y4m -c:v ffv1 clip.mkv");
    for clip in ["clip.y4m", "clip.mkv"] {
        sandbox.expect(
            &format!("{BENCH} --source {clip} --variants off"),
            0,
            "200 of 450 frames, spread evenly from 0 to 449",
        );
        let frames = &sandbox.report("r.json").results[0].detail.frames;
        assert!(
            frames.len() == 200
                && frames.iter().all(|frame| frame.max_error == (frame.label.frame % 19) as f64),
            "{clip}"
        );
        let check = format!("check . --allow-native --source {clip} --variants off --frames");
        sandbox.expect(&format!("{check} all"), 0, "all 450 frames");
        sandbox.expect(&format!("{check} 440..450"), 2, "has no frame 450");
    }
    sandbox.expect("check stencil --frames all", 2, "has no end");
}

#[test]
fn planes_are_the_files_own_samples() {
    let sandbox = Sandbox::new();
    sandbox.write_job(
        ["'y-u8'\ninputs.uv = 'uv-u8'\ninputs.before = 'previous-v-u8'", "'u8'"],
        "image, uv, before",
        "image",
        "",
    );
    // These pass the limits of legal video, and would not survive a trip through RGB.
    let sample = |frame: usize, plane: usize, at: usize| (at * 7 + plane * 90 + frame * 31) as u8;
    sandbox.write_y4m("clip.y4m", 3, sample);
    if !has_python("numpy") || !has_ffmpeg() {
        return;
    }
    sandbox.tool("ffmpeg -v error -i clip.y4m -c:v ffv1 clip.mkv");
    sandbox.tool("ffmpeg -v error -i clip.y4m -f rawvideo -pix_fmt nv12 clip.yuv");
    let array = |name: &str| npy::read(&sandbox.path(format!("out/{name}.npy"))).unwrap();
    for source in ["clip.y4m", "clip.mkv", "clip.yuv@32x16/nv12"] {
        sandbox.expect(
            &format!("run . --allow-native --variant ref --source {source} --frame 2 --out out"),
            0,
            "",
        );
        assert_eq!(array("image").bytes(), Vec::from_iter((0..512).map(|at| sample(2, 0, at))), "{source}");
        assert_eq!(
            array("uv").bytes(),
            Vec::from_iter((0..256).map(|at| sample(2, 1 + at % 2, at / 2))),
            "{source}"
        );
        assert_eq!(array("before").bytes(), Vec::from_iter((0..128).map(|at| sample(1, 2, at))), "{source}");
    }
    sandbox.tool("ffmpeg -v error -i clip.y4m -f rawvideo -pix_fmt p010le deep.yuv");
    sandbox.replace("experiment.toml", "'uv-u8'", "'uv-u16'");
    sandbox.expect("run . --allow-native --variant ref --source deep.yuv@32x16/p010le --out out", 0, "");
    // P010 keeps its ten bits at the top of each word, and the chroma follows 512 words of luma.
    let deep = std::fs::read(sandbox.path("deep.yuv")).unwrap();
    assert_eq!(array("uv").number(0), f64::from(u16::from_le_bytes([deep[1024], deep[1025]]) >> 6));
    sandbox.expect(
        "run . --allow-native --variant ref --size 9x7 --out out",
        0,
        "planes that were made from RGB",
    );
    assert_eq!(array("uv").shape(), [4, 5, 2]);
}

#[test]
fn ground_truth_is_paired_by_name_or_in_order_and_a_misfit_is_named() {
    let sandbox = Sandbox::new();
    let job = "format = 1\nreference = 'input:truth'\ninputs = { low = 'luma-u8', truth = 'luma-u8' }\n\
        outputs.big = { type = 'u8', shape = ['2 * height', '2 * width'], margin = 2 }\nvariants.near = 'near.py'";
    sandbox.write("experiment.toml", job);
    sandbox.write("near.py", "def run(picture): return picture.repeat(2, 0).repeat(2, 1)");
    for (name, other, level) in [("b", "1", 10), ("b2", "2", 20)] {
        sandbox.write_png(&format!("low/{name}.png"), [8, 6], |_, _| level);
        let truth = |x, _| if x < 2 { 255 } else { level + level / 10 };
        sandbox.write_png(&format!("high/{name}.bmp"), [16, 12], truth);
        sandbox.write_png(&format!("numbered/{other}.png"), [16, 12], truth);
        // These sort the other way round.
        sandbox.write_png(&format!("suffixed/{name}x2.png"), [16, 12], truth);
    }
    if !has_python("numpy") {
        return;
    }
    for folder in ["high", "numbered", "suffixed"] {
        sandbox.expect(
            &format!("{BENCH} --source low --input truth={folder}"),
            0,
            "leaving out a margin of 2",
        );
        let frames = &sandbox.report("r.json").results[0].detail.frames;
        assert_eq!(Vec::from_iter(frames.iter().map(|frame| frame.rmse)), [1.0, 2.0], "{folder}");
    }
    let check = "check . --allow-native --source low";
    sandbox.expect("check . --allow-native", 0, "ok");
    sandbox.expect(check, 2, "give it with --input truth=");
    sandbox.expect(&format!("{check} --input truth=numbered"), 0, "paired in order: b.png with 1.png");
    sandbox.write_png("numbered/3.png", [16, 12], |_, _| 0);
    sandbox.expect(&format!("{check} --input truth=numbered"), 2, "low has too few frames");
    sandbox.write_png("high/b.bmp", [17, 12], |_, _| 0);
    sandbox.expect(&format!("{check} --input truth=high"), 2, "b.bmp: input `truth` is u8 [12, 17]");
    std::fs::rename(sandbox.path("high/b.bmp"), sandbox.path("high/c.bmp")).unwrap();
    sandbox.expect(&format!("{check} --input truth=high"), 2, "b.png has no partner in high");
}

#[test]
fn a_cancelled_scan_keeps_its_frames_and_decides_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write_y4m("clip.y4m", 40, |frame, _, at| (frame + at) as u8);
    for action in [Action::Bench, Action::Gate] {
        let mut request = Request { action, ..Request::default() };
        request.setup.experiment = "stencil".into();
        request.setup.variants = vec!["cpu-indexed".into(), "cpu-bound".into()];
        request.setup.source = Source::Path(sandbox.path("clip.y4m"));
        let mut is_cancelled = false;
        let events = &mut |event| {
            is_cancelled |= matches!(event, Event::Progress { doing, .. } if doing.ends_with("frame 11"));
            if is_cancelled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let report = match service::run(&registry(), &request, events).unwrap() {
            Reply::Gate(ruling) if matches!(ruling.change, Change::NotJudged(_)) => ruling.report,
            Reply::Bench(report) => report,
            other => panic!("{other:?}"),
        };
        let answer = &report.races[0].answer;
        assert!(
            answer.resident.is_none() && answer.sentence.contains("only on 12 of 40 frames"),
            "{answer:?}"
        );
        assert!(
            report
                .results
                .iter()
                .all(|result| result.detail.frames.len() == 12 && result.kernel_ms.median > 0.0)
        );
    }
}
