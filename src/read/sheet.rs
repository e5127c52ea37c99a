//! CSV and TSV tables.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use csv::{ReaderBuilder, StringRecord};

use super::classes::{self, tidy};
use super::numbers::Marks;
use super::{Collection, MAX_VALUES, Parsed, Reader};
use crate::data::{Features, Table};

const LABEL_NAMES: [&str; 3] = ["label", "class", "target"];
/// A column of row numbers would give away the classes of a sorted table, so it is no feature.
const ID_NAMES: [&str; 5] = ["id", "index", "item", "unnamed: 0", "rownames"];
/// The rows from which the delimiter and the header are told.
const SAMPLE_ROWS: usize = 100;

pub(super) fn read(reader: &Reader, path: &Path, labelled: bool) -> Parsed<Collection> {
    if std::fs::metadata(path)?.len() > 2 * MAX_VALUES as u64 {
        return Err("it is over the limit of 4 GiB for a table; save it as .npy".into());
    }
    parse(
        reader,
        &encoding_rs::UTF_8.decode(&std::fs::read(path)?).0,
        labelled,
    )
}

fn parse(reader: &Reader, text: &str, labelled: bool) -> Parsed<Collection> {
    let (delimiter, width) = layout(text);
    let mut rows = rows(text, delimiter);
    let mut notes = vec![];
    let header = loop {
        let (line, row) = rows.next().ok_or("it has no header row")??;
        if 2 * row.iter().filter(|cell| !cell.trim().is_empty()).count()
            >= width + usize::from(width < 3)
            && filled(&row) >= width
        {
            break Vec::from_iter(row.iter().map(tidy));
        }
        notes.push(format!("Row {line}, above the header, is skipped."));
    };
    let Columns {
        label,
        ids,
        features,
    } = Columns::find(reader, &header, labelled)?;
    let id = ids.first().copied();
    notes.extend(ids.iter().map(|&id| {
        format!(
            "Column {} {:?} names the rows, and is no feature.",
            id + 1,
            header[id]
        )
    }));
    let (mut values, mut labels, mut items, mut marks) = (vec![], vec![], vec![], Marks::default());
    for row in rows {
        let (line, row) = row?;
        let cell = |column: usize| row.get(column).unwrap_or_default();
        let place = |column: usize| {
            format!(
                "row {line}, column {} {:?}",
                column + 1,
                header.get(column).map_or("", String::as_str)
            )
        };
        let is_unnamed =
            |column: usize| Some(column) != id && header.get(column).is_none_or(String::is_empty);
        if let Some(column) =
            (0..row.len()).find(|&column| is_unnamed(column) && !cell(column).trim().is_empty())
        {
            return Err(
                format!("{}: {:?} is under no heading", place(column), cell(column)).into(),
            );
        }
        for &column in &features {
            values.push(marks.parse(cell(column), || place(column))?);
        }
        if let Some(column) = label {
            if matches!(cell(column).trim(), "" | "NA" | "#N/A" | "NaN" | "?") {
                return Err(format!("{}: the label is missing", place(column)).into());
            }
            labels.push(cell(column).to_owned());
        }
        items.push(id.map_or_else(|| format!("row {line}"), |id| tidy(cell(id))));
    }
    marks.check(delimiter)?;
    let labels = label
        .map(|_| classes::labels(labels.iter().map(String::as_str)))
        .transpose()?;
    let samples = Table::Features(Features::new(features.len(), values)?);
    Ok(Collection {
        columns: features
            .iter()
            .map(|&column| header[column].clone())
            .collect(),
        notes,
        ..Collection::new(samples, labels, items)
    })
}

