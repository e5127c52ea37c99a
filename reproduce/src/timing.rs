//! The time that each head takes to train alone, for the LSOP paper's Figures 4 and 5.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};
use sublearn::{
    Architecture, CapProNet, Device, Features, Head, Inverse, Labels, Lsop, NeuralNet, Training,
};

use crate::budget::Budget;
use crate::machine::Machine;

pub const CLASSES: usize = 10;
pub const BATCH: usize = 64;
/// The fastest of this many epochs counts.
pub const REPEATS: usize = 3;

/// The sizes to time: every feature dimension with every subspace dimension.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sweep {
    pub features: Vec<usize>,
    pub dimensions: Vec<usize>,
}

/// One epoch of one head.
#[derive(Clone, Serialize, Deserialize)]
pub struct Timing {
    pub head: String,
    pub features: usize,
    pub dimension: usize,
    pub samples: usize,
    pub seconds: f64,
    pub machine: String,
}

/// Where a figure's timings are, in a folder of records.
pub fn path(figure: &str, budget: Budget) -> PathBuf {
    [figure, &format!("{budget}.csv")].iter().collect()
}

impl Sweep {
    /// Trains each head for one epoch on random features, as the paper does. Gives CSV.
    pub fn measure(&self, budget: Budget, device: Device, machine: &Machine) -> Result<String> {
        let samples = if budget == Budget::Smoke {
            10 * BATCH
        } else {
            50_000
        };
        let labels = Labels::numbered(
            (0..samples).map(|at| (at % CLASSES) as u32).collect(),
            CLASSES,
        )?;
        let mut writer = csv::Writer::from_writer(vec![]);
        for &features in &self.features {
            let values = rand::rngs::ChaCha8Rng::seed_from_u64(0)
                .random_iter()
                .take(samples * features);
            let table = Features::new(features, values.collect())?;
            for &dimension in &self.dimensions {
                for (name, head) in heads(dimension) {
                    let training = Training {
                        epochs: 1,
                        batch: BATCH,
                        ..Training::default()
                    };
                    let params = NeuralNet::params()
                        .architecture(Architecture::Layers(vec![]))
                        .head(head)
                        .training(training)
                        .device(device);
                    let mut seconds = f64::INFINITY;
                    for _ in 0..REPEATS {
                        let start = Instant::now();
                        params.fit(&table, &labels)?;
                        seconds = seconds.min(start.elapsed().as_secs_f64());
                    }
                    writer.serialize(Timing {
                        head: name.into(),
                        features,
                        dimension,
                        samples,
                        seconds,
                        machine: machine.to_string(),
                    })?;
                }
            }
        }
        Ok(String::from_utf8(writer.into_inner()?)?)
    }
}

fn heads(dimension: usize) -> [(&'static str, Head); 4] {
    let capsule = |inverse| {
        Head::CapProNet(CapProNet {
            dimension,
            inverse,
            columns: 1,
        })
    };
    [
        ("linear", Head::Linear),
        (
            "LSOP",
            Head::Lsop(Lsop {
                dimension,
                ..Lsop::default()
            }),
        ),
        ("CapProNet, exact", capsule(Inverse::Exact)),
        ("CapProNet, iterative", capsule(Inverse::Iterative)),
    ]
}
