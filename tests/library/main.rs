//! The library's integration tests, in one binary.

mod boosted;
mod classifiers;
mod conformance;
mod costs;
mod dataset;
mod features;
mod files;
mod gl1;
mod growth;
mod heads;
mod plots;
mod readers;
mod resuming;
mod slab;
mod slm;

/// Asserts that `result` is an error whose message has these words.
#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: sublearn::Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "`{message}` lacks `{words}`");
}

#[track_caller]
fn assert_close<T: Copy + Into<f64>>(found: &[T], expected: &[T], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (at, (&found, &expected)) in found.iter().zip(expected).enumerate() {
        let (found, expected) = (found.into(), expected.into());
        assert!(
            (found - expected).abs() <= tolerance,
            "at {at}: {found}, not {expected}"
        );
    }
}
