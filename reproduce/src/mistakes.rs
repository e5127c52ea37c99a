//! What a model got wrong on a user's own data.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sublearn::{Collection, Confusion, Images, Predictions, Table};

const WORST: usize = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mistakes {
    pub confusion: Confusion,
    /// The most confident ones.
    pub worst: Vec<Mistake>,
    /// Their images, unless the samples are a table's rows.
    pub images: Option<Images>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mistake {
    pub item: String,
    pub truth: String,
    pub predicted: String,
    pub probability: f32,
}

impl Mistakes {
    pub fn find(predictions: &Predictions, scored: &Collection) -> Result<Self> {
        let labels = scored.labels()?;
        let mut worst = predictions.mistakes(labels)?;
        worst.truncate(WORST);
        let mistake = |&sample: &usize| {
            let (predicted, probability) = predictions.best(sample);
            Mistake {
                item: scored.items[sample].clone(),
                truth: labels.name(sample).into(),
                predicted: predicted.into(),
                probability,
            }
        };
        let images = if let Table::Images(images) = &scored.samples {
            Some(images.select(&worst)?)
        } else {
            None
        };
        Ok(Self {
            confusion: predictions.confusion(labels)?,
            worst: worst.iter().map(mistake).collect(),
            images,
        })
    }
}
