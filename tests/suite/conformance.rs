//! Every variant in the registry, held to its fidelity.

use kernelscope::data::{Array, Frame, Params, Picture, Size};
use kernelscope::engine::check::{Checklist, check};
use kernelscope::engine::finding::{Finding, Tried};
use kernelscope::engine::loaded::LoadedVariant;
use kernelscope::runtime::Processor;
use kernelscope::runtime::wgpu::GpuChoice;
use kernelscope::service::Hardware;
use kernelscope::variant::{Case, Experiment};
use kernelscope::{Cpu, Fidelity, Job, Outputs, Variant};
use proptest::prelude::*;

use crate::support::{engine, has_gpu, in_repository};

fn findings(
    hardware: &Hardware,
    experiment: &Experiment,
    specs: &[String],
    cases: Vec<Case>,
) -> Vec<(Fidelity, String, Finding)> {
    let variants = LoadedVariant::resolve_all(experiment, specs).unwrap();
    let reference = LoadedVariant::reference(experiment).unwrap();
    let checked: Vec<_> = variants.iter().collect();
    let list = Checklist { cases, ..Checklist::default() };
    let found =
        check(&mut engine(hardware), experiment, &reference, &checked, list, &mut |_, _| true).unwrap();
    let named = |(loaded, finding): (&LoadedVariant, Finding)| {
        (loaded.variant.fidelity(), format!("{}/{}", experiment.name, loaded.spec), finding)
    };
    variants.iter().zip(found).map(named).collect()
}

fn names(experiment: &Experiment, processor: Processor) -> Vec<String> {
    experiment.variants[1..]
        .iter()
        .filter(|variant| variant.processor() == processor)
        .map(|variant| variant.name().into())
        .collect()
}

/// Each passes or, if it is flawed, is caught. Returns those that could not run at all.
fn conform(hardware: &Hardware, processor: Processor, seed: u64) -> Vec<String> {
    let mut unavailable = Vec::new();
    for experiment in crate::support::registry().experiments() {
        for (fidelity, name, finding) in
            findings(hardware, experiment, &names(experiment, processor), experiment.definition.cases(seed))
        {
            match (fidelity, finding) {
                (Fidelity::Flawed, Finding::Caught(_)) | (_, Finding::Passed(Tried { cases: 10.., .. })) => {}
                (_, Finding::Unavailable(_)) => unavailable.push(name),
                (_, finding) => panic!("{name}: {finding}"),
            }
        }
    }
    unavailable
}

#[test]
fn cpu_variants_conform() {
    assert!(conform(&Hardware { threads: Some(3), ..Hardware::default() }, Processor::Cpu, 1).is_empty());
}

#[test]
fn cpu_variants_conform_without_intrinsics() {
    assert!(conform(&Hardware { portable: true, ..Hardware::default() }, Processor::Cpu, 2).is_empty());
}

#[test]
fn kernels_with_code_for_avx512_conform_without_it() {
    for (experiment, variant) in [("motion", "cpu-simd"), ("motion", "cpu-pruned"), ("stencil", "cpu-simd")] {
        let experiment = crate::support::registry().find(experiment).unwrap();
        let (specs, cases) = ([format!("{variant}@no-avx512")], experiment.definition.cases(5));
        for (_, name, finding) in findings(&Hardware::default(), &experiment, &specs, cases) {
            assert!(matches!(finding, Finding::Passed(Tried { cases: 10.., .. })), "{name}: {finding}");
        }
    }
}

#[test]
fn gpu_variants_conform() {
    if has_gpu() {
        assert_eq!(conform(&Hardware::default(), Processor::Gpu, 3), [""; 0]);
    }
}

