//! No command replaces a file that it has read, a stranger's manifest gets no further than it is let, and
//! nothing is left behind.

use kernelscope::data::{Array, npy};

use crate::support::{Sandbox, expect, has_gpu};

const HEAD: &str = "format = 1\nreference = 'input:image'\noutputs.out = 'u8'\ninputs.image = 'luma-u8'\n";

fn array() -> Vec<u8> {
    npy::encode(&Array::collect(&[8, 8], 0..64u8)).unwrap()
}

#[test]
fn no_command_replaces_a_file_that_it_has_read() {
    let sandbox = Sandbox::new();
    sandbox.write("image.npy", array());
    sandbox.expect("grab scene:subject --size 32x24 --out view.png", 0, "");
    sandbox.copy("examples/native/stencil.c");
    sandbox.write("mine.h", "");
    sandbox.write("k.c", "#include \"mine.h\"\n#include \"stencil.c\"");
    for (line, file) in [
        ("run stencil --variant cpu-simd --source image.npy --out .", "image.npy"),
        ("run stencil --variant cpu-simd --source ./view.png --out .", "view.png"),
        ("grab view.png --size 8x8 --out view.png", "view.png"),
        ("bench stencil --variants k.c --size 32x24 --seconds 0.05 --json mine.h", "mine.h"),
    ] {
        let before = std::fs::read(sandbox.path(file)).unwrap();
        sandbox.expect(line, 2, "it is one of the files that were read");
        assert_eq!(before, std::fs::read(sandbox.path(file)).unwrap(), "{line}");
    }
    assert!(!sandbox.path("sum.npy").exists());
    sandbox.write("experiment.toml", format!("{HEAD}variants.k = 'k.c'"));
    sandbox.expect(
        "bench . --variants reference --size 8x8 --json k.c",
        2,
        "it is one of the files that were read",
    );
    sandbox.expect("gate . --old k --new k --json a.md --out a.md", 2, "name the same file");
    sandbox.expect("run stencil --variant cpu-simd --size 8x8 --out again", 0, "");
    sandbox.expect("run stencil --variant cpu-bound --input image=again/image.npy --out again", 0, "");
}

#[cfg(unix)]
#[test]
fn naming_a_file_is_no_permission_for_a_manifests_compiler_or_flags() {
    let sandbox = Sandbox::new();
    sandbox.write_c("k.c", "", "for (long i = 0; i < w * h; i++) out[i] = in[i];");
    sandbox.write("other", "#!/bin/sh\ntouch ran\nexec cc \"$@\"");
    sandbox.tool("chmod +x other");
    for option in ["flags=-wrapper ./other", "cc=./other"] {
        sandbox.write("experiment.toml", format!("{HEAD}variants.k = 'k.c@{option}'"));
        sandbox.expect("check . --variants k.c --size 8x8", 2, "allow it with --allow-native");
        assert!(!sandbox.path("ran").exists());
    }
    sandbox.expect("check . --variants k.c --size 8x8 --allow-native", 0, "ok, ");
    assert!(sandbox.path("ran").exists());
}

#[cfg(unix)]
#[test]
fn a_manifest_reads_beyond_its_project_only_with_permission() {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    let [table, text] = [elsewhere.write("table.npy", array()), elsewhere.write("text", "private words\n")];
    std::os::unix::fs::symlink(&table, sandbox.path("link.npy")).unwrap();
    let run = "run . --variant reference --size 8x8 --out o";
    for file in [table.to_str().unwrap(), "link.npy"] {
        sandbox.write("experiment.toml", format!("{HEAD}inputs.table.file = '{file}'"));
        sandbox.expect(run, 2, "is outside the manifest's folder");
        assert!(!sandbox.path("o").exists());
    }
    sandbox.expect(&format!("{run} --allow-native"), 0, "");

    std::os::unix::fs::symlink(&text, sandbox.path("link.wgsl")).unwrap();
    std::os::unix::fs::symlink(&text, sandbox.path("link.py")).unwrap();
    sandbox.write("k.comp", format!("#version 450\n#extension GL_GOOGLE_include_directive : require\n#include \"../../../../../../..{}\"\nvoid main() {{}}", text.display()));
    sandbox.write("k.wgsl", "@compute @workgroup_size(1) fn main() {}");
    let pass =
        format!("{{ file = 'k.wgsl', passes = [{{ file = '{}' }}] }}", sandbox.path("link.wgsl").display());
    for variant in ["'link.wgsl'", "'k.comp'", &pass].into_iter().filter(|_| has_gpu()) {
        sandbox.write("experiment.toml", format!("{HEAD}variants.k = {variant}"));
        assert!(!sandbox.expect("list .", 0, "is outside the manifest's folder").contains("private"));
    }
    sandbox.write("experiment.toml", format!("{HEAD}variants.k = 'link.py'"));
    sandbox.expect("fork . --variant k --out copy.py", 2, "is outside the manifest's folder");
}

#[test]
fn a_manifest_may_read_all_of_its_repository() {
    let sandbox = Sandbox::new();
    sandbox.write("data/table.npy", array());
    sandbox.write("bench/experiment.toml", format!("{HEAD}inputs.table.file = '../data/table.npy'"));
    let list = |status| expect(sandbox.command("list .").current_dir(sandbox.path("bench")), status, "");
    list(2);
    sandbox.tool("git init -q");
    list(0);
}

#[test]
fn a_title_gives_the_terminal_no_command() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "experiment.toml",
        format!("title = \"a\\u001b[2J\\u009b\\n\"\nname = \"b\\u001b]0;\\u0007\"\n{HEAD}"),
    );
    for line in ["list .", "list . --json", "bench . --size 8x8 --seconds 0.01", "check . --size 8x8"] {
        let printed = sandbox.expect(line, 0, "");
        assert!(!printed.contains(|letter: char| letter.is_control() && letter != '\n'), "{printed:?}");
    }
}

#[cfg(unix)]
#[test]
fn the_next_run_removes_what_a_killed_one_left() {
    let sandbox = Sandbox::new();
    sandbox.write("tmp/kernelscope-of-the-user/keep", "");
    sandbox.write_c("k.c", "#include <signal.h>\n#include <unistd.h>", "kill(getppid(), SIGKILL);");
    let left = |line| {
        sandbox.command(line).env("TMPDIR", sandbox.path("tmp")).output().unwrap();
        std::fs::read_dir(sandbox.path("tmp")).unwrap().count()
    };
    assert!(left("check stencil --variants k.c") > 1);
    assert_eq!(left("completions bash"), 1);
}
