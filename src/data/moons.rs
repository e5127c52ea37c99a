//! A small problem that can be drawn.

use rand::RngExt;

use super::{Features, Labels};
use crate::error::Result;
use crate::random::{generator, normal};

/// Two interleaved half circles in the plane, with Gaussian noise of this deviation.
///
/// ```
/// let (points, labels) = sublearn::two_moons(100, 0.2, 0)?;
/// assert_eq!((points.rows(), points.columns(), labels.classes()), (100, 2, 2));
/// # Ok::<(), sublearn::Error>(())
/// ```
pub fn two_moons(count: usize, noise: f32, seed: u64) -> Result<(Features, Labels)> {
    let generator = &mut generator(seed, "two moons", 0);
    let classes = Vec::from_iter((0..count).map(|at| at as u32 % 2));
    let point = |&class: &u32| {
        let (sin, cos) = (std::f32::consts::PI * generator.random::<f32>()).sin_cos();
        (if class == 0 {
            [cos, sin]
        } else {
            [1.0 - cos, 0.5 - sin]
        })
        .map(|x| x + noise * normal(generator))
    };
    Ok((
        Features::new(2, classes.iter().flat_map(point).collect())?,
        Labels::new(classes, vec!["upper".into(), "lower".into()])?,
    ))
}
