//! `gate --old git:REV` on whole projects. Each change makes the new side wrong, so no test reads a clock.

use crate::support::{BYTES, Sandbox, expect, has_gpu, has_python, has_runtime};

const GATE: &str = "gate . --old git:HEAD --allow-native --size 64x48 --slower 100000 --json r.json --new";
const INVERTS: &str = "for (long i = 0; i < w * h; i++) out[i] = WHITE - in[i];";

fn project(variants: &str) -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    sandbox.write_job(BYTES, "image", "255 - image", variants);
    sandbox.write(".gitignore", "r.json\nbuild\n");
    has_python("numpy").then_some(sandbox)
}

/// The new side fails, and the old one, which had only its own files, passes.
#[track_caller]
fn assert_told_apart(sandbox: &Sandbox, command: &mut std::process::Command) {
    expect(command, 1, "FAIL: ");
    let results = sandbox.report("r.json").results;
    assert_eq!([0, 1].map(|side| results[side].accuracy.passed), [true, false]);
    assert_ne!(results[0].detail.hash, results[1].detail.hash);
}

fn with_a_package(kernel: &str) -> Option<Sandbox> {
    let sandbox = project("k = 'bench/k.py'")?;
    sandbox.write("src/mylib/__init__.py", "WHITE = 255");
    sandbox.write("src/white.txt", "255");
    sandbox.write("bench/k.py", kernel.replace("TOP", &sandbox.path("").display().to_string()));
    sandbox.commit(".");
    sandbox.replace("src/mylib/__init__.py", "255", "255 ^ 1");
    sandbox.write("src/white.txt", "254");
    Some(sandbox)
}

#[test]
fn python_finds_the_old_package_however_it_is_put_on_the_path() {
    let imports = "from mylib import WHITE\ndef run(image): return WHITE - image";
    let lazily = "def run(image):\n    import mylib\n    return mylib.WHITE - image";
    let by_hand = format!("import sys\nsys.path.insert(0, 'TOP/src')\n{imports}");
    // As an editable install's finder does.
    let by_finder = format!(
        "import sys, importlib.util as util
class Editable:
    def find_spec(name, path=None, target=None):
        return util.spec_from_file_location(name, 'TOP/src/mylib/__init__.py') if name == 'mylib' else None
sys.meta_path.append(Editable)\n{imports}"
    );
    let opens = "def run(image): return int(open('src/white.txt').read()) - image";
    for (kernel, path) in
        [(imports, "src"), (lazily, "src"), (&by_hand, "none"), (&by_finder, "none"), (opens, "none")]
    {
        let Some(sandbox) = with_a_package(kernel) else { return };
        assert_told_apart(
            &sandbox,
            sandbox.command(&format!("{GATE} k")).env("PYTHONPATH", sandbox.path(path)),
        );
    }
}

#[test]
fn a_changed_file_that_the_old_side_still_reads_is_named() {
    let Some(sandbox) =
        with_a_package("def run(image): return int(open('TOP/src/white.txt').read()) - image")
    else {
        return;
    };
    sandbox.expect(&format!("{GATE} k"), 3, "the old one read src/white.txt from the working tree");

    let sandbox = with_a_package("import mylib\ndef run(image): return 255 - image").unwrap();
    sandbox.write("build/site-packages/mylib/__init__.py", "WHITE = 'installed long ago'");
    let mut command = sandbox.command(&format!("{GATE} k"));
    expect(
        command.env("PYTHONPATH", sandbox.path("build/site-packages")),
        3,
        "an installed copy of src/mylib/__init__.py",
    );
}

