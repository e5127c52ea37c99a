//! What to train for one cell at one budget, and how that departs from the paper.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::budget::Budget;
use crate::catalogue::Catalogue;
use crate::cell::Cell;
use crate::config::Config;
use crate::profile::Profile;

pub struct Recipe {
    pub config: Config,
    /// The changes that were asked for, with their keys in full.
    pub changes: Vec<String>,
    /// In words, what differs from the paper's text.
    pub departures: Vec<String>,
    /// Whether another model stands in for the paper's.
    pub substitute: bool,
}

/// The layers' keys: two that describe the recipe, and the settings.
#[derive(Deserialize)]
struct Merged {
    #[serde(default)]
    departures: BTreeMap<String, String>,
    #[serde(default)]
    substitute: bool,
    #[serde(flatten)]
    settings: Value,
}

impl Recipe {
    /// Merges the layers of the cell's method, and then applies the cell's changes.
    pub fn new(catalogue: &Catalogue, cell: &Cell, budget: Budget) -> Result<Self> {
        let method = catalogue.trained(&cell.method);
        let context = || format!("the {budget} recipe of {}/{method}", cell.setting);
        let mut merged = Merged::deserialize(merge(catalogue, &cell.setting, method, budget)?)
            .with_context(context)?;
        if let Some(own) = &catalogue.settings[&cell.setting].own {
            Profile::of(own.train.labels()?).adapt(&mut merged.settings, budget);
        }
        let mut config = Config::complete(&merged.settings).with_context(context)?;
        let original = config.clone();
        let apply = |change| {
            config
                .change(change)
                .with_context(|| format!("cannot set {change} in {}", context()))
        };
        let changes: Vec<_> = cell
            .changes
            .iter()
            .map(String::as_str)
            .map(apply)
            .collect::<Result<_>>()?;
        // A change can remove a key that a sentence quotes.
        let word =
            |sentence: &String| fill(sentence, &config).or_else(|_| fill(sentence, &original));
        let sentences = merged
            .departures
            .values()
            .filter(|sentence| !sentence.is_empty());
        let mut departures: Vec<_> = sentences
            .map(word)
            .collect::<Result<_>>()
            .with_context(context)?;
        if !changes.is_empty() {
            departures.push(format!("An ablation, with {}.", changes.join(" and ")));
        }
        Ok(Self {
            config,
            changes,
            departures,
            substitute: merged.substitute,
        })
    }
}

fn merge(catalogue: &Catalogue, setting: &str, method: &str, budget: Budget) -> Result<Value> {
    let mut merged = json!({});
    if let Some(other) = &catalogue.methods[method].features_of
        && let Some(front) = merge(catalogue, setting, other, budget)?.get("front")
    {
        merged["front"] = front.clone();
    }
    catalogue.base.apply(&mut merged, setting, budget);
    catalogue
        .layers(method)?
        .iter()
        .for_each(|layers| layers.apply(&mut merged, setting, budget));
    Ok(merged)
}

/// Replaces each `{KEY}` with its value, so that a sentence stays true when the recipe is edited.
fn fill(sentence: &str, config: &Config) -> Result<String> {
    let Some((before, rest)) = sentence.split_once('{') else {
        return Ok(sentence.into());
    };
    let (key, after) = rest
        .split_once('}')
        .with_context(|| format!("a departure lacks a closing brace: {rest}"))?;
    Ok(format!(
        "{before}{}{}",
        in_words(config.find(key)?.1),
        fill(after, config)?
    ))
}

fn in_words(value: &Value) -> String {
    match value {
        Value::Null => "none".into(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(in_words).collect::<Vec<_>>().join(" and "),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn preparation(recipe: &Recipe) -> String {
        let mut params = recipe.config.params().unwrap();
        (params.front.copies, params.front.augment) = Default::default();
        serde_json::to_string(
            &sublearn::Pipeline::params(params.front, params.classifier).preparation(),
        )
        .unwrap()
    }

    #[test]
    fn every_cell_has_every_recipe_and_controls_get_the_same_features() {
        let catalogue = Catalogue::load(None).unwrap();
        for cell in catalogue.tables.iter().flat_map(|table| &table.cells) {
            for budget in Budget::ALL {
                let recipe = Recipe::new(&catalogue, cell, budget).unwrap();
                let params = recipe.config.params().unwrap();
                let is_reduced = params.train_images.or(params.test_images).is_some();
                let says_so = recipe
                    .departures
                    .iter()
                    .any(|sentence| sentence.contains(" run on "));
                assert!(
                    is_reduced == says_so || cell.setting == "sample",
                    "{cell} at {budget}"
                );
                let is_whole = !is_reduced && !recipe.substitute;
                assert!(budget != Budget::Paper || is_whole || cell.setting.starts_with("gate"));
                if let Some(other) = &catalogue.methods[&cell.method].features_of {
                    let other =
                        Recipe::new(&catalogue, &Cell::new(&cell.setting, other), budget).unwrap();
                    assert_eq!(
                        preparation(&recipe),
                        preparation(&other),
                        "{cell} at {budget}"
                    );
                }
            }
        }
    }

    #[test]
    fn departures_quote_the_recipe_as_changed() {
        let cell = Cell {
            changes: vec!["max_steps=77".into()],
            ..Cell::new("mnist", "lenet5")
        };
        let departures = Recipe::new(&Catalogue::load(None).unwrap(), &cell, Budget::Smoke)
            .unwrap()
            .departures
            .join(" ");
        assert!(departures.contains("77 steps"), "{departures}");
        assert!(
            departures.ends_with("An ablation, with classifier.neural_net.training.max_steps=77.")
        );
    }
}
