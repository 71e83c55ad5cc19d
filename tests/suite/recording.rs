//! The real window records a tour by itself, under Xvfb.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::{BINARY, Sandbox, expect, has_gpu, is_there};

/// Two steps, since a file with one is a set-up, on which the whole built-in tour would run.
const TOUR: &str = "format = 1\n[[step]]\n\
    race = { experiment = 'stencil', variants = ['cpu-bound', 'cpu-simd'], size = '160x96' }\n[[step]]\n\
    race = { experiment = 'mask', variants = ['cpu-branchy', 'cpu-simd'], size = '160x96' }\n";

fn with_a_tour(text: &str) -> Option<Sandbox> {
    let lack = Command::new("xvfb-run").arg("--help").output().err().map(|why| format!("xvfb-run: {why}"));
    let sandbox = (has_gpu() && is_there(lack)).then(Sandbox::new)?;
    sandbox.write("talk.toml", text);
    Some(sandbox)
}

/// The deadline only ends a hang. A server that resets signals `xvfb-run`, which may then lose the exit status.
fn record(sandbox: &Sandbox, name: &str) -> Command {
    let mut command = Command::new("xvfb-run");
    command
        .args(["--auto-servernum", "--server-args=-noreset -screen 0 960x560x24", "timeout", "200", BINARY])
        .args(["talk.toml", "--tour", "--advance", "2", "--record", name])
        .current_dir(sandbox.path(""))
        .env("XDG_CONFIG_HOME", sandbox.path("config"))
        .env_remove("WAYLAND_DISPLAY");
    command
}

#[test]
fn each_kind_of_clip_holds_a_window_that_changes() {
    let Some(sandbox) = with_a_tour(TOUR) else { return };
    for extension in ["mp4", "mov", "mkv", "webm", "gif"] {
        let name = format!("-my talk %d.{extension}");
        expect(&mut record(&sandbox, &format!("./{name}")), 0, "");
        sandbox.tool(&format!("ffmpeg -y -i 'file:{name}' -s 32x18 -f rawvideo -pix_fmt gray frames"));
        let frames = std::fs::read(sandbox.path("frames")).unwrap();
        let frames: Vec<_> = frames.chunks(32 * 18).collect();
        let differs = |frame: &&[u8]| frame.iter().zip(frames[0]).any(|(now, then)| now.abs_diff(*then) > 16);
        assert!(frames.iter().any(differs), "{} frames of {name} are alike", frames.len());
    }
}

#[test]
fn a_fault_closes_the_window_and_is_told() {
    let Some(sandbox) = with_a_tour(TOUR) else { return };
    let script = "#!/bin/sh\ncase $* in *-version) exit 0 ;; esac\necho 'No space left' >&2\nexit 1\n";
    std::fs::set_permissions(sandbox.write("ffmpeg", script), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", sandbox.path("").display(), std::env::var("PATH").unwrap());
    expect(record(&sandbox, "talk.mp4").env("PATH", path), 2, "No space left");

    sandbox.write("talk.toml", "format = 1\n[[step]]\ntitel = 'A'\n");
    expect(&mut record(&sandbox, "talk.mp4"), 2, "titel");
    assert!(!sandbox.path("talk.mp4").exists());
}
