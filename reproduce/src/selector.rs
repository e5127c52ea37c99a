//! `TABLE[/SETTING[/METHOD]]`, with `*` as a wildcard.

use std::fmt;
use std::str::FromStr;

use wildmatch::WildMatch;

/// A pattern that picks cells.
#[derive(Clone, Debug)]
pub struct Selector(String);

impl Selector {
    /// Whether this picks the cell. Parts that the selector leaves out match anything.
    pub fn matches(&self, table: &str, setting: &str, method: &str) -> bool {
        (self.0.split('/').zip([table, setting, method]))
            .all(|(pattern, name)| WildMatch::new(pattern).matches(name))
    }
}

impl FromStr for Selector {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.split('/').count() > 3 || text.split('/').any(str::is_empty) {
            return Err("expected TABLE[/SETTING[/METHOD]], such as slmsp-table3/mnist/gl3");
        }
        Ok(Self(text.into()))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picks(selector: &str) -> bool {
        let selector: Selector = selector.parse().unwrap();
        selector.matches("lsop-table1", "cifar10+", "resnet110-lsop")
    }

    #[test]
    fn parts_match_whole_names_or_wildcards() {
        for selector in [
            "*",
            "lsop-*",
            "lsop-table1",
            "*/cifar10+",
            "lsop-table1/*/resnet110-*",
        ] {
            assert!(picks(selector), "{selector}");
        }
        for selector in ["lsop", "lsop-table1/cifar10", "*/*/resnet110", "lsop*lsop"] {
            assert!(!picks(selector), "{selector}");
        }
    }

    #[test]
    fn empty_and_extra_parts_are_refused() {
        for selector in ["", "a/", "a//c", "a/b/c/d"] {
            assert!(selector.parse::<Selector>().is_err(), "{selector}");
        }
    }
}