#[test]
fn c_has_its_old_sources_headers_and_submodules() {
    let Some(sandbox) = project("") else { return };
    let top = sandbox.path("").display().to_string();
    let library = Sandbox::new();
    library.write("white.h", "#define WHITE 255");
    library.commit(".");
    sandbox.tool("git init -q");
    sandbox.tool(&format!(
        "git -c protocol.file.allow=always submodule -q add '{}' vendor",
        library.path("").display()
    ));
    sandbox.write("include/white.h", "#define WHITE 255");
    sandbox.write("src/white.c", "int white = 255;");
    let heads = [
        "#include \"../vendor/white.h\"".into(),
        "//! flags -I../include\n#define NAME <white.h>\n#include NAME".into(),
        format!("//! flags -isystem '{top}include'\n#include <white.h>"),
        "//! flags ../src/white.c\nextern int white;\n#define WHITE white".into(),
    ];
    heads
        .iter()
        .enumerate()
        .for_each(|(index, head)| sandbox.write_c(&format!("bench/k{index}.c"), head, INVERTS));
    sandbox.commit(".");
    for file in ["vendor/white.h", "include/white.h", "src/white.c"] {
        sandbox.replace(file, "255", "254");
    }
    sandbox.commit("vendor");
    let index = std::fs::read(sandbox.path(".git/index")).unwrap();
    for index in 0..heads.len() {
        assert_told_apart(&sandbox, &mut sandbox.command(&format!("{GATE} bench/k{index}.c")));
    }
    assert_eq!(index, std::fs::read(sandbox.path(".git/index")).unwrap());
    assert_eq!(sandbox.read("src/white.c"), "int white = 254;");
}

#[test]
fn the_old_manifest_gives_the_old_file_and_options() {
    let Some(sandbox) = project("k = 'first.py@WHITE=255'") else { return };
    sandbox.write("first.py", "WHITE = 0\ndef run(image): return WHITE - image");
    sandbox.commit(".");
    sandbox.tool("git mv first.py second.py");
    sandbox.replace("experiment.toml", "first.py@WHITE=255", "second.py@WHITE=254");
    assert_told_apart(&sandbox, &mut sandbox.command(&format!("{GATE} k")));
}

#[test]
fn a_shader_has_its_old_launch_and_its_old_includes() {
    let Some(sandbox) =
        project("k = { file = 'k.comp', groups = ['width / 8', 'height / 8'] }").filter(|_| has_gpu())
    else {
        return;
    };
    sandbox.write("old.glsl", "const uint WHITE = 255;");
    sandbox.write(
        "k.comp",
        "#version 450\n#extension GL_GOOGLE_include_directive : require\n#include \"old.glsl\"
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, r8ui) uniform readonly uimage2D image;
layout(binding = 1, r8ui) uniform writeonly uimage2D result;
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    if (all(lessThan(at, imageSize(image)))) imageStore(result, at, WHITE - imageLoad(image, at));
}",
    );
    sandbox.commit(".");
    sandbox.tool("git mv old.glsl new.glsl");
    sandbox.replace("k.comp", "old.glsl", "new.glsl");
    sandbox.replace("k.comp", "= 8", "= 16");
    sandbox.replace("experiment.toml", "/ 8", "/ 16");
    sandbox.expect(&format!("{GATE} k"), 0, "PASS: k is as accurate");
    sandbox.replace("new.glsl", "255", "254");
    assert_told_apart(&sandbox, &mut sandbox.command(&format!("{GATE} k.comp")));
}

#[test]
fn opencl_has_the_old_headers_of_its_include_path() {
    let Some(sandbox) = project("k = 'k.cl'").filter(|_| has_runtime("opencl")) else { return };
    sandbox.write("include/white.h", "#define WHITE 255");
    let kernel = "__kernel void k(__global const uchar *image, __global uchar *out) { out[get_global_id(0)] = WHITE - image[get_global_id(0)]; }";
    sandbox.write(
        "k.cl",
        format!("//! flags -I{}\n#include <white.h>\n{kernel}", sandbox.path("include").display()),
    );
    sandbox.commit(".");
    sandbox.replace("include/white.h", "255", "254");
    assert_told_apart(&sandbox, &mut sandbox.command(&format!("{GATE} k")));
}

