//! The samples that a run is trained and scored on.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use data_fetch::{Part, Store};
use sublearn::{Collection, Dataset, Split};

use crate::catalogue::Setting;
use crate::files::digest;
use crate::record::Scoring;

/// The share of the training images that `--validation` scores: 10,000 of MNIST's 60,000.
const VALIDATION_SHARE: f32 = 1.0 / 6.0;
/// The same images are held out for every recipe and seed, so that their scores can be compared.
const VALIDATION_SEED: u64 = 0;

/// Both parts have labels.
#[derive(Clone)]
pub struct Data {
    pub train: Collection,
    pub scored: Collection,
}

impl Data {
    /// For validation, the test part's files are not opened.
    pub fn load(setting: &Setting, store: &Store, scoring: Scoring) -> Result<Self> {
        if let Some(own) = &setting.own {
            return Ok(own.clone());
        }
        let load = |part| match &setting.data {
            Some(name) => Split::load(store, name, part),
            None => Dataset::sample().map(|sample| {
                if part == Part::Train {
                    sample.train
                } else {
                    sample.test
                }
            }),
        };
        let train = load(Part::Train)?.into();
        match scoring {
            Scoring::Test => Ok(Self {
                train,
                scored: load(Part::Test)?.into(),
            }),
            Scoring::Validation => Self::split(&train, VALIDATION_SHARE, VALIDATION_SEED),
        }
    }

    /// Scores a random share of each class.
    pub fn split(all: &Collection, share: f32, seed: u64) -> Result<Self> {
        let (kept, held_out) = all.labels()?.hold_out(share, seed)?;
        ensure!(
            !held_out.is_empty(),
            "no class has enough samples to hold one out for the test"
        );
        Ok(Self {
            train: all.select(&kept)?,
            scored: all.select(&held_out)?,
        })
    }

    /// At most this many samples of each part, evenly spaced.
    pub fn reduced(&self, train: Option<usize>, scored: Option<usize>) -> Result<Self> {
        ensure!(
            train != Some(0) && scored != Some(0),
            "train_images and test_images must be at least 1"
        );
        let reduce =
            |part: &Collection, limit: Option<usize>| part.spaced(limit.unwrap_or(usize::MAX));
        Ok(Self {
            train: reduce(&self.train, train)?,
            scored: reduce(&self.scored, scored)?,
        })
    }

    /// The scored samples that have an exact copy among the training samples.
    pub fn overlap(&self) -> usize {
        let known: HashSet<_> = samples(&self.train).collect();
        samples(&self.scored)
            .filter(|sample| known.contains(sample))
            .count()
    }

    pub fn hash(&self) -> String {
        let parts = [&self.train, &self.scored].map(|part| {
            let labels = part
                .labels
                .as_ref()
                .map(|labels| (labels.indices(), labels.names()));
            let about = format!(
                "{:?}",
                (
                    part.samples.inputs().shape(),
                    labels,
                    &part.columns,
                    &part.items
                )
            );
            digest(samples(part).chain([about.as_bytes()]))
        });
        digest(parts)
    }
}

/// Each sample's bytes.
fn samples(part: &Collection) -> std::slice::Chunks<'_, u8> {
    let inputs = part.samples.inputs();
    inputs
        .bytes()
        .chunks((inputs.bytes().len() / inputs.len().max(1)).max(1))
}

/// A SHA-256 that identifies a setting's data set, which need not be on disk.
pub fn hash(setting: &Setting, store: &Store) -> Result<String> {
    match &setting.data {
        Some(name) => Ok(store.content_hash(name)?),
        None => Ok(Data::load(setting, store, Scoring::Test)?.hash()),
    }
}
