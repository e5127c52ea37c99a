//! RandAugment (Cubuk et al., 2020) and a cutout, at the magnitude that Meta Pseudo Labels uses.

use rand::RngExt;

use super::Shape;
use crate::random::Generator;

/// How far the four enhancements move an image from its plain counterpart.
const ENHANCEMENT: f32 = 2.98;
const DEGREES: f32 = 48.0;
const SHEAR: f32 = 0.48;
/// As shares of the image's side.
const SHIFT: f32 = 0.2;
const SMALL_CUTOUT: f32 = 6.0 / 32.0;
const LAST_CUTOUT: f32 = 12.0 / 32.0;

/// Two of fifteen operations, each applied half of the time, and then a grey square.
pub(super) fn distort(image: &mut [u8], shape: Shape, generator: &mut Generator) {
    for _ in 0..2 {
        let operation = generator.random_range(0..15);
        if generator.random() {
            apply(operation, image, shape, generator);
        }
    }
    cutout(image, shape, LAST_CUTOUT, generator);
}

fn apply(operation: usize, image: &mut [u8], shape: Shape, generator: &mut Generator) {
    let sign = if generator.random() { 1.0 } else { -1.0 };
    let (width, height) = (shape.width as f32, shape.height as f32);
    match operation {
        0 => remap(image, shape, stretch),
        1 => remap(image, shape, equalise),
        // At this magnitude, solarising has a threshold below 0, and so inverts too.
        2 | 3 => image.iter_mut().for_each(|value| *value = !*value),
        4 => image.iter_mut().for_each(|value| *value &= 0xc0),
        5 => enhance(
            image,
            greys(image, shape)
                .flat_map(|grey| std::iter::repeat_n(grey, shape.channels))
                .collect(),
        ),
        6 => enhance(
            image,
            vec![greys(image, shape).sum::<f32>() / (width * height); image.len()],
        ),
        7 => enhance(image, vec![0.0; image.len()]),
        8 => enhance(image, smoothed(image, shape)),
        9 => {
            let (sin, cos) = (sign * DEGREES).to_radians().sin_cos();
            let (cx, cy) = (width / 2.0, height / 2.0);
            warp(image, shape, |x, y| {
                (
                    cx + cos * (x - cx) - sin * (y - cy),
                    cy + sin * (x - cx) + cos * (y - cy),
                )
            });
        }
        10 => warp(image, shape, |x, y| (x + sign * SHEAR * y, y)),
        11 => warp(image, shape, |x, y| (x, y + sign * SHEAR * x)),
        12 => warp(image, shape, |x, y| (x + sign * SHIFT * width, y)),
        13 => warp(image, shape, |x, y| (x, y + sign * SHIFT * height)),
        _ => cutout(image, shape, SMALL_CUTOUT, generator),
    }
}

/// Passes each channel through a table that is made from its histogram.
fn remap(image: &mut [u8], shape: Shape, table: fn(&[usize; 256]) -> [u8; 256]) {
    for channel in 0..shape.channels {
        let mut counts = [0; 256];
        image[channel..]
            .iter()
            .step_by(shape.channels)
            .for_each(|&value| counts[usize::from(value)] += 1);
        let table = table(&counts);
        image[channel..]
            .iter_mut()
            .step_by(shape.channels)
            .for_each(|value| *value = table[usize::from(*value)]);
    }
}

fn stretch(counts: &[usize; 256]) -> [u8; 256] {
    let used = |&count: &usize| count > 0;
    let (low, high) = counts
        .iter()
        .position(used)
        .zip(counts.iter().rposition(used))
        .filter(|(low, high)| low < high)
        .unwrap_or((0, 255));
    std::array::from_fn(|value| (value.saturating_sub(low) * 255 / (high - low)).min(255) as u8)
}

fn equalise(counts: &[usize; 256]) -> [u8; 256] {
    let brightest = counts.iter().rfind(|&&count| count > 0).unwrap_or(&0);
    let (step, mut below) = ((counts.iter().sum::<usize>() - brightest) / 255, 0);
    std::array::from_fn(|value| {
        let level = (below + step / 2).checked_div(step).unwrap_or(value);
        below += counts[value];
        level.min(255) as u8
    })
}

fn greys(image: &[u8], shape: Shape) -> impl Iterator<Item = f32> {
    image.chunks(shape.channels).map(|pixel| match *pixel {
        [red, green, blue] => {
            0.299 * f32::from(red) + 0.587 * f32::from(green) + 0.114 * f32::from(blue)
        }
        _ => pixel[0].into(),
    })
}

