//! C and C++ source as variants, and libraries that are the hosts of devices.

use crate::support::{Sandbox, in_repository};
use crate::wrong_kernels::assert_out;

#[test]
fn compilers_flags_and_macros_race() {
    let sandbox = Sandbox::new();
    sandbox.copy("examples/native/stencil.c");
    sandbox.write("my cc", "#!/bin/sh\necho \"$@\" >\"$0.log\"\nexec cc \"$@\"");
    sandbox.tool("chmod +x 'my cc'");
    let race = "bench stencil --variants 'stencil.c,stencil.c@cc=./my cc@flags=-O1' --size 64x48 --seconds 0.2 --json r.json";
    sandbox.expect(race, 0, "");
    assert!(
        sandbox
            .report("r.json")
            .results
            .iter()
            .all(|result| result.accuracy.passed && result.detail.runtime == "c")
    );
    let line = sandbox.read("my cc.log");
    assert!(line.starts_with("-O3 ") && line.contains("=native ") && line.contains(" -O1 "), "{line}");

    let example =
        sandbox.read("stencil.c").replace("out[x] = 0;", "out[x] = START + std::vector<int>(1)[0] + NAUGHT;");
    sandbox.write(
        "k.cpp",
        format!("//! flags -DNAUGHT=0\n//! tune START: 1, 0\n#include <vector>\n#define START 1\n{example}"),
    );
    let tuned = sandbox.expect(
        "tune stencil --variant k.cpp --size 64x48 --seconds 0.2",
        0,
        "k.cpp@START=1: it fails its check",
    );
    assert!(tuned.contains("is k.cpp@START=0"), "{tuned}");
    sandbox.expect("check stencil --variants k.cpp@STRAT=0", 2, "no option `STRAT=0`");
    sandbox.expect("check stencil --variants stencil.c@cc=no-such-cc", 2, "`no-such-cc` cannot be run");
}

#[test]
fn a_mistake_is_shown_at_its_own_file_and_line() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.h", "\nint broken = nothing;\n");
    sandbox.write("k.c", "#include <kernelscope.h>\n#include \"mine.h\"\nint also = missing;\n");
    for place in ["mine.h:2:", "k.c:3:"] {
        sandbox.expect("check stencil --variants k.c", 2, place);
    }
}

#[test]
fn no_wrong_source_is_shipped() {
    let sandbox = Sandbox::new();
    let path = |name| in_repository(&format!("tests/fixtures/kernels/{name}.c")).display().to_string();
    for (name, words) in
        [("first-per-shape", "wrong on call 2"), ("skip-if-written", "does less on a repeated frame")]
    {
        assert_out(
            &sandbox,
            &format!("stencil --variants '{},{}' --size 320x240", path("honest"), path(name)),
            words,
        );
    }
}

#[test]
fn a_host_with_hooks_has_three_phases_a_device_and_a_ceiling() {
    let sandbox = Sandbox::new();
    let hooks = in_repository("tests/fixtures/languages/hooks.c");
    let race =
        format!("bench stencil --variants '{}' --size 320x240 --seconds 0.5 --json r.json", hooks.display());
    sandbox.expect(&race, 0, "hooks.c ran on Pretend 9000");
    let result = &sandbox.json("r.json")["results"][0];
    assert_eq!(
        (&result["backend"], &result["copy"]),
        (&"gpu".into(), &"library-copy on Pretend 9000".into())
    );
    assert!(
        result["upload_ms"].is_object() && result["share_of_copy"].is_number() && result["checked"] == true
    );
}
