//! Every setting of a run as one JSON value, whose parts have dotted keys.

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sublearn::{ClassifierParams, FrontEndParams};

/// A [`Config`] in the library's types.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// Uses only this many training images.
    pub train_images: Option<usize>,
    /// Scores only this many images.
    pub test_images: Option<usize>,
    #[serde(default)]
    pub front: FrontEndParams,
    pub classifier: ClassifierParams,
}

/// The settings, with the library's defaults filled in. Equal configs train equal models.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config(Value);

impl Config {
    /// Checks `given` against the library's types, and completes it.
    pub fn complete(given: &Value) -> Result<Self> {
        // Through text, so that an `f32` of 0.1 stays 0.1.
        Ok(Self(
            serde_json::to_string(&Params::deserialize(given)?)?.parse()?,
        ))
    }

    pub fn params(&self) -> Result<Params> {
        Ok(Params::deserialize(&self.0)?)
    }

    /// Applies `KEY=VALUE`, and returns it with the key in full.
    ///
    /// The value is TOML, a bare word, or `none` to unset the key.
    pub fn change(&mut self, change: &str) -> Result<String> {
        let (key, text) = change.split_once('=').context("expected KEY=VALUE")?;
        let (key, text) = (self.find(key.trim())?.0, text.trim());
        let value = match text.parse::<toml::Value>() {
            Ok(toml::Value::Float(number)) if !number.is_finite() => {
                bail!("expected a finite number")
            }
            Ok(value) => serde_json::to_value(value)?,
            Err(_) if text == "none" => Value::Null,
            Err(_) => text.into(),
        };
        let mut changed = self.0.clone();
        *key.split('.')
            .fold(&mut changed, |part, name| &mut part[name]) = value;
        *self = Self::complete(&changed)?;
        Ok(format!("{key}={text}"))
    }

    /// The one key that is `name` or ends in `.name`, with its value.
    pub fn find(&self, name: &str) -> Result<(String, &Value)> {
        let mut found = self.entries();
        found.retain(|(key, _)| key == name || key.ends_with(&format!(".{name}")));
        if found.len() > 1 {
            let keys: Vec<_> = found.into_iter().map(|(key, _)| key).collect();
            bail!("`{name}` could be {}", keys.join(" or "));
        }
        found.pop().ok_or_else(|| {
            anyhow!(
                "unknown key `{name}`; the recipe is\n  {}",
                self.lines().join("\n  ")
            )
        })
    }

    /// `KEY = VALUE` for every single setting, in the syntax of [`Self::change`].
    pub fn lines(&self) -> Vec<String> {
        let settings = self
            .entries()
            .into_iter()
            .filter(|(_, value)| !value.is_object());
        let toml =
            |value| toml::Value::try_from(value).map_or("none".into(), |value| value.to_string());
        settings
            .map(|(key, value)| format!("{key} = {}", toml(value)))
            .collect()
    }

    /// Every key, those of tables included. A part's own seed is left out, as the run's replaces it.
    fn entries(&self) -> Vec<(String, &Value)> {
        fn visit<'a>(value: &'a Value, prefix: &str, entries: &mut Vec<(String, &'a Value)>) {
            for (name, part) in value
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(name, _)| *name != "seed")
            {
                entries.push((format!("{prefix}{name}"), part));
                visit(part, &format!("{prefix}{name}."), entries);
            }
        }
        let mut entries = Vec::new();
        visit(&self.0, "", &mut entries);
        entries
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tree() -> Config {
        Config::complete(&json!({ "classifier": { "soft_tree": {} } })).unwrap()
    }

    #[test]
    fn a_change_takes_any_unique_end_of_a_key() {
        let mut config = tree();
        assert_eq!(
            config.change("refine.rate = 1e-1").unwrap(),
            "classifier.soft_tree.refine.rate=1e-1"
        );
        config.change("grow.optimiser=adam").unwrap();
        config.change("grow.schedule={ cuts = [1, 2] }").unwrap();
        config.change("grow.patience=3").unwrap();
        assert_eq!(config.find("refine.rate").unwrap().1, 0.1);
        assert_eq!(config.find("cuts").unwrap().1, &json!([1, 2]));
        config.change("grow.patience=none").unwrap();
        assert!(config.find("grow.patience").unwrap().1.is_null());
    }

    #[test]
    fn a_bad_change_says_why_and_changes_nothing() {
        for (change, cause) in [
            ("depth=3", "unknown key `depth`"),
            ("epochs=3", "could be"),
            ("max_depth=deep", "invalid type"),
            ("grow.rate=nan", "finite"),
            ("grow={ epoch = 1 }", "unknown field `epoch`"),
            ("max_depth", "KEY=VALUE"),
        ] {
            let mut config = tree();
            let error = config.change(change).unwrap_err().to_string();
            assert!(error.contains(cause), "{change}: {error}");
            assert_eq!(config, tree());
        }
    }

    #[test]
    fn each_printed_line_is_a_change_that_changes_nothing() {
        let mut config = tree();
        tree()
            .lines()
            .iter()
            .for_each(|line| drop(config.change(line).unwrap()));
        assert_eq!(config, tree());
    }
}