#[test]
fn unchanged_code_says_so_and_a_file_that_git_ignores_must_be_shared() {
    let Some(sandbox) = project("k = 'k.c'\nbuilt = 'built.c'") else { return };
    sandbox.write_c("k.c", "#define WHITE 255", INVERTS);
    sandbox.write_c("built.c", "#include \"build/white.h\"", INVERTS);
    sandbox.write("build/white.h", "#define WHITE 255");
    sandbox.commit(".");
    sandbox.write("README", "Another file has changed.");
    sandbox.expect(&format!("{GATE} k"), 0, "PASS: k is unchanged");
    sandbox.expect(&format!("{GATE} built"), 3, "it reads build/white.h, which git ignores");
    sandbox.expect(&format!("{GATE} built --share build"), 0, "PASS: built is unchanged");
}

#[test]
fn a_shallow_clone_gets_advice() {
    let Some(sandbox) = project("") else { return };
    sandbox.commit(".");
    sandbox.write("README", "");
    sandbox.commit(".");
    sandbox.tool(&format!("git clone -q --depth 1 'file://{}' build", sandbox.path("").display()));
    let mut command = sandbox.command(&format!("{GATE} ref").replace("HEAD", "HEAD~1"));
    expect(command.current_dir(sandbox.path("build")), 2, "this clone is shallow, so fetch it");
}

#[test]
fn a_reference_that_changes_with_the_kernel_is_taken_from_the_old_project() {
    let Some(sandbox) = with_a_package("from mylib import WHITE\ndef run(image): return WHITE - image")
    else {
        return;
    };
    let gate = || {
        let mut command = sandbox.command(&format!("{GATE} k"));
        command.env("PYTHONPATH", sandbox.path("src"));
        command
    };
    let manifest = sandbox.read("experiment.toml");
    let others = manifest.lines().filter(|line| !line.starts_with("reference")).collect::<Vec<_>>();
    sandbox.write("experiment.toml", format!("reference = 'k'\n{}", others.join("\n")));
    sandbox.tool("git add experiment.toml");
    sandbox.tool("git -c user.name=a -c user.email=a@example.org commit -qm reference");
    assert_told_apart(&sandbox, &mut gate());
    expect(&mut gate(), 1, "The reference is that of HEAD");
}

#[test]
fn another_checkout_of_the_project_is_no_old_version() {
    let Some(sandbox) = with_a_package("import mylib\ndef run(image): return 255 - image") else { return };
    sandbox.tool("git clone -q . build/main");
    let mut command = sandbox.command(&format!("{GATE} k"));
    let elsewhere = Sandbox::new();
    std::fs::rename(sandbox.path("build/main"), elsewhere.path("main")).unwrap();
    expect(command.env("PYTHONPATH", elsewhere.path("main/src")), 3, "copy of src/mylib/__init__.py");
}

#[test]
fn a_library_that_is_built_outside_the_repository_is_named() {
    let Some(sandbox) = project("k = 'k.c'") else { return };
    let outside = tempfile::Builder::new().prefix("built").tempdir().unwrap();
    let object = outside.path().join("white.o").display().to_string();
    sandbox.write("white.c", "int white = 255;");
    sandbox.write_c("k.c", &format!("//! flags '{object}'\nextern int white;\n#define WHITE white"), INVERTS);
    sandbox.commit(".");
    sandbox.tool(&format!("cc -fPIC -c white.c -o '{object}'"));
    sandbox.expect(&format!("{GATE} k"), 0, "is unchanged");
    sandbox.replace("white.c", "255", "0xff");
    sandbox.expect(&format!("{GATE} k"), 3, "white.o, from outside the repository, and white.c has changed");
    sandbox.expect(&format!("{GATE} k --share '{object}'"), 0, "is unchanged");
}

#[test]
fn a_path_in_the_environment_leads_to_the_old_tree() {
    let Some(sandbox) =
        with_a_package("import os\ndef run(image): return int(open(os.environ['WHITE']).read()) - image")
    else {
        return;
    };
    assert_told_apart(
        &sandbox,
        sandbox.command(&format!("{GATE} k")).env("WHITE", sandbox.path("src/white.txt")),
    );
}
