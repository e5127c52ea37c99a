//! Numbers as spreadsheets write them, with a decimal point or a decimal comma.

/// What the cells so far say about a table's decimal mark. Each entry is the first cell that shows it.
#[derive(Default)]
pub(super) struct Marks {
    point: Option<String>,
    comma: Option<String>,
    /// A cell such as `1,234`, whose comma may also group thousands.
    doubtful_comma: Option<String>,
    /// Whether a cell has a point that cannot be grouping thousands.
    has_sure_point: bool,
}

impl Marks {
    /// A cell's number. `place` names the cell.
    pub fn parse(&mut self, text: &str, place: impl Fn() -> String) -> Result<f32, String> {
        let text = text.trim();
        let parsed = text
            .parse::<f32>()
            .or_else(|_| text.replace('−', "-").replace(',', ".").parse());
        let value = match parsed {
            Ok(value) if value.is_finite() => value,
            _ if matches!(
                &*text.to_lowercase(),
                "" | "na" | "n/a" | "#n/a" | "nan" | "null" | "none" | "?" | "-"
            ) =>
            {
                return Err(format!(
                    "{}: the value is missing; fill it in, or remove the row or the column",
                    place()
                ));
            }
            _ => {
                return Err(format!(
                    "{}: expected a finite number with no units or grouped digits, found {text:?}; remove any column that is no feature",
                    place()
                ));
            }
        };
        if let Some(at) = text.find(['.', ',']) {
            let whole = text[..at].trim_start_matches(['-', '−', '+']);
            let fraction = &text[at + 1..];
            let may_group = (1..=3).contains(&whole.len())
                && !whole.starts_with('0')
                && fraction.len() == 3
                && fraction.bytes().all(|byte| byte.is_ascii_digit());
            let is_point = text[at..].starts_with('.');
            self.has_sure_point |= is_point && !may_group;
            let first = match (is_point, may_group) {
                (true, _) => &mut self.point,
                (false, false) => &mut self.comma,
                (false, true) => &mut self.doubtful_comma,
            };
            first.get_or_insert_with(|| format!("{} has {text:?}", place()));
        }
        Ok(value)
    }

    /// Fails if a mark might have grouped thousands. Semicolons between cells suggest decimal commas.
    pub fn check(&self, delimiter: u8) -> Result<(), String> {
        match (&self.point, &self.comma, &self.doubtful_comma) {
            (Some(point), Some(comma), _) | (Some(point), _, Some(comma)) => Err(format!(
                "{point}, but {comma}; use one decimal mark, and do not group digits"
            )),
            (_, None, Some(cell)) | (Some(cell), _, _)
                if (delimiter == b';') == self.point.is_some() && !self.has_sure_point =>
            {
                Err(format!(
                    "{cell}, whose mark may be decimal or may group thousands; save it with decimal points, commas between cells, and no grouping"
                ))
            }
            _ => Ok(()),
        }
    }
}
