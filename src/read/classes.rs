//! From the texts that name classes to labels.

use std::collections::{BTreeSet, HashMap};

use unicode_normalization::UnicodeNormalization;

use super::Parsed;
use crate::data::Labels;

/// More classes than this are a sign that the wrong column was taken.
const MAX_CLASSES: usize = 1000;

/// Text with no padding, and with each accented letter in one form.
pub(super) fn tidy(text: &str) -> String {
    text.trim().nfc().collect()
}

/// Classes are in the order of their numbers if they all are numbers, and else in that of their names.
pub(super) fn labels<'a>(texts: impl IntoIterator<Item = &'a str>) -> Parsed<Labels> {
    let texts: Vec<_> = texts.into_iter().map(|text| whole(tidy(text))).collect();
    let mut names = Vec::from_iter(BTreeSet::from_iter(&texts).into_iter().cloned());
    if names.len() > MAX_CLASSES {
        return Err(format!(
            "it has {} different labels, and the limit is {MAX_CLASSES} classes",
            names.len()
        )
        .into());
    }
    if names.iter().all(|name| name.parse::<i64>().is_ok()) {
        names.sort_by_key(|name| name.parse::<i64>().ok());
    }
    let plain = |name: &str| {
        name.nfkc()
            .collect::<String>()
            .trim_end_matches('.')
            .to_lowercase()
    };
    let mut spellings = HashMap::new();
    if let Some((one, other)) = names
        .iter()
        .filter_map(|name| Some((spellings.insert(plain(name), name)?, name)))
        .find(|(one, _)| one.chars().count() > 1)
    {
        return Err(format!(
            "the classes {one:?} and {other:?} differ only in case or style; spell them alike, or rename one"
        )
        .into());
    }
    let indices: HashMap<_, _> = names.iter().zip(0..).collect();
    Ok(Labels::new(
        texts.iter().map(|text| indices[text]).collect(),
        names.clone(),
    )?)
}

/// `3` for `3.0` and `3,00`, as spreadsheets write whole numbers.
fn whole(text: String) -> String {
    match text.split_once(['.', ',']) {
        Some((number, zeros)) if number.parse::<i64>().is_ok() && matches!(zeros, "0" | "00") => {
            number.into()
        }
        _ => text,
    }
}
