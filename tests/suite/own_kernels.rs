//! Users' shaders, libraries and experiments, right and wrong.

use kernelscope::engine::loaded::LoadedVariant;
use kernelscope::service::Hardware;
use kernelscope::{Cpu, Fidelity, Job, Outputs, Variant};

use crate::support::{Sandbox, engine, has_gpu, in_repository};

pub fn compile(sandbox: &Sandbox, name: &str, source: &str) {
    sandbox.write("kernel.c", source);
    sandbox
        .tool(&format!("cc -O2 -shared -fPIC '-I{}' kernel.c -o {name}", in_repository("assets").display()));
}

/// The C example, with `statement` run first.
pub fn build_stencil(sandbox: &Sandbox, name: &str, statement: &str) {
    let example = std::fs::read_to_string(in_repository("examples/native/stencil.c")).unwrap();
    compile(sandbox, name, &example.replace("if (!image", &format!("{statement} if (!image")));
}

#[test]
fn the_native_examples_pass_and_race() {
    let sandbox = Sandbox::new();
    build_stencil(&sandbox, "stencil.so", "");
    sandbox.tool(&format!(
        "rustc -O -D warnings --crate-type cdylib '{}' -o mask.so",
        in_repository("examples/native/mask.rs").display()
    ));
    sandbox.expect("check stencil --variants stencil.so", 0, "ok, 56 cases");
    sandbox.expect("check mask --variants mask.so", 0, "ok, 71 cases");
    sandbox.expect(
        "bench stencil --variants cpu-simd,stencil.so --size 64x64 --seconds 0.1",
        0,
        "stencil.so",
    );
}

#[test]
fn each_fault_of_a_library_is_named() {
    let sandbox = Sandbox::new();
    for (source, words) in [
        ("int other;", "lacks the symbol `kernelscope_abi_version`"),
        ("int kernelscope_abi_version(void) { return 7; }", "ABI version 7"),
    ] {
        compile(&sandbox, "bad.so", source);
        sandbox.expect("check stencil --variants bad.so", 2, words);
    }
    for (statement, words) in [
        ("*(volatile int *)0 = 1;", "it crashed"),
        ("static int calls; for (volatile int spin = calls++; spin;) {}", "did not finish"),
        ("((float *)sum->data)[sum->shape[0] * sum->row_stride] = 1;", "wrote outside `sum`"),
        ("*(float *)image->data = -1;", "wrote to its input"),
        ("return 0;", "wrote nothing"),
        ("return 5;", "error code 5"),
    ] {
        build_stencil(&sandbox, "bad.so", statement);
        assert!(
            sandbox.expect("check stencil --variants bad.so,cpu-simd", 1, words).contains("ok, 56 cases")
        );
    }
}

#[test]
fn a_crash_on_a_later_frame_costs_only_that_frame() {
    let sandbox = Sandbox::new();
    build_stencil(&sandbox, "late.so", "static int calls; if (++calls == 3) *(volatile int *)0 = 1;");
    let mut engine = engine(&Hardware::default());
    let experiment = crate::support::registry().find("stencil").unwrap();
    let mut variant =
        LoadedVariant::resolve(&experiment, &sandbox.path("late.so").display().to_string()).unwrap();
    let task = experiment.small_task().unwrap();
    assert_eq!([(); 4].map(|()| variant.outputs(&mut engine, &task).is_ok()), [true, true, false, true]);
}

#[test]
fn each_fault_of_a_shader_is_named() {
    if !has_gpu() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.expect("fork stencil --variant gpu-buffer --out mine.wgsl", 0, "");
    sandbox.expect("fork stencil --variant gpu-tiled --out mine.wgsl", 2, "exists");
    let good = sandbox.read("mine.wgsl").replace("//! summary", "//");
    sandbox.write("mine.wgsl", format!("\u{feff}{}", good.replace('\n', "\r\n")));
    sandbox.expect("check stencil --variants mine.wgsl", 0, "ok, 56 cases");
    let line = good.lines().position(|line| line.contains("var total")).unwrap() + 1;
    for (from, to, status, words) in [
        ("var total = 0.0;", "var total = zero;", 2, &*format!("mine.wgsl:{line}:17")),
        ("sum", "sums", 0, "ok, 56 cases"),
        ("GROUP_X: u32 = 64", "GROUP_X: u32 = 6400", 2, "over this adapter's limit"),
        ("//! use ", "//! uze ", 2, "mine.wgsl:3:5"),
        ("!inside(at)", "at.x >= 0", 1, "wrote nothing"),
        ("= total;", "= bitcast<f32>(0x7fc00000 | params.width);", 1, "gives NaN"),
        ("= total;", "= total; sum[params.width * params.height + 8] = 1.0;", 1, "past the end of `sum`"),
        ("dx <= radius; dx++", "dx <= radius; dx += params.width / 99999", 1, "FAILED"),
    ] {
        // An endless loop could reset a real display driver.
        if to.contains("99999") && !engine(&Hardware::default()).host.adapter().unwrap().software {
            continue;
        }
        sandbox.write("mine.wgsl", good.replace(from, to));
        sandbox.expect("check stencil --variants mine.wgsl", status, words);
    }
    sandbox.write(
        "mine.wgsl",
        good.replace("read> image", "read_write> image").replace("= total;", "= total; image[0] = 0.0;"),
    );
    sandbox.expect(
        "check stencil --variants mine.wgsl",
        2,
        "`image` is an input, and this shader writes to it",
    );
}

