//! Files as cameras, phones, renderers and instruments save them. `scripts/test-ffmpeg` repeats
//! these with the oldest and the newest ffmpeg.

use std::path::{Path, PathBuf};

use image::RgbaImage;
use kernelscope::data::{Array, Frame, npy};
use kernelscope::source::{Reader, Source};

use crate::support::{Sandbox, in_repository};

fn case(name: &str) -> PathBuf {
    in_repository("tests/fixtures/files").join(name)
}

/// A frame, and all that is said about it.
fn read(path: &Path, index: usize) -> kernelscope::Result<(Frame, String)> {
    let mut reader = Reader::open(&Source::Path(path.into()), None)?;
    let frame = reader.frame(index)?;
    Ok((frame, reader.info().notes().cloned().collect::<Vec<_>>().join("; ")))
}

fn refusal(path: &Path, index: usize) -> String {
    read(path, index).err().unwrap().to_string()
}

/// In levels of 255, over all four channels.
fn mean_error(frame: &Frame, want: &RgbaImage) -> f64 {
    assert_eq!(
        [frame.size().width, frame.size().height],
        [want.width(), want.height()].map(|side| side as usize)
    );
    let got = frame.picture.rgba_u8();
    let errors = got.bytes().iter().zip(want.iter()).map(|(got, want)| f64::from(got.abs_diff(*want)));
    errors.sum::<f64>() / want.len() as f64
}

#[test]
fn each_file_gives_the_picture_that_another_decoder_does() {
    for (name, index, want, words) in [
        ("resizes.mkv", 4, "resizes", "changes on the way, and every frame is scaled"),
        ("cover-track.mkv", 0, "card", "of its 2 video streams, number 1"),
        ("camcorder.MTS", 0, "card", ""),
        ("webcam.mjpeg", 3, "webcam", ""),
        ("stack.tif", 3, "stack", ""),
        ("alpha.webm", 0, "alpha", ""),
        ("interlaced.mp4", 0, "interlaced", ""),
        ("layers.exr", 0, "layers", "View.Combined.R"),
    ] {
        let (frame, notes) = read(&case(name), index).unwrap();
        let want = image::open(case(&format!("{want}.want.png"))).unwrap().into_rgba8();
        // Decoders spread chroma in different ways, and one frame from the next differs by more.
        let error = mean_error(&frame, &want);
        assert!(error < 2.5 && notes.contains(words), "{name} is off by {error}; {notes}");
    }
    assert!(
        read(&case("resizes.mkv"), 7).is_ok() && refusal(&case("resizes.mkv"), 8).contains("has no frame 8")
    );
}

#[test]
fn whatever_is_changed_or_left_out_is_said() {
    for (name, words) in [
        ("hlg.mov", "HLG"),
        ("pq.mov", "PQ"),
        ("pq.png", "BT.2020 in PQ, not sRGB"),
        ("p3.jpg", "Display P3"),
        ("chw.npy", "3 grey frames; for colour, save it with its channels last"),
        ("float255.tif", "only 0 to 255"),
        ("uint32.tif", "0 is black and 4095 white"),
        ("int32.tif", "its integers are scaled"),
        ("float64-rgb.tif", "rounded to 32 bits"),
        ("y-alpha.exr", ""),
        ("f32.npy", ""),
    ] {
        let (frame, notes) = read(&case(name), 0).unwrap();
        let luma = frame.picture.luma_u8();
        let contrast = luma.bytes().iter().max().unwrap() - luma.bytes().iter().min().unwrap();
        assert!(notes.contains(words) && contrast > 64, "{name} spans {contrast} levels; {notes}");
    }
}

#[test]
fn pixels_that_are_not_square_are_taken_as_stored() {
    for (name, size) in
        [("anamorphic.mp4", "96×64"), ("anamorphic.y4m", "96×64"), ("rotated-anamorphic.mp4", "64×96")]
    {
        let (frame, notes) = read(&case(name), 0).unwrap();
        assert!(
            frame.size().to_string() == size && notes.contains("not square"),
            "{name}: {}; {notes}",
            frame.size()
        );
    }
}

fn joins_tiles() -> bool {
    let version = std::process::Command::new("ffmpeg").arg("-version").output().unwrap().stdout;
    let version = String::from_utf8_lossy(&version);
    let major = version.split(|letter: char| !letter.is_ascii_digit()).find(|number| !number.is_empty());
    major.unwrap().parse::<u32>().unwrap() >= 9
}

fn colours(frame: &Frame) -> Vec<[u16; 4]> {
    frame.picture.rgba_u16().values::<[u16; 4]>().to_vec()
}

/// In levels of 255.
fn largest_difference(one: &Frame, other: &Frame) -> f64 {
    let [one, other] = [one, other].map(|frame| colours(frame).concat());
    one.iter().zip(other).map(|(one, other)| f64::from(one.abs_diff(other)) / 257.0).fold(0.0, f64::max)
}

