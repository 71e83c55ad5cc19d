//! The engine as a service: called from Rust, and over a pipe.

use std::io::{BufRead, BufReader, Read, Write};
use std::ops::ControlFlow;
use std::process::{Child, ChildStdout, Stdio};

use kernelscope::Registry;
use kernelscope::data::{Array, npy};
use kernelscope::service::{self, Action, Reply, Request};
use serde_json::{Value, json};

use crate::support::{BYTES, Sandbox, has_python, in_repository, registry};

struct Client {
    server: Child,
    answers: BufReader<ChildStdout>,
}

impl Client {
    fn start(sandbox: &Sandbox) -> Self {
        let mut server = sandbox
            .command("serve --allow-native")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut client = Self { answers: BufReader::new(server.stdout.take().unwrap()), server };
        assert_eq!(client.next().0["protocol"], 1);
        client
    }

    fn write(&mut self, bytes: &[u8]) {
        self.server.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    fn send(&mut self, message: Value) {
        self.write(format!("{message}\n").as_bytes());
    }

    fn next(&mut self) -> (Value, Vec<Array>) {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        let message: Value = serde_json::from_str(&line).unwrap();
        let read = |announced: &Value| {
            let mut file = vec![0; announced["bytes"].as_u64().unwrap() as usize];
            self.answers.read_exact(&mut file).unwrap();
            npy::decode(&file, "an answer".as_ref()).unwrap()
        };
        let arrays = message["arrays"].as_array().into_iter().flatten().map(read).collect();
        (message, arrays)
    }

    /// The next message that is neither progress nor a note.
    fn answer(&mut self) -> (Value, Vec<Array>) {
        std::iter::repeat_with(|| self.next())
            .find(|(message, _)| message["event"] != "progress" && message["event"] != "note")
            .unwrap()
    }

    fn ask(&mut self, request: Value) -> Value {
        self.send(json!({"id": 1, "request": request}));
        self.answer().0
    }

    #[track_caller]
    fn expect_error(&mut self, words: &str) {
        let (error, _) = self.answer();
        assert!(error["event"] == "error" && error["message"].as_str().unwrap().contains(words), "{error}");
    }

    fn close(mut self) {
        drop(self.server.stdin.take());
        std::io::copy(&mut self.answers, &mut std::io::sink()).unwrap();
        assert!(self.server.wait().unwrap().success());
    }
}

fn stencil(variants: &[&str]) -> Value {
    json!({"experiment": "stencil", "variants": variants, "size": "64x48"})
}

fn flat_image() -> Vec<u8> {
    npy::encode(&Array::collect(&[5, 7], [2f32; 35])).unwrap()
}

#[test]
fn a_rust_caller_gets_arrays_back_and_its_request_survives_json() {
    let mut request = Request { action: Action::Run, ..Request::default() };
    request.setup.experiment = "stencil".into();
    request.setup.variants = vec!["cpu-simd".into()];
    request.setup.params = request.setup.params.with("radius", 1);
    assert!(request.arrays.insert("image", &[5, 7], &[2f32; 34]).is_err());
    request.arrays.insert("image", &[5, 7], &[2f32; 35]).unwrap();
    let request = serde_json::from_value(json!(request)).unwrap();
    let reply = service::run(&registry(), &request, &mut |_| ControlFlow::Continue(()));
    let Reply::Run { arrays, .. } = reply.unwrap() else { panic!() };
    assert_eq!(arrays.plane::<f32>("sum").unwrap().row(4), [18.0; 7]);
}

#[test]
fn a_rust_caller_is_never_started_as_its_own_worker() {
    let mut request = Request { action: Action::Check, ..Request::default() };
    request.setup.experiment = "stencil".into();
    request.setup.variants = vec![in_repository("examples/native/stencil.c").display().to_string()];
    let registry = Registry::built_in().with_worker_program("no-such-program");
    let refusal = service::run(&registry, &request, &mut |_| ControlFlow::Continue(())).unwrap_err();
    assert!(refusal.to_string().contains("cannot start `no-such-program` as a worker"), "{refusal}");
}

#[test]
fn each_action_is_answered_over_the_pipe() {
    let sandbox = Sandbox::new();
    let mut client = Client::start(&sandbox);
    let options = json!({"seconds": 0.05});
    let bench = client.ask(json!({"setup": stencil(&["cpu-indexed", "cpu-simd"]), "options": options}));
    assert_eq!(bench["reply"]["bench"]["results"][1]["accuracy"]["passed"], true);
    let gate =
        json!({"action": "gate", "setup": stencil(&["cpu-simd", "cpu-indexed"]), "options": {"seconds": 2}});
    assert_eq!(client.ask(gate)["reply"]["gate"]["verdict"], "worse");
    let checked = client.ask(json!({"action": "check", "setup": stencil(&["cpu-simd"])}));
    assert_eq!((&checked["event"], &checked["variants"][0]["passed"]), (&json!("checked"), &json!(true)));
    assert_eq!(client.answer().0["event"], "done");

    let image = flat_image();
    let setup = json!({"experiment": "stencil", "variants": ["cpu-simd"], "params": {"radius": 1}});
    let arrays = json!([{"name": "image", "bytes": image.len()}]);
    client.send(json!({"id": "a", "request": {"action": "run", "setup": setup}, "arrays": arrays}));
    client.write(&image);
    let (done, arrays) = client.answer();
    assert_eq!((&done["id"], &done["arrays"][1]["name"]), (&json!("a"), &json!("sum")));
    assert_eq!(arrays[1].values::<f32>(), [18.0; 35]);

    let options = json!({"frames": "3..4", "previews": true});
    client.send(json!({"request": {"action": "live", "setup": stencil(&["cpu-simd"]), "options": options}}));
    for frame in [3, 4] {
        let (round, arrays) = client.answer();
        assert_eq!((&round["frame"], arrays[0].shape()), (&json!(frame), &[48, 64][..]));
    }
    assert_eq!(client.answer().0["reply"]["live"]["frames"], 2);
    client.close();
}

#[test]
fn a_bad_message_gets_an_error_and_the_next_is_still_understood() {
    let sandbox = Sandbox::new();
    let mut client = Client::start(&sandbox);
    client.write(b"\xff{\n");
    client.expect_error("no JSON object");
    for (message, words) in [
        (json!({"protocol": 2, "request": {"new": 1}}), "speaks protocol 1"),
        (json!({"id": 1}), "either a `request` or a `cancel`"),
        (json!({"request": {"action": "fly"}}), "`fly`"),
        (json!({"request": {"setup": {"sise": 1}}}), "`sise`"),
        (json!({"request": {"setup": {"size": [32, 32]}}}), "request.setup.size"),
        (json!({"request": {"options": {"seconds": -1}}}), "above 0"),
        (json!({"request": {"options": {"frames": "2..1"}}}), "2 comes after frame 1"),
        (json!({"request": {"options": {"accept": {"ssim": 2}}}}), "0 to 1"),
        (json!({"request": {"action": "gate", "setup": stencil(&["cpu-simd"])}}), "two variants"),
        (json!({"request": {"action": "run", "setup": stencil(&[])}}), "one variant"),
    ] {
        client.send(message);
        client.expect_error(words);
    }
    for (request, file, words) in
        [(json!({"action": "fly"}), flat_image(), "`fly`"), (json!({}), b"\n\n\n".into(), "no .npy file")]
    {
        client.send(json!({"request": request, "arrays": [{"name": "image", "bytes": file.len()}]}));
        client.write(&file);
        client.expect_error(words);
    }
    let twice = vec![json!({"name": "image", "bytes": flat_image().len()}); 2];
    client.send(json!({"request": {}, "arrays": twice}));
    client.write(&flat_image().repeat(2));
    client.expect_error("given twice");
    assert_eq!(client.ask(json!({"action": "run", "setup": stencil(&["cpu-simd"])}))["event"], "done");
    client.close();
}

#[test]
fn a_message_that_is_cut_off_or_too_large_gets_an_error_and_ends_the_server() {
    let sandbox = Sandbox::new();
    let with_array = |bytes: u64| {
        format!("{}\nabc", json!({"request": {}, "arrays": [{"name": "image", "bytes": bytes}]}))
    };
    for (bytes, words) in [
        ("{\"request\": {".into(), "cut off"),
        (with_array(9), "cut off"),
        ("{\"arrays\": [], \"id\": NaN}\n".into(), "its arrays cannot be found"),
        (with_array(u64::MAX), "may have"),
    ] {
        let mut client = Client::start(&sandbox);
        client.write(bytes.as_bytes());
        drop(client.server.stdin.take());
        client.expect_error(words);
        assert_eq!(client.server.wait().unwrap().code(), Some(2));
    }
}

#[test]
fn a_cancelled_race_answers_with_its_rounds_so_far() {
    let sandbox = Sandbox::new();
    let mut client = Client::start(&sandbox);
    // One variant has no ratio whose precision could end the race.
    client
        .send(json!({"id": 7, "request": {"setup": stencil(&["cpu-indexed"]), "options": {"seconds": 600}}}));
    while client.next().0["share"].as_f64().is_none_or(|share| share == 0.0) {}
    client.send(json!({"id": 8, "request": {"action": "run", "setup": stencil(&["cpu-simd"])}}));
    client.send(json!({"cancel": 8}));
    client.send(json!({"cancel": 7}));
    let (done, _) = client.answer();
    let race = &done["reply"]["bench"]["races"][0];
    assert!(
        done["cancelled"] == true && race["stop"] == "cancelled" && race["rounds"].as_u64() > Some(0),
        "{race}"
    );
    assert_eq!(client.answer().0, json!({"id": 8, "event": "done", "cancelled": true, "reply": null}));
    client.close();
}

#[test]
fn a_benchmark_that_is_cancelled_at_once_is_still_a_result() {
    let request: Request = serde_json::from_value(json!({"setup": stencil(&["cpu-simd"])})).unwrap();
    let reply = service::run(&registry(), &request, &mut |_| ControlFlow::Break(()));
    let Ok(Reply::Bench(report)) = reply else { panic!("{reply:?}") };
    assert!(report.races.is_empty() && report.schema == 1 && report.machine.cores > 0);
}

#[test]
fn a_live_race_says_when_a_save_is_broken() {
    if !has_python("numpy") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write_job(BYTES, "image", "image", "");
    sandbox.write("k.py", "def run(image): return image");
    let mut client = Client::start(&sandbox);
    let setup = json!({"experiment": ".", "variants": ["k.py"], "size": "64x48"});
    client.send(json!({"request": {"action": "live", "setup": setup, "options": {"frames": "0..500"}}}));
    assert_eq!(client.answer().0["stale"], json!({}));
    // In one step, or the race might read the file while it is empty.
    std::fs::rename(sandbox.write("saved", "this is not Python at all"), sandbox.path("k.py")).unwrap();
    let round =
        std::iter::repeat_with(|| client.answer().0).find(|round| round["stale"] != json!({})).unwrap();
    assert!(round["stale"]["k.py"].as_str().is_some_and(|why| why.contains("line 1")), "{round}");
    client.close();
}

#[cfg(target_os = "linux")]
#[test]
fn a_closed_pipe_ends_the_server_and_a_worker_that_hangs() {
    if !has_python("numpy") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write_job(BYTES, "image", "image", "");
    let hangs = "import os\ndef run(image):\n print('{not json')\n open('p', 'w').write(str(os.getpid()))\n os.rename('p', 'pid')\n while True: pass";
    sandbox.write("hangs.py", hangs);
    let mut client = Client::start(&sandbox);
    client
        .send(json!({"request": {"action": "run", "setup": {"experiment": ".", "variants": ["hangs.py"]}}}));
    let wait_until = |holds: &dyn Fn() -> bool| {
        assert!((0..3000).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            holds()
        }))
    };
    wait_until(&|| sandbox.path("pid").exists());
    client.close();
    let status = format!("/proc/{}/status", sandbox.read("pid"));
    wait_until(&|| std::fs::read_to_string(&status).map_or(true, |status| status.contains("zombie")));
}

#[test]
fn verbose_says_each_decision_on_standard_error_alone() {
    let sandbox = Sandbox::new();
    let line = "bench stencil --variants cpu-simd --size 64x48 --seconds 0.05";
    assert!(!sandbox.expect(&format!("{line} -v"), 0, "log: cpu-simd: a call takes about").contains("log:"));
    assert!(sandbox.command(line).output().unwrap().stderr.is_empty());
}