#[test]
fn tune_never_picks_a_wrong_combination() {
    if has_gpu() {
        let sandbox = Sandbox::new();
        let shader = std::fs::read_to_string(in_repository("shaders/mask/gpu-select.wgsl")).unwrap();
        sandbox.write(
            "mine.wgsl",
            shader.replace("GROUP: 64, 128, 256", "STRIDE: 2, 1").replace("id.x;", "id.x * STRIDE;")
                + "override STRIDE: u32 = 1;",
        );
        assert!(
            sandbox
                .expect(
                    "tune mask --variant mine.wgsl --size 64x64 --seconds 0.1",
                    0,
                    "is mine.wgsl@STRIDE=1"
                )
                .contains("wrong")
        );
    }
}

#[test]
fn a_new_experiment_works_in_every_command() {
    let sandbox = Sandbox::new();
    sandbox.expect("new blur", 0, "--experiment=blur");
    sandbox.expect("new blur", 2, "already exists");
    sandbox.expect("list blur", 0, "sigma");
    if has_gpu() {
        assert_eq!(sandbox.expect("check blur", 0, "").matches("ok, ").count(), 3);
        sandbox.expect("run blur --variant separable --set sigma=2 --size 40x30 --out o", 0, "");
        assert!(sandbox.path("o/blurred.npy").exists());
        sandbox.expect("bench blur --size 40x30 --seconds 0.1", 0, "linear-sampling");
    }
}

#[test]
fn a_mistake_in_the_manifest_names_its_line_and_key() {
    let sandbox = Sandbox::new();
    sandbox.expect("new blur", 0, "");
    let good = sandbox.read("blur/experiment.toml");
    for (from, to, words) in [
        ("title =", "titel =", "line 3"),
        ("default = 1.5", "default = 9.0", "line 15, key `sigma`"),
        ("= \"direct\"", "= \"best\"", "line 4, key `reference`"),
        ("luma-f32", "luma", "line 9"),
    ] {
        sandbox.write(
            "blur/experiment.toml",
            format!("\u{feff}{}", good.replace(from, to).replace('\n', "\r\n")),
        );
        sandbox.expect("check blur", 2, words);
    }
}

#[test]
fn an_experiment_loads_no_library_without_leave() {
    let sandbox = Sandbox::new();
    build_stencil(&sandbox, "box.so", "");
    let manifest = "format = 1\nreference = 'box'\ninputs.image = 'luma-f32'\noutputs.sum.type = 'f32'\nparams.radius = { default = 1, min = 1, max = 3 }\nvariants.box = 'box.so'";
    sandbox.write("experiment.toml", manifest);
    sandbox.expect("check .", 2, "--allow-native");
    sandbox.expect("check . --allow-native", 0, "ok, 35 cases");
    sandbox.expect("bench . --allow-native --size 8x8 --seconds 0.01 --json r.json", 0, "");
    let command =
        sandbox.json("r.json")["races"][0]["command"].as_str().unwrap().replacen("kernelscope", "", 1);
    sandbox.expect(&command, 0, "box");
}

#[test]
fn libraries_of_one_name_are_told_apart_and_take_no_options() {
    let sandbox = Sandbox::new();
    for folder in ["a", "b"] {
        std::fs::create_dir(sandbox.path(folder)).unwrap();
        build_stencil(&sandbox, &format!("{folder}/k.so"), "");
    }
    let printed = sandbox.expect("bench stencil --variants a/k.so,b/k.so --size 64x64", 0, "Ship ");
    let answer = printed.lines().find(|line| line.starts_with("Ship ")).unwrap();
    assert!(answer.contains("a/k.so") && answer.contains("b/k.so"), "{answer}");
    sandbox.expect("check stencil --variants a/k.so@portable", 2, "takes no options");
    assert_eq!(std::fs::read_dir(sandbox.path("a")).unwrap().count(), 1, "no copy is left behind");
}

