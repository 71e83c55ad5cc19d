//! Inference with a real network, and the download against a server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use kernelscope::data::npy;
use kernelscope::segment::hub::Download;

use crate::support::{Sandbox, expect, in_repository, test_data};

/// The bytes "abc".
const ABC: Download = Download {
    route: "model",
    bytes: 3,
    sha256: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
};

/// Answers one connection with each reply, and returns its address.
fn serve(replies: &'static [&str]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (reply, mut stream) in replies.iter().zip(listener.incoming().flatten()) {
            BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .for_each(drop);
            write!(
                stream,
                "HTTP/1.1 {}",
                reply.replacen('\n', "\r\nConnection: close\r\n", 1).replace('|', "\r\n\r\n")
            )
            .unwrap();
        }
    });
    address
}

#[test]
fn a_download_follows_a_redirect_and_is_kept_only_if_it_is_whole() {
    let sandbox = Sandbox::new();
    let path = sandbox.path("cache/model.onnx");
    let arrived = std::cell::Cell::new(0.0);
    let fetch = |replies| {
        ABC.fetch(&serve(replies), &path, &|share| arrived.set(share)).map_err(|cause| cause.to_string())
    };
    assert!(fetch(&["403 Forbidden\nContent-Length: 0|"]).unwrap_err().contains("status 403"));
    assert!(fetch(&["200 OK\nContent-Length: 3|a"]).unwrap_err().contains("was cut"));
    assert!(fetch(&["200 OK\nContent-Length: 3|abd"]).unwrap_err().contains("wrong checksum"));
    assert!(!path.exists());
    fetch(&["302 Found\nLocation: /elsewhere\r\nContent-Length: 0|", "200 OK\nContent-Length: 3|abc"])
        .unwrap();
    assert_eq!((sandbox.read("cache/model.onnx").as_str(), arrived.get()), ("abc", 1.0));
}

#[test]
fn the_flag_honours_hf_endpoint() {
    let sandbox = Sandbox::new();
    let address = serve(&["404 Not Found\nContent-Length: 0|"]);
    expect(
        sandbox.command("run mask --variant cpu-simd --fetch-model --out o").env("HF_ENDPOINT", &address),
        2,
        &format!("{address}/onnx-community"),
    );
}

#[test]
fn a_download_goes_through_a_socks_proxy() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("socks5h://{}", listener.local_addr().unwrap());
    let asked = std::thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        let mut answer = |reply: &[u8]| {
            let mut request = [0; 1024];
            let length = stream.read(&mut request).unwrap();
            stream.write_all(reply).unwrap();
            String::from_utf8_lossy(&request[..length]).into_owned()
        };
        answer(&[5, 0]);
        let destination = answer(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]);
        answer(b"HTTP/1.1 418 Teapot\r\nContent-Length: 0\r\n\r\n");
        destination
    });
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("run mask --variant cpu-simd --fetch-model --out o");
    expect(command.env("HF_ENDPOINT", "http://hub.invalid").env("ALL_PROXY", proxy), 2, "status 418");
    assert!(asked.join().unwrap().contains("hub.invalid"));
}

#[test]
fn a_model_finds_its_weights_in_a_file_beside_it() {
    let sandbox = Sandbox::new();
    let copy = |name: &str| {
        std::fs::copy(in_repository("tests/fixtures/files").join(name), sandbox.path(name)).unwrap()
    };
    let line = "run mask --variant cpu-simd --source white.png --model red.onnx --out o";
    image::GrayImage::from_pixel(8, 8, [255].into()).save(sandbox.path("white.png")).unwrap();
    copy("red.onnx");
    sandbox.expect(line, 2, "cannot read the weights of red.onnx");
    copy("red.onnx.data");
    sandbox.expect(line, 0, "a mask from red.onnx");
    // Its weights take a quarter of the red channel for the person.
    assert!((npy::read(&sandbox.path("o/background.npy")).unwrap().number(0) - 0.75).abs() < 1e-5);
}

#[test]
fn without_a_model_a_stand_in_is_labelled_and_a_wrong_file_is_explained() {
    let sandbox = Sandbox::new();
    sandbox.expect("run mask --variant cpu-simd --source scene:noise --size 32x32 --out o", 0, "stand-in");
    sandbox.write("notes.onnx", "these are notes");
    sandbox.expect(
        "run mask --variant cpu-simd --source scene:noise --model notes.onnx --out o",
        2,
        "expected an ONNX model with one RGB input",
    );
}

#[test]
fn the_model_finds_the_person() {
    let Some(data) = test_data("") else { return };
    // Each with a point on the person and one beside, as shares of the width and height.
    for (source, person, beside) in [
        (data.join("footage/person_signing.mp4"), [0.5, 0.7], [0.04, 0.1]),
        (in_repository("tests/fixtures/astronaut.jpg"), [0.43, 0.25], [0.95, 0.1]),
    ] {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command("run mask --variant cpu-simd --out o --model");
        expect(
            command.arg(data.join("models/selfie_segmentation.onnx")).arg("--source").arg(&source),
            0,
            "a mask from selfie",
        );
        let mask = npy::read(&sandbox.path("o/background.npy")).unwrap();
        let at = |[x, y]: [f64; 2]| {
            mask.number(
                (y * mask.rows() as f64) as usize * mask.row_len() + (x * mask.row_len() as f64) as usize,
            )
        };
        assert!(
            at(person) < 0.1 && at(beside) > 0.9,
            "{}: {} and {}",
            source.display(),
            at(person),
            at(beside)
        );
    }
}
