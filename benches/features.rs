//! Times PixelHop++ and DFT through the public API: the median of five runs, and the most resident
//! memory beyond the input and the output. `--dump` writes the results for `peers/features.py --check`.

mod harness;

use std::time::Instant;

use harness::{Outcome, median, peak_mb};
use rayon::prelude::*;
use sublearn::{Dataset, Dft, Features, Images, PixelHopPlusPlus, save};

enum Work {
    /// Fits on this many training images, then transforms them and this many test images.
    PixelHop(usize, usize),
    /// Ranks a table of this many rows and columns.
    Dft(usize, usize),
}

const CASES: [(&str, &str, Work); 7] = [
    (
        "pixelhop-cifar10",
        "cifar10",
        Work::PixelHop(50_000, 10_000),
    ),
    (
        "pixelhop-cifar10-tenth",
        "cifar10",
        Work::PixelHop(5_000, 1_000),
    ),
    (
        "pixelhop-fashion-tenth",
        "fashion-mnist",
        Work::PixelHop(6_000, 1_000),
    ),
    ("pixelhop-stl10-small", "stl10", Work::PixelHop(300, 100)),
    ("dft-cifar10", "cifar10", Work::Dft(50_000, 7_000)),
    ("dft-cifar10-tenth", "cifar10", Work::Dft(5_000, 7_000)),
    ("dft-fashion-narrow", "fashion-mnist", Work::Dft(60_000, 37)),
];

/// The time of the measured steps of one run, and the most memory that any of them needed.
#[derive(Default)]
struct Meter {
    seconds: f64,
    peak_mb: f64,
}

impl Meter {
    fn measure<T>(&mut self, output_values: usize, step: impl FnOnce() -> T) -> T {
        // A virtual machine may hand idle memory back to its host, and then pays seconds a gigabyte
        // at random to use it again. Touching as much just before leaves the ordinary page faults.
        drop(std::hint::black_box(vec![1f32; output_values]));
        // Linux resets the peak to the present size. Elsewhere the memory figure is NaN.
        let _ = std::fs::write("/proc/self/clear_refs", "5");
        let (before, start) = (peak_mb(), Instant::now());
        let result = step();
        self.seconds += start.elapsed().as_secs_f64();
        let used = peak_mb() - before - output_values as f64 / f64::from(1 << 18);
        self.peak_mb = if self.peak_mb > used {
            self.peak_mb
        } else {
            used
        };
        result
    }
}

/// Exact mixtures of two pixels each, which the peer can make too.
fn table(images: &Images, columns: usize) -> Outcome<Features> {
    let size = images.shape().size();
    let pairs: Vec<_> = (0..columns)
        .map(|at| (at * 101 % size, (at * 7 + at / size * 211 + 13) % size))
        .collect();
    let rows = images.pixels().par_chunks(size);
    let mut values = vec![0.0; images.len() * columns];
    values
        .par_chunks_mut(columns)
        .zip(rows)
        .for_each(|(row, image)| {
            for (value, &(a, b)) in row.iter_mut().zip(&pairs) {
                *value = f32::from(image[a]) - 0.375 * f32::from(image[b]);
            }
        });
    Ok(Features::new(columns, values)?)
}

/// Repeats a run, and gives the measurements and its last result.
fn report(run: impl Fn(&mut Meter) -> Outcome<Features>) -> Outcome<(Meter, Features)> {
    let mut meters: [Meter; 5] = Default::default();
    let mut results = meters.iter_mut().map(run).collect::<Outcome<Vec<_>>>()?;
    let seconds = median(meters.iter().map(|meter| meter.seconds).collect());
    Ok((
        Meter {
            seconds,
            ..meters[0]
        },
        results.remove(4),
    ))
}

/// Gives the last 32 rows of features, or the losses.
fn run(case: &str) -> Outcome<(Meter, Features)> {
    let (_, name, work) = CASES
        .iter()
        .find(|known| known.0 == case)
        .ok_or("no such case")?;
    let data = Dataset::load(name)?;
    let first = |count| (0..count).collect::<Vec<_>>();
    match *work {
        Work::PixelHop(train, test) => {
            let train = data.train.images.select(&first(train))?;
            let test = data.test.images.select(&first(test))?;
            let all = Images::new(train.shape(), [train.pixels(), test.pixels()].concat())?;
            report(|meter| {
                let hops = meter.measure(0, || PixelHopPlusPlus::params().fit(&train))?;
                let features =
                    meter.measure(all.len() * hops.columns(), || hops.transform(&all))?;
                Ok(features.select(&(all.len() - 32..all.len()).collect::<Vec<_>>())?)
            })
        }
        Work::Dft(rows, columns) => {
            let train = data.train.select(&first(rows))?;
            let table = table(&train.images, columns)?;
            report(|meter| {
                let dft = meter.measure(0, || Dft::params().fit(&table, &train.labels))?;
                Ok(Features::new(columns, dft.losses().into())?)
            })
        }
    }
}

fn main() -> Outcome<()> {
    harness::main(CASES.map(|case| case.0.into()).into(), |case, options| {
        let (meter, result) = run(case)?;
        if let Some(folder) = &options.dump {
            save(&result, folder.join(format!("{case}.safetensors")))?;
        }
        Ok((meter.seconds, Some(meter.peak_mb)))
    })
}