#[test]
#[cfg(target_os = "linux")]
fn a_library_that_is_replaced_races_on_as_it_was_and_finds_its_neighbours() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "libhelp.so", "int help(void) { return 0; }");
    build_stencil(&sandbox, "k.so", "int help(void); if (help()) return 9;");
    let assets = in_repository("assets").display().to_string();
    sandbox.tool(&format!("cc -shared -fPIC '-I{assets}' kernel.c -L. -lhelp '-Wl,-rpath,$ORIGIN' -o k.so"));
    let experiment = crate::support::registry().find("stencil").unwrap();
    let mut engine = engine(&Hardware::default());
    let mut variant =
        LoadedVariant::resolve(&experiment, &sandbox.path("k.so").display().to_string()).unwrap();
    sandbox.write("k.so", "half written");
    assert!(variant.outputs(&mut engine, &experiment.small_task().unwrap()).is_ok());
}

#[test]
fn a_library_prints_to_standard_error_reads_nothing_and_gets_the_threads() {
    let sandbox = Sandbox::new();
    let declarations = "int printf(const char *, ...), getchar(void); char *getenv(const char *);";
    let statement = "printf(\"read %d, with %s threads\", getchar(), getenv(\"OMP_NUM_THREADS\"));";
    build_stencil(&sandbox, "k.so", &format!("{declarations} {statement}"));
    let printed = sandbox.expect(
        "run stencil --variant k.so --size 8x8 --threads 3 --out o",
        0,
        "read -1, with 3 threads",
    );
    assert_eq!(printed, "");
}

#[test]
#[cfg(unix)]
fn ctrl_c_spares_the_worker_and_keeps_its_rounds() {
    use std::os::unix::process::CommandExt;
    let sandbox = Sandbox::new();
    // As a terminal does, it signals the program's whole group, well into the race. Each round's first call finds poison.
    let statement = "int kill(int, int), getppid(void); static int calls; if (image->shape[1] == 321 && __builtin_isnan(*(float *)job->outputs->data) && ++calls == 20) kill(-getppid(), 2);";
    build_stencil(&sandbox, "k.so", statement);
    let mut command =
        sandbox.command("bench stencil --variants reference,k.so --size 321x200 --seconds 600 --json r.json");
    crate::support::expect(command.process_group(0), 0, "cancelled");
    let report = sandbox.json("r.json");
    assert_eq!(report["results"][1]["variant"], "k.so");
    assert!(report["races"][0]["rounds"].as_u64() > Some(1) && report["results"][1]["checked"] == true);
}

#[test]
fn a_rust_kernel_on_one_thread_cannot_reach_the_others() {
    let threads = |_: &Job, _: &Cpu, outputs: &mut Outputs| {
        outputs.values_mut::<f32>("sum").map(|sum| sum.fill(rayon::current_num_threads() as f32))
    };
    let mut registry = crate::support::registry();
    registry.add_variant("stencil", Variant::cpu("one", Fidelity::Exact, threads)).unwrap();
    registry.add_variant("stencil", Variant::cpu("all", Fidelity::Exact, threads).threaded()).unwrap();
    let experiment = registry.find("stencil").unwrap();
    let mut engine = engine(&Hardware { threads: Some(3), ..Hardware::default() });
    let seen = ["one", "all"].map(|name| {
        let outputs = LoadedVariant::resolve(&experiment, name)
            .unwrap()
            .outputs(&mut engine, &experiment.small_task().unwrap());
        outputs.unwrap().array("sum").unwrap().values::<f32>()[0]
    });
    assert_eq!(seen, [1.0, 3.0]);
}

#[test]
fn a_rust_kernel_gets_the_size_and_several_outputs_at_once() {
    let kernel = |job: &Job, _: &Cpu, outputs: &mut Outputs| {
        assert!(outputs.several_mut(["sad", "sad"]).is_err() && outputs.several_mut(["sads"]).is_err());
        let [vectors, sad] = outputs.several_mut(["vectors", "sad"])?;
        for (vector, sad) in vectors.values::<i32>()?.chunks_mut(2).zip(sad.values::<u32>()?) {
            vector.copy_from_slice(&[job.width() as i32, job.height() as i32]);
            *sad = job.params().get("block")?;
        }
        Ok(())
    };
    let mut registry = crate::support::registry();
    registry.add_variant("motion", Variant::cpu("mine", Fidelity::Exact, kernel)).unwrap();
    let experiment = registry.find("motion").unwrap();
    let mut variant = LoadedVariant::resolve(&experiment, "mine").unwrap();
    let outputs =
        variant.outputs(&mut engine(&Hardware::default()), &experiment.small_task().unwrap()).unwrap();
    assert_eq!(outputs.array("vectors").unwrap().values::<i32>()[..2], [83, 51]);
    assert_eq!(outputs.array("sad").unwrap().values::<u32>(), [16; 15]);
}
