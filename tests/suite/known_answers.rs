//! The references against cases worked out on paper, and the model against NVIDIA's values.

use kernelscope::data::{Array, Element, Job, Params, Size};
use kernelscope::variant::Promise;

use crate::support::run;

fn job(width: usize, height: usize, params: &[(&str, &str)]) -> Job {
    Job::new(
        Size { width, height },
        &params.iter().fold(Params::default(), |params, (name, value)| params.with(name, value)),
    )
}

fn values<T: Element>(experiment: &str, variant: &str, job: Job, output: &str) -> Vec<T> {
    run(experiment, variant, job).array(output).unwrap().values().to_vec()
}

#[test]
fn the_stencil_counts_edge_pixels_again() {
    // The top left pixel sees 1 four times, 2 and 3 twice each, and 4 once.
    let job =
        job(2, 2, &[("row_padding", "3")]).with("image", Array::collect(&[2, 2], [1.0f32, 2.0, 3.0, 4.0]));
    assert_eq!(values::<f32>("stencil", "reference", job, "sum"), [18.0, 21.0, 24.0, 27.0]);
}

#[test]
fn the_warp_turns_and_zooms_about_the_centre() {
    let warp = |params| {
        values::<f32>(
            "interpolate",
            "reference",
            job(2, 2, params).with("image", Array::collect(&[2, 2], [0u8, 40, 80, 120])),
            "warped",
        )
    };
    assert_eq!(warp(&[("zoom", "2"), ("angle", "0")]), [30.0, 50.0, 70.0, 90.0]);
    assert_eq!(warp(&[("zoom", "2"), ("angle", "90")]), [50.0, 90.0, 30.0, 70.0]);
}

#[test]
fn the_fixed_point_model_gives_the_values_measured_on_nvidia() {
    let texels = [11u8, 12, 13, 21, 22, 23, 31, 32, 33, 251, 252, 253];
    let bytes = Array::collect(&[4, 3], texels);
    let words = Array::collect(&[4, 3], texels.map(u16::from));
    for (image, shift, row, column) in [
        (&bytes, "shift_x", [11.502, 12.502, 13.0], [11.502, 21.502, 31.502, 251.502]),
        (&words, "shift_x", [12.0, 13.0, 13.0], [12.0, 22.0, 32.0, 252.0]),
        (&bytes, "shift_y", [16.0, 17.0, 18.0], [16.0, 26.0, 141.0, 251.0]),
        (&words, "shift_y", [16.0, 17.0, 18.0], [16.0, 26.0, 141.0, 251.0]),
    ] {
        let job = job(3, 4, &[("zoom", "1"), ("angle", "0"), (shift, "0.5")]).with("image", image.clone());
        let warped: Vec<f64> = values::<f32>("interpolate", "cpu-fixed-point", job, "warped")
            .iter()
            .map(|&value| (f64::from(value) * 1e3).round() / 1e3)
            .collect();
        assert_eq!(
            (&warped[..3], [0, 3, 6, 9].map(|index| warped[index])),
            (&row[..], column),
            "{image:?} {shift}"
        );
    }
}

#[test]
fn the_rounding_bound_does_not_let_the_staircase_pass() {
    let experiment = crate::support::registry().find("interpolate").unwrap();
    let job = job(1920, 2, &[("zoom", "16")])
        .with("image", Array::collect(&[2, 1920], (0..1920).chain(0..1920).map(|x: u16| 30_000 + x)));
    let [got, want] =
        ["cpu-fixed-point", "reference"].map(|variant| run("interpolate", variant, job.clone()));
    let accuracy =
        experiment.compare(&experiment.task(job).unwrap(), &got, &want, Promise::Rounding).unwrap();
    assert!(!accuracy.passed && accuracy.max_error < 0.51);
}

#[test]
fn the_mask_keeps_only_what_is_less_and_the_original_is_off_by_one_float() {
    let background = [0.099_999_99f32, 0.099_999_994, 0.1, f32::NAN];
    let job = job(4, 1, &[("fill", "01020304")])
        .with("image", Array::collect(&[1, 4, 4], [9u8; 16]))
        .with("background", Array::collect(&[1, 4], background));
    let kept = [9u8; 4];
    let filled = [1, 2, 3, 4];
    assert_eq!(
        values::<u8>("mask", "reference", job.clone(), "masked"),
        [kept, kept, filled, filled].concat()
    );
    assert_eq!(values::<u8>("mask", "cpu-original", job, "masked"), [kept, filled, filled, filled].concat());
}

#[test]
fn motion_breaks_ties_by_length_then_dy_then_dx() {
    // The middle block's dot is at (12, 12). Each further dot in its window costs 100.
    let dots = |at: &[(usize, usize)]| {
        Array::collect(
            &[24, 24],
            (0..576).map(|index| if at.contains(&(index % 24, index / 24)) { 100u8 } else { 0 }),
        )
    };
    for (previous, vector, sad) in [
        (&[(14, 11)][..], [2, -1], 0),
        (&[(13, 12), (12, 11)], [0, -1], 100),
        (&[(13, 12), (11, 12)], [-1, 0], 100),
        (&[(12, 10), (13, 12)], [1, 0], 100),
    ] {
        let outputs = run(
            "motion",
            "reference",
            job(24, 24, &[("block", "8"), ("range", "2")])
                .with("current", dots(&[(12, 12)]))
                .with("previous", dots(previous)),
        );
        assert_eq!(
            (
                outputs.array("vectors").unwrap().values::<[i32; 2]>()[4],
                outputs.array("sad").unwrap().values::<u32>()[4]
            ),
            (vector, sad)
        );
    }
}

#[test]
fn angles_match_round_the_circle_and_magnitudes_do_not() {
    let points = |points: &[u32]| Array::collect(&[1, 60, 2], points.iter().copied());
    let job = job(1, 1, &[("angle_tolerance", "2"), ("magnitude_tolerance", "5")])
        .with("probe", points(&[255, 0, 100, 50]))
        .with("probe_count", Array::collect(&[1], [2u32]))
        .with("candidate", points(&[1, 5, 2, 0, 255, u32::MAX, 98, 45, 100, 50]))
        .with("candidate_count", Array::collect(&[1], [4u32]));
    assert_eq!(values::<u32>("match", "reference", job, "pairs"), [0, 0, 0, 0, 1, 3]);
}
