//! Races a Rust kernel of your own: `cargo run --release --example own_kernel -- --variants cpu-bound,my-bands`.
//! Every command works too, such as `… -- check stencil --variants my-bands`.

use kernelscope::{Cpu, Fidelity, Job, Outputs, Registry, Result, Variant};

fn my_bands(job: &Job, cpu: &Cpu, outputs: &mut Outputs) -> Result<()> {
    let image = job.plane::<f32>("image")?;
    let radius: isize = job.params().get("radius")?;
    cpu.bands(outputs.values_mut::<f32>("sum")?, image.width, |first_row, band| {
        for (y, row) in (first_row as isize..).zip(band.chunks_mut(image.width)) {
            for (x, sum) in (0..).zip(row) {
                let window =
                    (-radius..=radius).flat_map(|dy| (-radius..=radius).map(move |dx| (x + dx, y + dy)));
                *sum = window.map(|(x, y)| image.clamped(x, y)).sum();
            }
        }
    });
    Ok(())
}

fn main() -> Result<std::process::ExitCode> {
    let mut registry = Registry::built_in();
    let variant = Variant::cpu("my-bands", Fidelity::Rounding, my_bands).threaded();
    registry.add_variant(
        "stencil",
        variant.summary("Plain loops on every core.").code(include_str!("own_kernel.rs")),
    )?;
    Ok(kernelscope::main(registry))
}