#[test]
fn a_raw_files_preview_is_not_taken_for_its_picture() {
    assert!(refusal(&case("camera.dng"), 0).contains("only its preview can be read"));
}

#[test]
fn premultiplied_colours_become_straight() {
    let [(premultiplied, notes), (straight, none)] =
        ["premultiplied.tif", "straight.tif"].map(|name| read(&case(name), 0).unwrap());
    // At an alpha of a quarter, one stored level is four.
    assert!(largest_difference(&premultiplied, &straight) <= 2.0);
    assert!(notes.contains("premultiplied") && none.is_empty(), "{notes}{none}");
}

#[test]
fn limited_range_runs_from_black_to_white_in_grey_and_in_p010() {
    for name in ["gray8.mkv", "ramp10.p010@64x48/p010le"] {
        let greys = read(&case(name), 0).unwrap().0.picture.luma_u16();
        let greys = greys.values::<u16>();
        assert_eq!([greys.iter().min(), greys.iter().max()], [Some(&0), Some(&u16::MAX)], "{name}");
    }
}

#[test]
fn chroma_is_in_one_place_whatever_the_container() {
    let [mkv, y4m] = ["edge10.mkv", "edge10.y4m"].map(|name| read(&case(name), 0).unwrap().0);
    assert!(largest_difference(&mkv, &y4m) < 0.5, "{}", largest_difference(&mkv, &y4m));
}

#[test]
fn a_sequence_and_a_folder_play_any_still_that_opens_alone() {
    let sandbox = Sandbox::new();
    let names = ["scan.0001.dpx", "scan.0002.dpx"];
    names.iter().for_each(|name| _ = std::fs::copy(case(name), sandbox.path(name)).unwrap());
    sandbox.write("notes.dpx.txt", "no picture");
    let alone = read(&case(names[1]), 0).unwrap().0;
    for source in [sandbox.path("scan.%04d.dpx"), sandbox.path("")] {
        assert_eq!(colours(&read(&source, 1).unwrap().0), colours(&alone));
    }
    let is_left_out = read(&case("mixed"), 0).unwrap().1.contains("IMG_2.heic");
    assert_eq!(is_left_out, read(&case("mixed/IMG_2.heic"), 0).is_err());
}

#[test]
fn a_phones_photo_is_whole_or_is_refused_with_advice() {
    for (name, want) in
        [("grid.heic", "grid"), ("grid.avif", "grid"), ("single.heic", "grid"), ("turned.heic", "turned")]
    {
        match read(&case(name), 0) {
            Ok((frame, _)) => {
                assert!(
                    mean_error(&frame, &image::open(case(&format!("{want}.want.png"))).unwrap().into_rgba8())
                        < 4.0
                )
            }
            Err(cause) => assert!(cause.to_string().contains("to PNG") && !joins_tiles(), "{cause}"),
        }
    }
}

#[test]
fn floats_reach_a_float_input_as_they_are_and_the_result_says_so() {
    let sandbox = Sandbox::new();
    std::fs::copy(case("bright.exr"), sandbox.path("bright.exr")).unwrap();
    sandbox.expect(
        "run stencil --variant cpu-simd --source bright.exr --out arrays",
        0,
        "note: its floats run from",
    );
    let [got, want] =
        [sandbox.path("arrays/image.npy"), case("bright.want.npy")].map(|path| npy::read(&path).unwrap());
    assert_eq!(got.shape(), want.shape());
    for (got, want) in got.values::<f32>().iter().zip(want.values::<f32>()) {
        assert!((got - want).abs() <= 1e-4 * want.abs(), "{got} for {want}");
    }
    sandbox.expect(
        "bench stencil --variants cpu-simd --source bright.exr --seconds 0.1 --json r.json",
        0,
        "cpu-simd",
    );
    assert!(sandbox.json("r.json")["races"][0]["notes"][0].as_str().unwrap().contains("its floats"));
}

