//! Four ways to look at a field of vectors, and one block's whole cost surface.

use std::sync::Arc;

use super::block::Frames;
use super::definition::field;
use crate::data::{Array, DType, Job, Outputs};
use crate::error::Result;
use crate::view::{Inset, Layer, Mark, MarkKind, View};

pub const NAMES: [&str; 4] = ["Arrows", "Flow", "SAD", "Residual"];
/// The mean difference a pixel at which the heat maps are at their hottest.
const HOT_LEVELS: f32 = 32.0;

pub fn view(index: usize, job: &Job, got: &Outputs, want: &Outputs) -> Result<View> {
    let frames = Frames::of(job)?;
    let flow =
        View::of(job.size, Layer::vectors(got.array("vectors")?, frames.range as f32, frames.side), "px");
    let choices = Some(flow.values.clone());
    let view = match index {
        0 => View {
            shown: Layer::grey(job.input("current")?, 400.0),
            marks: arrows(&frames, got, want)?,
            arrows: true,
            ..flow
        },
        1 => flow,
        2 => {
            let hottest = HOT_LEVELS * frames.side.pow(2) as f32;
            View::of(job.size, Layer::heat(got.array("sad")?, hottest, frames.side), "SAD")
        }
        _ => View::of(job.size, Layer::heat(&Arc::new(residual(&frames, got)?), HOT_LEVELS, 1), "levels"),
    };
    Ok(View { choices, ..view })
}

/// Each arrow runs from where the block was to where it is.
fn arrows(frames: &Frames, got: &Outputs, want: &Outputs) -> Result<Arc<[Mark]>> {
    let marks =
        frames.corners().zip(field(got)?.zip(field(want)?)).map(|((x, y), ((vector, _), (wanted, _)))| {
            let to = [x, y].map(|corner| (corner + frames.side / 2) as f32);
            let from = [0, 1].map(|axis| to[axis] + vector[axis].clamp(-99, 99) as f32);
            Mark { from, to, kind: if vector == wanted { MarkKind::Agrees } else { MarkKind::Missing } }
        });
    Ok(marks.collect())
}

fn residual(frames: &Frames, got: &Outputs) -> Result<Array> {
    let width = frames.current.width;
    let mut residual = Array::zeroed(DType::F32, &[frames.current.height, width]);
    let pixels = residual.values_mut::<f32>();
    for ((x, y), (vector, _)) in frames.corners().zip(field(got)?) {
        let block = frames.block(x, y);
        for row in 0..frames.side {
            let out = &mut pixels[(y + row) * width + x..][..frames.side];
            if !block.allows(vector) {
                out.fill(f32::NAN);
                continue;
            }
            for (out, (a, &b)) in
                out.iter_mut().zip(block.current_row(row).iter().zip(block.previous_row(vector, row)))
            {
                *out = a.abs_diff(b).into();
            }
        }
    }
    Ok(residual)
}

pub fn costs(job: &Job, at: [usize; 2]) -> Option<Inset> {
    let frames = Frames::of(job).ok()?;
    if at[0] / frames.side >= frames.columns || at[1] / frames.side >= frames.rows {
        return None;
    }
    let [x, y] = at.map(|pixel| pixel / frames.side * frames.side);
    let block = frames.block(x, y);
    let reach = -frames.range..=frames.range;
    let vectors = reach.clone().flat_map(|dy| reach.clone().map(move |dx| [dx, dy]));
    let sads =
        vectors.map(|vector| if block.allows(vector) { block.plain_sad(vector) as f32 } else { f32::NAN });
    let mut costs = Layer::heat(&Arc::new(Array::collect(&[reach.clone().count(); 2], sads)), 1.0, 1);
    costs.range = costs.extent();
    Some(Inset { title: format!("SAD of the block at ({x}, {y})"), costs, square: [x, y, frames.side] })
}
