//! Where each output pixel samples the image.

use crate::data::{Element, Job, Plane};

#[derive(Clone, Copy)]
pub struct Warp {
    pub centre: [f64; 2],
    /// Where the centre samples.
    pub origin: [f64; 2],
    /// The angle's cosine and sine, over the zoom.
    pub cos: f64,
    pub sin: f64,
    pub last: [f64; 2],
}

impl Warp {
    pub fn of(job: &Job) -> Self {
        let params = job.params();
        let last = [job.size.width, job.size.height].map(|side| (side - 1) as f64);
        let centre = last.map(|last| last / 2.0);
        let (sin, cos) = params.number("angle").to_radians().sin_cos();
        let origin = [centre[0] + params.number("shift_x"), centre[1] + params.number("shift_y")];
        Self { centre, origin, cos: cos / params.number("zoom"), sin: sin / params.number("zoom"), last }
    }

    /// Not yet clamped to the image.
    #[inline(always)]
    pub fn source(&self, x: usize, y: usize) -> [f64; 2] {
        let dx = f64::from(x as i32) - self.centre[0];
        let dy = f64::from(y as i32) - self.centre[1];
        [self.origin[0] + dx * self.cos - dy * self.sin, self.origin[1] + dx * self.sin + dy * self.cos]
    }
}

/// Compiles `$body` for both depths, and runs the one that the job's image has.
macro_rules! with_image {
    ($job:expr, |$image:ident| $body:expr) => {
        if let Ok($image) = $job.plane::<u8>("image") {
            Ok($body)
        } else {
            $job.plane::<u16>("image").map(|$image| $body)
        }
    };
}
pub(super) use with_image;

/// The four texels from `(x, y)`, by rows, clamped to the image.
#[inline(always)]
pub fn corners<T: Element>(image: Plane<T>, x: usize, y: usize) -> [[T; 2]; 2] {
    let right = (x + 1).min(image.width - 1);
    let top = y * image.stride;
    let bottom = (y + 1).min(image.height - 1) * image.stride;
    [[image.data[top + x], image.data[top + right]], [image.data[bottom + x], image.data[bottom + right]]]
}