#[test]
fn an_array_is_a_picture_or_a_stack_and_a_pattern_is_its_files_in_order() {
    let sandbox = Sandbox::new();
    let save = |shape: &[usize]| {
        let values = (0..shape.iter().product::<usize>()).map(|value| value as u8);
        sandbox.write("a.npy", npy::encode(&Array::collect(shape, values)).unwrap())
    };
    assert_eq!(read(&save(&[1, 2, 3]), 0).unwrap().0.picture.pixels().bytes(), [0, 1, 2, 255, 3, 4, 5, 255]);
    assert_eq!(read(&save(&[3, 1, 5]), 2).unwrap().0.picture.pixels().bytes(), [10, 11, 12, 13, 14]);
    assert!(refusal(&save(&[7]), 0).contains("its shape is [7]"));

    for (name, level) in
        [("frame_0010.png", 2), ("frame_0009.png", 1), ("frame_last.png", 9), ("a_0001.png", 9)]
    {
        image::GrayImage::from_pixel(1, 1, [level].into()).save(sandbox.path(name)).unwrap();
    }
    let pattern = sandbox.path("frame_%04d.png");
    assert_eq!([0, 1].map(|index| read(&pattern, index).unwrap().0.picture.pixels().bytes()[0]), [1, 2]);
    assert!(refusal(&pattern, 2).contains("it has 2"));
    sandbox.expect("grab frame_%d.png --out out.png", 0, "");
    sandbox.expect("grab other_%d.png --out out.png", 2, "no image has a name like that");
}

#[test]
fn raw_video_plays_once_its_size_and_format_are_given() {
    let sandbox = Sandbox::new();
    // Three frames of 4×2: black, white, and a red whose planes would give another colour as NV12.
    let frames = [[16, 128, 128], [235, 128, 128], [81, 90, 240]]
        .map(|[y, u, v]| [&[y; 8][..], &[u; 2], &[v; 2]].concat());
    let file = sandbox.write("clip.yuv", frames.concat());
    let described = |text: &str| sandbox.path(format!("clip.yuv@{text}"));
    for (index, want) in [[0u8, 0, 0], [255, 255, 255], [254, 0, 0]].into_iter().enumerate() {
        let (frame, notes) = read(&described("4x2/I420"), index).unwrap();
        let got = frame.picture.pixels().values::<[u8; 4]>()[7];
        assert!(
            got.iter().zip(want).all(|(got, want)| got.abs_diff(want) <= 1) && notes.is_empty(),
            "{got:?} {notes}"
        );
    }
    assert!(refusal(&described("4x2/yuv420p"), 3).contains("it has 3"));
    assert!(read(&described("4x2/yuyv"), 0).unwrap().1.contains("2.25 frames of 4×2"));
    assert!(refusal(&described("64x64/nv12"), 0).contains("the size or the format is wrong"));
    assert!(refusal(&described("4x2/yuv999"), 0).contains("its format is unknown"));
    for path in [file, described("4x2")] {
        assert!(refusal(&path, 0).contains("as in clip.yuv@1920x1080/yuv420p"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_frame_too_large_for_the_memory_gets_a_message() {
    let sandbox = Sandbox::new();
    image::GrayImage::new(8192, 8192).save(sandbox.path("vast.png")).unwrap();
    image::ImageBuffer::<image::Luma<u16>, _>::new(8192, 8192).save(sandbox.path("vast.tif")).unwrap();
    for (megabytes, line) in [
        (300, "grab vast.png --out o.png"),
        (300, "grab vast.tif --out o.png"),
        (300, "grab scene:subject --size 8192x8192 --out o.png"),
        (700, "grab scene:noise --size 8192x8192 --out o.png"),
        (1200, "bench stencil --variants cpu-simd --source vast.png --threads 1"),
    ] {
        let mut command = std::process::Command::new("sh");
        let script = format!("ulimit -v {}; exec \"$0\" {line}", megabytes * 1024);
        command.args(["-c", &script, crate::support::BINARY]).current_dir(sandbox.path(""));
        crate::support::expect(&mut command, 2, "there is not enough memory");
    }
}

#[test]
fn an_honest_kernel_passes_on_floats_of_any_brightness() {
    let sandbox = Sandbox::new();
    sandbox.expect("new blur", 0, "");
    for name in ["float255.tif", "bright.exr"].into_iter().filter(|_| crate::support::has_gpu()) {
        std::fs::copy(case(name), sandbox.path(name)).unwrap();
        sandbox.expect(&format!("check blur --variants separable --source {name}"), 0, "");
    }
}

#[test]
fn a_playlist_cannot_bring_in_another_file() {
    let sandbox = Sandbox::new();
    std::fs::copy(case("camcorder.MTS"), sandbox.path("clip.ts")).unwrap();
    let hls = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nclip.ts\n#EXT-X-ENDLIST\n";
    for (name, text) in [("list.m3u8", hls), ("list.ffconcat", "ffconcat version 1.0\nfile clip.ts\n")] {
        assert!(refusal(&sandbox.write(name, text), 0).contains("no image or video"));
    }
}

#[test]
#[cfg(unix)]
fn a_pipe_named_as_a_kernel_or_a_manifest_is_refused_at_once() {
    let sandbox = Sandbox::new();
    sandbox.tool("mkfifo k.wgsl k.so experiment.toml");
    for line in ["check stencil --variants k.wgsl", "bench stencil --variants k.so", "bench experiment.toml"]
    {
        sandbox.expect(line, 2, "not an ordinary file");
    }
}
