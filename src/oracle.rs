//! For tests against the fixtures that `tests/oracles` writes.

use burn::tensor::Tensor;
use serde_json::Value;

use crate::nn::Backend;

/// All numbers of a value, however they are nested.
pub fn numbers(value: &Value) -> Vec<f32> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        number => vec![number.as_f64().unwrap() as f32],
    }
}

/// The targets of labels in three classes.
pub fn targets(labels: &Value, backend: &Backend) -> Tensor<2> {
    let targets = numbers(labels)
        .into_iter()
        .flat_map(|label| [0.0, 1.0, 2.0].map(|class| f32::from(class == label)));
    backend.matrix(targets.collect(), 3)
}

#[track_caller]
pub fn assert_close(found: &[f32], expected: &[f32], tolerance: f32) {
    let is_close = |(a, b): (&f32, &f32)| (a - b).abs() < tolerance * b.abs().max(1.0);
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_close),
        "{found:?} is not {expected:?}"
    );
}