#[test]
fn gpu_variants_conform_unchecked_and_with_every_option_off() {
    let hardware = Hardware {
        unchecked: true,
        gpu: GpuChoice { baseline: true, ..GpuChoice::default() },
        ..Hardware::default()
    };
    if has_gpu() {
        assert_eq!(conform(&hardware, Processor::Gpu, 4), ["interpolate/gpu-sampler-float"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn on_gl_each_variant_conforms_or_says_why_it_cannot_run() {
    let gpu = GpuChoice { backend: Some("gl".into()), ..GpuChoice::default() };
    if has_gpu() {
        let unavailable = conform(&Hardware { gpu, ..Hardware::default() }, Processor::Gpu, 6);
        assert!(unavailable.iter().all(|name| name.starts_with("interpolate/")), "{unavailable:?}");
    }
}

#[test]
fn wide_stencils_conform_wherever_the_row_ends_in_a_strip() {
    let experiment = crate::support::registry().find("stencil").unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    for (index, width) in (502..532).chain([1023, 1024, 1025]).enumerate() {
        let noise = Array::collect(&[19, width], std::iter::repeat_with(|| random.u8(..)));
        let frame = Frame::new(0, Picture::new(noise), None);
        let params = Params::default().with("radius", 2 + index % 7);
        let cases = vec![Case {
            label: width.to_string(),
            job: experiment.task_for(&frame, &params, &[]).unwrap().job,
        }];
        let specs = ["cpu-simd".into(), "cpu-threads@portable".into()];
        for (_, name, finding) in findings(&Hardware::default(), &experiment, &specs, cases) {
            assert_eq!(finding, Finding::Passed(Tried { cases: 1, ..Tried::default() }), "{name}");
        }
    }
}

/// Wider than a strip, and large enough for streaming stores.
#[test]
fn tuned_variants_conform_on_a_frame_larger_than_the_cache() {
    let mut random = fastrand::Rng::with_seed(5);
    let [whole_vectors, whole_lines] = [4104, 4112].map(|width| {
        let size = Size { width, height: 2500 };
        let noise = Array::collect(&size.shape(), std::iter::repeat_with(|| random.u8(..)));
        (size, Frame::new(0, Picture::new(noise), None))
    });
    for (name, params, (size, frame)) in [
        ("stencil", Params::default(), &whole_vectors),
        ("stencil", Params::default(), &whole_lines),
        ("stencil", Params::default().with("radius", 2), &whole_vectors),
        ("interpolate", Params::default(), &whole_vectors),
        ("interpolate", Params::default().with("zoom", 0.5), &whole_vectors),
        ("mask", Params::default(), &whole_vectors),
    ] {
        let experiment = crate::support::registry().find(name).unwrap();
        let cases = vec![Case {
            label: size.to_string(),
            job: experiment.task_for(frame, &params, &[]).unwrap().job,
        }];
        for (_, name, finding) in findings(&Hardware::default(), &experiment, &["cpu-threads".into()], cases)
        {
            assert_eq!(finding, Finding::Passed(Tried { cases: 1, ..Tried::default() }), "{name}");
        }
    }
}

#[test]
fn every_built_in_shader_runs_from_its_path() {
    if !has_gpu() {
        return;
    }
    for experiment in crate::support::registry().experiments() {
        let path =
            |name| in_repository(&format!("shaders/{}/{name}.wgsl", experiment.name)).display().to_string();
        let specs: Vec<_> = names(experiment, Processor::Gpu).into_iter().map(path).collect();
        let cases = vec![Case { label: "small".into(), job: experiment.small_task().unwrap().job }];
        for (fidelity, name, finding) in findings(&Hardware::default(), experiment, &specs, cases) {
            assert!(
                matches!(finding, Finding::Passed(Tried { cases: 1, .. }))
                    || (fidelity == Fidelity::Flawed
                        && !matches!(finding, Finding::Failed { .. } | Finding::Refused(_))),
                "{name}: {finding}"
            );
        }
    }
}

#[test]
fn a_wrong_lazy_or_panicking_kernel_fails_alone() {
    let mut registry = crate::support::registry();
    let zeros =
        |_: &Job, _: &Cpu, outputs: &mut Outputs| outputs.values_mut::<f32>("sum").map(|sum| sum.fill(0.0));
    registry.add_variant("stencil", Variant::cpu("zeros", Fidelity::Rounding, zeros)).unwrap();
    registry
        .add_variant(
            "stencil",
            Variant::cpu("lazy", Fidelity::Rounding, |_: &Job, _: &Cpu, _: &mut Outputs| Ok(())),
        )
        .unwrap();
    registry
        .add_variant(
            "stencil",
            Variant::cpu("panics", Fidelity::Rounding, |_: &Job, _: &Cpu, _: &mut Outputs| {
                panic!("on purpose")
            }),
        )
        .unwrap();
    let experiment = registry.find("stencil").unwrap();
    let specs = ["zeros", "lazy", "panics", "cpu-simd"].map(String::from);
    let found = findings(&Hardware::default(), &experiment, &specs, experiment.definition.cases(0));
    for ((_, name, finding), words) in
        found.iter().zip(["it gives 0 for", "wrote nothing", "on purpose", "ok,"])
    {
        assert!(
            finding.to_string().contains(words) && finding.is_failure() == (words != "ok,"),
            "{name}: {finding}"
        );
    }
}

#[test]
fn a_flaw_that_no_case_shows_is_a_failure() {
    let experiment = crate::support::registry().find("stencil").unwrap();
    let unpadded = vec![Case { label: "unpadded".into(), job: experiment.small_task().unwrap().job }];
    assert_eq!(
        findings(&Hardware::default(), &experiment, &["cpu-assumed-stride".into()], unpadded)[0].2,
        Finding::Escaped
    );
}

#[test]
fn gpu_variants_come_back_after_the_device_is_lost() {
    if !has_gpu() {
        return;
    }
    let mut engine = engine(&Hardware::default());
    let experiment = crate::support::registry().find("mask").unwrap();
    let mut variant = LoadedVariant::resolve(&experiment, "gpu-vec4").unwrap();
    let task = experiment.small_task().unwrap();
    let before = variant.outputs(&mut engine, &task).unwrap();
    kernelscope::runtime::wgpu::device(&mut engine.host).unwrap().destroy();
    let after = variant.outputs(&mut engine, &task).unwrap();
    assert_eq!(before.array("masked").unwrap().bytes(), after.array("masked").unwrap().bytes());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]
    #[test]
    fn cpu_variants_conform_on_any_frame_and_parameters((width, height) in (1usize..140, 1usize..50), levels in 1u16..=u16::MAX, seed: u64, threads in 1usize..6) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut picture = || Picture::new(Array::collect(&[height, width, 4], std::iter::repeat_with(|| random.u16(..levels))));
        let frame = Frame::new(1, picture(), Some(picture()));
        for experiment in crate::support::registry().experiments() {
            let params = experiment.params.iter().fold(Params::default(), |params, spec| match spec.kind {
                kernelscope::data::ParamKind::Integer { min, max } => params.with(&spec.name, random.i64(min..=max.min(min + 20))),
                kernelscope::data::ParamKind::Real { min, max } => params.with(&spec.name, (random.f64() * 8.0 - 2.0).clamp(min, max)),
                _ => params,
            });
            let cases = vec![Case { label: format!("{params:?}"), job: experiment.task_for(&frame, &params, &[]).unwrap().job }];
            for (fidelity, name, finding) in findings(&Hardware { threads: Some(threads), ..Hardware::default() }, experiment, &names(experiment, Processor::Cpu), cases) {
                prop_assert!(!matches!(finding, Finding::Failed { .. } | Finding::Refused(_)) && (fidelity == Fidelity::Flawed || !finding.is_failure()), "{}: {}", name, finding);
            }
        }
    }
}
