//! The library's integration tests, in one binary.

mod boosted;
mod classifiers;
mod costs;
mod dataset;
mod features;
mod files;
mod growth;
mod plots;

/// Asserts that `result` is an error whose message has these words.
#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: sublearn::Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "`{message}` lacks `{words}`");
}
