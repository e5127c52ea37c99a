//! The sections of a recipe file, and the order in which they apply.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::budget::Budget;

/// Sections named `base` or after a budget, either alone or under a setting's name.
#[derive(Default, Deserialize)]
pub struct Layers(BTreeMap<String, Value>);

impl Layers {
    /// Fails on a section that would never apply.
    pub fn check(&self, settings: &[&str]) -> Result<()> {
        let is_layer =
            |name: &str| name == "base" || Budget::ALL.iter().any(|budget| budget.name() == name);
        for (name, section) in &self.0 {
            let known = match section.as_object() {
                Some(parts) if settings.contains(&name.as_str()) => parts
                    .iter()
                    .all(|(name, part)| is_layer(name) && part.is_object()),
                parts => parts.is_some() && is_layer(name),
            };
            let settings = settings.join(", ");
            ensure!(
                known,
                "`{name}` is not a section: expected base, smoke, quick or paper, alone or under one of {settings}"
            );
        }
        Ok(())
    }

    /// Lays `[base]`, `[SETTING.base]`, `[BUDGET]` and `[SETTING.BUDGET]` over `recipe`, in that order.
    pub fn apply(&self, recipe: &mut Value, setting: &str, budget: Budget) {
        for name in ["base", budget.name()] {
            let layers = [
                self.0.get(name),
                self.0.get(setting).and_then(|section| section.get(name)),
            ];
            layers
                .into_iter()
                .flatten()
                .for_each(|layer| merge(recipe, layer));
        }
    }
}

/// Tables are merged key by key. Any other value replaces the one below it.
fn merge(below: &mut Value, layer: &Value) {
    match (below, layer) {
        (Value::Object(below), Value::Object(layer)) => {
            layer.iter().for_each(|(key, value)| {
                merge(below.entry(key).or_insert(Map::new().into()), value)
            });
        }
        (below, layer) => *below = layer.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn later_layers_win_key_by_key() {
        let text = "base.t = { a = 0, b = 0, c = 0, d = 0 }\n x.base.t = { b = 1, c = 1, d = 1 }\n\
                    quick.t = { c = 2, d = 2 }\n x.quick.t.d = 3\n paper.t.a = 9\n y.base.t.a = 9";
        let layers: Layers = toml::from_str(text).unwrap();
        let mut recipe = Value::Null;
        layers.apply(&mut recipe, "x", Budget::Quick);
        assert_eq!(recipe, json!({ "t": { "a": 0, "b": 1, "c": 2, "d": 3 } }));
        assert!(layers.check(&["x", "y"]).is_ok());
        assert!(
            layers
                .check(&["x"])
                .unwrap_err()
                .to_string()
                .contains("`y` is not a section")
        );
    }
}