/// A 3×3 mean in which the centre counts fivefold. The border stays.
fn smoothed(image: &[u8], shape: Shape) -> Vec<f32> {
    let mut smooth = Vec::from_iter(image.iter().copied().map(f32::from));
    let line = shape.width * shape.channels;
    for y in 1..shape.height - 1 {
        for (at, value) in smooth
            .iter_mut()
            .enumerate()
            .take((y + 1) * line - shape.channels)
            .skip(y * line + shape.channels)
        {
            let three = |at: usize| {
                [at - shape.channels, at, at + shape.channels]
                    .map(|at| f32::from(image[at]))
                    .iter()
                    .sum::<f32>()
            };
            *value = (three(at - line) + three(at) + three(at + line) + 4.0 * *value) / 13.0;
        }
    }
    smooth
}

fn enhance(image: &mut [u8], plain: Vec<f32>) {
    for (value, plain) in image.iter_mut().zip(plain) {
        *value = (plain + ENHANCEMENT * (f32::from(*value) - plain) + 0.5) as u8;
    }
}

/// Takes each pixel from the place that `source` gives, by bicubic interpolation, over black.
fn warp(image: &mut [u8], shape: Shape, source: impl Fn(f32, f32) -> (f32, f32)) {
    let original = Vec::from_iter(image.iter().copied().map(f32::from));
    let taps = |at: f32, len: usize| {
        // `at` is not negative, so that the cast rounds down.
        let after = (at + 0.5) as usize;
        let t = at + 0.5 - after as f32;
        let s = 1.0 - t;
        let weights = [-t * s * s, s * (1.0 + t * s), t * (1.0 + t * s), -t * t * s];
        [0, 1, 2, 3].map(|tap| ((after + tap).saturating_sub(2).min(len - 1), weights[tap]))
    };
    for (at, pixel) in image.chunks_mut(shape.channels).enumerate() {
        let (x, y) = source(
            (at % shape.width) as f32 + 0.5,
            (at / shape.width) as f32 + 0.5,
        );
        if !(0.0..shape.width as f32).contains(&x) || !(0.0..shape.height as f32).contains(&y) {
            pixel.fill(0);
            continue;
        }
        let (columns, rows) = (taps(x, shape.width), taps(y, shape.height));
        for (channel, value) in pixel.iter_mut().enumerate() {
            let along = |row: usize| {
                columns
                    .iter()
                    .map(|(x, weight)| {
                        weight * original[(row * shape.width + x) * shape.channels + channel]
                    })
                    .sum::<f32>()
            };
            *value = (rows
                .iter()
                .map(|&(row, weight)| weight * along(row))
                .sum::<f32>()
                + 0.5) as u8;
        }
    }
}

fn cutout(image: &mut [u8], shape: Shape, share: f32, generator: &mut Generator) {
    let [rows, columns] = [shape.height, shape.width].map(|len| {
        let size = (share * len as f32).round() as usize;
        let first = generator.random_range(0..len).saturating_sub(size / 2);
        first..len.min(first + size)
    });
    for row in rows {
        image[(row * shape.width + columns.start) * shape.channels..]
            [..columns.len() * shape.channels]
            .fill(127);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::generator;

    #[test]
    fn every_operation_changes_an_image_and_none_minds_its_size() {
        let generator = &mut generator(0, "test", 0);
        for shape in [
            Shape::new(32, 32, 3),
            Shape::new(1, 1, 1),
            Shape::new(2, 7, 4),
        ] {
            let image = Vec::from_iter((0..shape.size()).map(|_| generator.random_range(40..200)));
            for operation in 0..15 {
                let mut changed = image.clone();
                apply(operation, &mut changed, shape, generator);
                assert!(changed != image || shape.height < 32, "{operation}");
            }
        }
    }

    #[test]
    fn a_warp_by_whole_pixels_only_moves_them_and_one_by_half_a_pixel_interpolates() {
        let mut image = [10, 20, 30, 40, 50];
        warp(&mut image, Shape::new(1, 5, 1), |x, y| (x + 2.0, y));
        assert_eq!(image, [30, 40, 50, 0, 0]);
        let mut image = [10, 20, 30, 40, 50];
        warp(&mut image, Shape::new(1, 5, 1), |x, y| (x + 0.5, y));
        assert_eq!(image[1..3], [25, 35]);
    }
}
