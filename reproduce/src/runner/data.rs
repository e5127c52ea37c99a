//! The images that a run is trained and scored on.

use anyhow::{Result, ensure};
use data_fetch::{Part, Store};
use sublearn::{Dataset, Split};

use crate::catalogue::Setting;
use crate::files::digest;
use crate::record::Scoring;

/// The share of the training images that `--validation` scores: 10,000 of MNIST's 60,000.
const VALIDATION_SHARE: f32 = 1.0 / 6.0;
/// The same images are held out for every recipe and seed, so that their scores can be compared.
const VALIDATION_SEED: u64 = 0;

pub struct Data {
    pub train: Split,
    pub scored: Split,
}

impl Data {
    /// For validation, the test part's files are not opened.
    pub fn load(setting: &Setting, store: &Store, scoring: Scoring) -> Result<Self> {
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
        let train = load(Part::Train)?;
        if scoring == Scoring::Test {
            return Ok(Self {
                train,
                scored: load(Part::Test)?,
            });
        }
        let (kept, held_out) = train.labels.hold_out(VALIDATION_SHARE, VALIDATION_SEED)?;
        Ok(Self {
            train: train.select(&kept)?,
            scored: train.select(&held_out)?,
        })
    }

    /// At most this many images of each part, evenly spaced.
    pub fn reduced(&self, train: Option<usize>, scored: Option<usize>) -> Result<Self> {
        ensure!(
            train != Some(0) && scored != Some(0),
            "train_images and test_images must be at least 1"
        );
        let reduce =
            |split: &Split, limit: Option<usize>| split.spaced(limit.unwrap_or(usize::MAX));
        Ok(Self {
            train: reduce(&self.train, train)?,
            scored: reduce(&self.scored, scored)?,
        })
    }
}

/// A SHA-256 that identifies a setting's data set, which need not be on disk.
pub fn hash(setting: &Setting, store: &Store) -> Result<String> {
    if let Some(name) = &setting.data {
        return Ok(store.content_hash(name)?);
    }
    let Dataset { train, test, .. } = Dataset::sample()?;
    let labels = |split: &Split| {
        split
            .labels
            .indices()
            .iter()
            .flat_map(|label| label.to_le_bytes())
            .collect::<Vec<_>>()
    };
    Ok(digest([
        train.images.pixels(),
        &labels(&train),
        test.images.pixels(),
        &labels(&test),
    ]))
}
