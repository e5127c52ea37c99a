//! Times PixelHop++ and DFT through the public API. `benches/compare` drives it.
//!
//! Arguments: `CASE... [--threads N] [--dump DIR]`, or `--list`. Prints `case,sublearn,ms,peak_mb`:
//! the median of five runs, and the most resident memory beyond the input and the output.
//! `--dump` writes the results for `peers/features.py --check`.

use std::path::PathBuf;
use std::time::Instant;

use rayon::prelude::*;
use sublearn::{Dataset, Dft, Features, Images, PixelHopPlusPlus, save, with_threads};

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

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

fn peak_mb() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kb = status.lines().find_map(|line| {
        line.strip_prefix("VmHWM:")?
            .trim()
            .strip_suffix(" kB")?
            .parse()
            .ok()
    });
    kb.unwrap_or(f64::NAN) / 1024.0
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

/// Repeats a run, prints its line, and returns its last result.
fn report(case: &str, run: impl Fn(&mut Meter) -> Outcome<Features>) -> Outcome<Features> {
    let mut meters: [Meter; 5] = Default::default();
    let mut results = meters.iter_mut().map(run).collect::<Outcome<Vec<_>>>()?;
    let peak_mb = meters[0].peak_mb;
    meters.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    println!(
        "{case},sublearn,{:.2},{peak_mb:.0}",
        1e3 * meters[2].seconds
    );
    Ok(results.remove(4))
}

/// Gives the last 32 rows of features, or the losses.
fn run(case: &str) -> Outcome<Features> {
    let (_, name, work) = CASES
        .iter()
        .find(|known| known.0 == case)
        .ok_or(format!("no case is called {case}; see --list"))?;
    let data = Dataset::load(name)?;
    let first = |count| (0..count).collect::<Vec<_>>();
    match *work {
        Work::PixelHop(train, test) => {
            let (train, test) = (
                data.train.images.select(&first(train))?,
                data.test.images.select(&first(test))?,
            );
            let all = Images::new(train.shape(), [train.pixels(), test.pixels()].concat())?;
            report(case, |meter| {
                let hops = meter.measure(0, || PixelHopPlusPlus::params().fit(&train))?;
                let features =
                    meter.measure(all.len() * hops.columns(), || hops.transform(&all))?;
                Ok(features.select(&(all.len() - 32..all.len()).collect::<Vec<_>>())?)
            })
        }
        Work::Dft(rows, columns) => {
            let train = data.train.select(&first(rows))?;
            let table = table(&train.images, columns)?;
            report(case, |meter| {
                let dft = meter.measure(0, || Dft::params().fit(&table, &train.labels))?;
                Ok(Features::new(columns, dft.losses().into())?)
            })
        }
    }
}

fn main() -> Outcome<()> {
    let (mut cases, mut threads, mut dump) = (vec![], rayon::current_num_threads(), None);
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--threads" => threads = arguments.next().unwrap_or_default().parse()?,
            "--dump" => {
                dump = Some(PathBuf::from(
                    arguments.next().ok_or("--dump needs a folder")?,
                ))
            }
            "--list" => CASES.iter().for_each(|case| println!("{}", case.0)),
            "--bench" => {}
            _ => cases.push(argument),
        }
    }
    for case in cases {
        let result = with_threads(threads, || run(&case))??;
        if let Some(folder) = &dump {
            save(&result, folder.join(format!("{case}.safetensors")))?;
        }
    }
    Ok(())
}
