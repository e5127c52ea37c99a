//! Fits the presets of `compare`, which are written for 3,000 samples, to the data at hand.

use serde_json::Value;
use sublearn::Labels;

use crate::budget::Budget;

const USUAL_SAMPLES: f64 = 3000.0;

/// What the presets adapt to.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    samples: usize,
    classes: usize,
}

impl Profile {
    pub fn of(labels: &Labels) -> Self {
        Self {
            samples: labels.len(),
            classes: labels.classes(),
        }
    }

    /// Changes a recipe's settings in place.
    pub fn adapt(self, settings: &mut Value, budget: Budget) {
        let mut scale = self.samples as f64 / USUAL_SAMPLES;
        if let Some(front) = settings.get_mut("front")
            && let Some(usual) = front["copies"].as_f64()
        {
            // Copies fill a small set up to the usual one's size with its copies.
            let copies = ((usual + 1.0) / scale - 1.0)
                .clamp(0.0, 2.0 * usual)
                .round();
            scale *= (copies + 1.0) / (usual + 1.0);
            front["copies"] = (copies as u64).into();
            if copies == 0.0 {
                front["augment"] = serde_json::json!({});
            }
        }
        if let Some(tree) = settings["classifier"].get_mut("soft_tree") {
            // Each class holds out a whole number of its samples, and growth needs some.
            tree["validation"] = (self.classes as f64 / self.samples as f64)
                .clamp(0.1, 0.34)
                .into();
            tree["max_depth"] =
                (tree["max_depth"].as_u64().unwrap_or(2) + u64::from(self.classes > 20)).into();
        }
        schedules(
            &mut settings["classifier"],
            scale,
            if budget == Budget::Paper { 5.0 } else { 1.0 },
        );
    }
}

/// With four times the samples, a schedule gets half the epochs and twice the batch.
fn schedules(settings: &mut Value, scale: f64, length: f64) {
    for (key, value) in settings.as_object_mut().into_iter().flatten() {
        let adapted = match (key.as_str(), value.as_f64()) {
            ("epochs", Some(epochs)) => length * epochs / scale.sqrt().clamp(0.1, 4.0),
            ("batch", Some(batch)) => batch * scale.sqrt().clamp(0.5, 8.0),
            _ => {
                schedules(value, scale, length);
                continue;
            }
        };
        *value = (adapted.ceil() as u64).into();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn more_samples_get_fewer_copies_and_epochs() {
        let adapted = |samples| {
            let mut settings = json!({ "front": { "copies": 3, "augment": { "shift": 1 } }, "classifier": { "a": { "epochs": 8, "batch": 32 } } });
            Profile {
                samples,
                classes: 10,
            }
            .adapt(&mut settings, Budget::Quick);
            settings
        };
        assert_eq!(
            adapted(3000)["classifier"]["a"],
            json!({ "epochs": 8, "batch": 32 })
        );
        assert_eq!(
            adapted(48_000),
            json!({ "front": { "copies": 0, "augment": {} }, "classifier": { "a": { "epochs": 4, "batch": 64 } } })
        );
    }
}
