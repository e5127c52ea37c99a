//! Keeps text as text in each format that is written. maud does so for HTML, and plotters for SVG.

use std::ops::Range;

/// For a cell of a Markdown table.
pub fn markdown(text: &str) -> String {
    replace(text, |c| match c {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' => {
            Some(format!("\\{c}"))
        }
        _ => None,
    })
}

/// A Markdown table whose columns in `right` align to the right.
pub fn markdown_table(
    heading: &[String],
    right: Range<usize>,
    rows: impl IntoIterator<Item = impl AsRef<[String]>>,
) -> String {
    let rule: String = (0..heading.len())
        .map(|at| if right.contains(&at) { "--:|" } else { "---|" })
        .collect();
    let rows: String = rows
        .into_iter()
        .map(|row| markdown_row(row.as_ref()))
        .collect();
    format!("{}|{rule}\n{rows}", markdown_row(heading))
}

fn markdown_row(cells: &[String]) -> String {
    format!(
        "| {} |\n",
        Vec::from_iter(cells.iter().map(|cell| markdown(cell))).join(" | ")
    )
}

/// For LaTeX's text mode.
pub fn latex(text: &str) -> String {
    replace(text, |c| {
        Some(match c {
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
            // After `\\`, a bare bracket or star would be read as that command's argument.
            '[' | ']' | '*' => format!("{{{c}}}"),
            '<' | '>' | '|' => format!("${c}$"),
            '\\' => r"\textbackslash{}".into(),
            '~' => r"\textasciitilde{}".into(),
            '^' => r"\textasciicircum{}".into(),
            '±' => r"$\pm$".into(),
            '×' => r"$\times$".into(),
            '–' => "--".into(),
            '’' => "'".into(),
            _ => return None,
        })
    })
}

/// For a CSV field, which a spreadsheet must not take for a formula. The csv crate adds the quotes.
pub fn spreadsheet(text: &str) -> String {
    let is_number = text.parse::<f64>().is_ok_and(f64::is_finite);
    let guard = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) && !is_number {
        "'"
    } else {
        ""
    };
    format!("{guard}{text}")
}

/// For one word of a POSIX shell command.
pub fn shell(word: &str) -> String {
    if !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_./=+,:".contains(c))
    {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// Replaces special characters, and puts the text on one line.
fn replace(text: &str, special: impl Fn(char) -> Option<String>) -> String {
    (text.chars().map(|c| if c.is_control() { ' ' } else { c }))
        .map(|c| special(c).unwrap_or_else(|| c.into()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn special_characters_lose_their_meaning() {
        assert_eq!(markdown("a|b\n<i>*c*"), r"a\|b \<i\>\*c\*");
        assert_eq!(
            latex(r"\input{x_1} 5% [&]"),
            r"\textbackslash{}input\{x\_1\} 5\% {[}\&{]}"
        );
        assert_eq!([spreadsheet("=1+1"), spreadsheet("gl3")], ["'=1+1", "gl3"]);
        assert_eq!(
            [shell("a.b=1"), shell("it's $x"), shell("")],
            ["a.b=1", r"'it'\''s $x'", "''"]
        );
    }
}
