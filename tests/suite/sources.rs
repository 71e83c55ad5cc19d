//! Scenes, folders, clips and broken files. `tests/independent` checks decoded values.

use image::GrayImage;
use kernelscope::data::{Params, Size};
use kernelscope::source::{Reader, Source};

use crate::support::{Sandbox, expect, run};

fn grey(sandbox: &Sandbox, name: impl AsRef<std::path::Path>, side: u32, level: u8) {
    GrayImage::from_pixel(side, side, [level].into())
        .save_with_format(sandbox.path(name), image::ImageFormat::Png)
        .unwrap();
}

#[test]
fn a_scene_is_the_same_however_its_frame_is_reached() {
    for (name, _) in kernelscope::scene::SCENES {
        let open =
            || Reader::open(&Source::Scene(name.into()), Some(Size { width: 50, height: 31 })).unwrap();
        let mut played = open();
        let jumped = open().frame(9).unwrap();
        let frames: Vec<_> = (0..10).map(|index| played.frame(index).unwrap()).collect();
        assert_eq!(frames[9].picture.pixels().bytes(), jumped.picture.pixels().bytes());
        assert_eq!(frames[8].picture.luma_u8().bytes(), jumped.previous_luma().bytes());
        assert_ne!(
            frames[0].picture.pixels().bytes(),
            jumped.picture.pixels().bytes(),
            "{name} stands still"
        );
    }
}

#[test]
fn the_scenes_true_motion_is_what_a_search_finds() {
    let motion = crate::support::registry().find("motion").unwrap();
    for index in [0, 40] {
        let frame = Reader::open(&Source::default(), Some(Size::SMALL)).unwrap().frame(index).unwrap();
        let outputs =
            run("motion", "cpu-threads", motion.task_for(&frame, &Params::default(), &[]).unwrap().job);
        let vectors = outputs.array("vectors").unwrap().values::<[i32; 2]>();
        let [landscape, balloon] =
            frame.true_motion.unwrap().map(|truth| vectors.iter().filter(|&&vector| vector == truth).count());
        assert!(
            landscape > vectors.len() * 2 / 3 && balloon > 50,
            "frame {index}: {landscape} and {balloon}"
        );
    }
}

#[test]
fn a_folder_plays_in_natural_order_past_strays_and_a_change_of_size() {
    let sandbox = Sandbox::new();
    [("10.png", 4, 30), ("2.jpg", 8, 20), ("1.png", 8, 10)]
        .into_iter()
        .for_each(|(name, side, level)| grey(&sandbox, name, side, level));
    sandbox.write("0 notes.txt", "BMW is no bitmap");
    let mut reader = Reader::open(&Source::Path(sandbox.path("")), None).unwrap();
    let frames = [0, 1, 2].map(|index| reader.frame(index).unwrap());
    assert_eq!(
        frames.map(|frame| (frame.picture.pixels().bytes()[0], frame.previous_luma().bytes()[0])),
        [(10, 10), (20, 10), (30, 30)]
    );
    assert!(reader.frame(3).err().unwrap().to_string().contains("it has 3"));
}

#[test]
fn a_clip_gives_the_same_frame_by_playing_and_by_seeking() {
    let sandbox = Sandbox::new();
    // Windows allows no colon in a name.
    let name = if cfg!(windows) { "-a é b.mp4" } else { "-a é:b.mp4" };
    std::fs::copy(crate::support::in_repository("tests/fixtures/files/b-frames.mp4"), sandbox.path(name))
        .unwrap();
    let open = || Reader::open(&Source::Path(sandbox.path(name)), None).unwrap();
    let mut player = open();
    let mut seeker = open();
    let played: Vec<_> = (0..150).map(|index| player.frame(index).unwrap().picture).collect();
    for index in [149, 3, 120, 0] {
        assert_eq!(seeker.frame(index).unwrap().picture.pixels().bytes(), played[index].pixels().bytes());
    }
    let line = format!("grab --out a.png -- '{name}'");
    sandbox.expect(&line, 0, "");
    expect(sandbox.command(&line).env("PATH", ""), 2, "needs ffmpeg, and `ffprobe` did not start");
}

#[test]
fn a_cut_off_y4m_plays_as_far_as_it_goes_and_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write("cut.y4m", "YUV4MPEG2 W2 H2 F25:1 Cmono\nFRAME\naaaaFRAME\nbbbbFRAME\ncc");
    expect(sandbox.command("grab cut.y4m --frame 1 --out a.png").env("PATH", ""), 0, "cut off after 2");
    assert_eq!(image::open(sandbox.path("a.png")).unwrap().into_bytes(), b"bbbb");
    sandbox.expect("grab cut.y4m --frame 2 --out a.png", 2, "cut off");
}

#[test]
fn broken_and_oversized_files_name_their_cause() {
    let sandbox = Sandbox::new();
    sandbox.expect("grab scene:noise --size 64x64 --out whole.png", 0, "");
    image::open(sandbox.path("whole.png")).unwrap().save(sandbox.path("whole.jpg")).unwrap();
    let half =
        |name| std::fs::read(sandbox.path(name)).map(|bytes| bytes[..bytes.len() / 2].to_vec()).unwrap();
    for (content, words) in [
        (Vec::new(), "it is empty"),
        (b"just words".to_vec(), "no image or video"),
        (half("whole.png"), "cut off"),
        (half("whole.jpg"), "cut off"),
        (b"P5 60000 60000 255\n".to_vec(), "over the limit"),
        (b"YUV4MPEG2 W90000 H90000 F25:1\nFRAME\n".to_vec(), "over the limit"),
        (b"\0\0\0\x18ftypisom\0\0\0\0isomiso2".to_vec(), "damaged"),
    ] {
        sandbox.write("file.png", content);
        sandbox.expect("grab file.png --out a.png", 2, words);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_need_not_be_utf8() {
    let sandbox = Sandbox::new();
    let name = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"caf\xe9.png");
    grey(&sandbox, name, 3, 77);
    expect(sandbox.command("grab --out a.png").arg(name), 0, "");
    assert_eq!(image::open(sandbox.path("a.png")).unwrap().into_bytes(), [77; 9]);
}