/// The rows that are not blank, each with its line.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Parsed<(usize, StringRecord)>> {
    let records = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
        .into_records();
    let (mut line, mut counted) = (1, 0);
    let numbered = records.map(move |row| {
        let row = row?;
        // A record's position is that of the line ends before it.
        let after = row
            .position()
            .map_or(0, |position| position.byte() as usize);
        let start = after
            + text.as_bytes()[after..]
                .iter()
                .take_while(|byte| b"\r\n".contains(byte))
                .count();
        let ends = |end: u8| {
            text.as_bytes()[counted..start]
                .iter()
                .filter(|&&byte| byte == end)
                .count()
        };
        (line, counted) = (line + ends(b'\n').max(ends(b'\r')), start);
        match row
            .iter()
            .position(|cell| cell.contains(['\u{fffd}', '\0']))
        {
            Some(column) => Err(format!(
                "row {line}, column {}: the text is not UTF-8; save the file as CSV UTF-8",
                column + 1
            )
            .into()),
            None => Ok((line, row)),
        }
    });
    numbered.filter(|row| !row.as_ref().is_ok_and(|(_, row)| filled(row) == 0))
}

/// A row's cells up to its last that is not blank.
fn filled(row: &StringRecord) -> usize {
    row.len()
        - row
            .iter()
            .rev()
            .take_while(|cell| cell.trim().is_empty())
            .count()
}

/// The delimiter that gives the most rows one width, and that width. A comma loses ties, since it
/// may be a decimal mark.
fn layout(text: &str) -> (u8, usize) {
    let fit = |delimiter: u8| {
        let mut widths = BTreeMap::new();
        rows(text, delimiter)
            .take(SAMPLE_ROWS)
            .flatten()
            .for_each(|(_, row)| *widths.entry(filled(&row)).or_insert(0) += 1);
        let (count, width) = widths
            .into_iter()
            .map(|(width, count)| (count, width))
            .max()
            .unwrap_or((0, 1));
        (if width > 1 { count } else { 0 }, delimiter, width)
    };
    let (_, delimiter, width) = [b',', b'|', b';', b'\t']
        .map(fit)
        .into_iter()
        .max_by_key(|fit| fit.0)
        .unwrap_or((0, b',', 1));
    (delimiter, width)
}

/// What each column is for.
struct Columns {
    label: Option<usize>,
    /// The first of these names the rows.
    ids: Vec<usize>,
    features: Vec<usize>,
}

impl Columns {
    fn find(reader: &Reader, header: &[String], labelled: bool) -> Parsed<Self> {
        let listed = || {
            format!(
                "the columns are {:?}{}",
                &header[..header.len().min(40)],
                if header.len() > 40 { " and more" } else { "" }
            )
        };
        let mut seen = HashSet::new();
        if let Some(name) = header
            .iter()
            .find(|name| !name.is_empty() && !seen.insert(*name))
        {
            return Err(format!(
                "two columns are called {name:?}; the first row must name each column once"
            )
            .into());
        }
        let among = |names: &[&str]| {
            Vec::from_iter(
                (0..header.len()).filter(|&at| names.contains(&header[at].to_lowercase().as_str())),
            )
        };
        let named = |name: &str| {
            let exact = header.iter().position(|other| other == name);
            let found = exact.or_else(|| {
                <[_; 1]>::try_from(among(&[&name.to_lowercase()]))
                    .ok()
                    .map(|[at]| at)
            });
            found.ok_or_else(|| format!("it has no column {name:?}; {}", listed()))
        };
        let label = match (&reader.label, &among(&LABEL_NAMES)[..]) {
            _ if !labelled => None,
            (Some(name), _) => Some(named(&tidy(name))?),
            (None, &[column]) => Some(column),
            _ => return Err(format!("expected one column called label, class or target, or the label column's name (--label); {}", listed()).into()),
        };
        let id = header[0]
            .is_empty()
            .then_some(0)
            .into_iter()
            .chain(among(&ID_NAMES))
            .filter(|&at| Some(at) != label);
        let ids = Vec::from_iter(id);
        let features: Vec<_> = match &reader.like {
            Some((shape, _)) if shape.pixels() > 1 => {
                return Err("it is a table, where images are needed".into());
            }
            Some((_, names)) if !names.is_empty() => names
                .iter()
                .map(|name| named(name))
                .collect::<Result<_, _>>()?,
            _ => (0..header.len())
                .filter(|at| Some(*at) != label && !ids.contains(at) && !header[*at].is_empty())
                .collect(),
        };
        if features.is_empty() {
            return Err(format!("it has no features; {}", listed()).into());
        }
        Ok(Self {
            label,
            ids,
            features,
        })
    }
}
