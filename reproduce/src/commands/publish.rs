//! `reproduce publish`: fills the marked blocks of the project's pages from the accepted results.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::accept::reference;
use crate::archive::Archive;
use crate::catalogue::Catalogue;
use crate::cli::Folders;
use crate::report::excerpt::Excerpts;
use crate::{files, terminal};

const PAGES: [&str; 2] = ["README.md", "docs/findings.md"];
/// The line before a block is this, a request, and ` -->`.
const START: &str = "<!-- results: ";
const END: &str = "<!-- end -->";

/// With `check`, nothing is written, and a page that would change is an error.
pub fn publish(catalogue: &Catalogue, folders: &Folders, check: bool) -> Result<()> {
    let archive = Archive::accepted(catalogue, Some(reference(folders)?))?;
    let excerpts = Excerpts::new(catalogue, &archive);
    let mut outputs = vec![];
    for page in PAGES.map(Path::new) {
        let context = || format!("cannot publish {}", page.display());
        let text = std::fs::read_to_string(page).with_context(context)?;
        let answer = |request: &str| {
            let excerpt = excerpts.answer(request)?;
            outputs.extend((excerpt.picture).map(|(name, svg)| (page.with_file_name(name), svg)));
            Ok(excerpt.text)
        };
        let filled = fill(&text, answer).with_context(context)?;
        outputs.push((page.into(), filled));
    }
    outputs.retain(|(path, text)| !std::fs::read_to_string(path).is_ok_and(|old| old == *text));
    for (path, text) in outputs {
        ensure!(
            !check,
            "{} differs from the accepted results; run `reproduce publish`",
            path.display()
        );
        files::write(&path, &text)?;
        terminal::print(format_args!("wrote {}", path.display()));
    }
    Ok(())
}

/// Replaces each block with the answer to its request.
fn fill(page: &str, mut answer: impl FnMut(&str) -> Result<String>) -> Result<String> {
    let mut parts = page.split(START);
    let mut filled = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let (request, rest) = part.split_once(" -->").unwrap_or((part, ""));
        let (_, after) = (rest.split_once(END))
            .with_context(|| format!("the block `{request}` lacks its {END}"))?;
        let text = answer(request).with_context(|| format!("in the block `{request}`"))?;
        filled += &format!("{START}{request} -->\n{text}{END}{after}");
    }
    Ok(filled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_blocks_change_and_an_open_one_swallows_no_text() {
        let echo = |request: &str| Ok(format!("{request}!\n"));
        assert_eq!(
            fill("a\n<!-- results: b -->\nold\n<!-- end -->\nc\n", echo).unwrap(),
            "a\n<!-- results: b -->\nb!\n<!-- end -->\nc\n"
        );
        let open = "<!-- results: a -->\nprose\n<!-- results: b -->\n<!-- end -->";
        assert!(
            fill(open, echo)
                .unwrap_err()
                .to_string()
                .contains("`a` lacks")
        );
    }
}
