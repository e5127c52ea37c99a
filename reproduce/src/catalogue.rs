//! The papers, tables, settings and methods that `cells/` describes.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, de};
use sublearn::Inference;

use crate::cell::{self, Cell};
use crate::files::Folder;
use crate::layers::Layers;
use crate::reported::Reported;
use crate::runner::Data;
use crate::timing::Sweep;

static CELLS: Dir = include_dir!("$CARGO_MANIFEST_DIR/cells");

/// Everything that can be run, and everything that the papers report.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalogue {
    pub papers: BTreeMap<String, Paper>,
    pub settings: BTreeMap<String, Setting>,
    pub tables: Vec<Table>,
    pub figures: Vec<Plate>,
    #[serde(skip)]
    pub methods: BTreeMap<String, Method>,
    /// Recipes that methods extend, and that are no methods themselves.
    #[serde(skip)]
    parts: BTreeMap<String, Part>,
    /// What every method's recipe starts from.
    #[serde(skip)]
    pub base: Layers,
    #[serde(skip)]
    pub reported: Vec<Reported>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paper {
    pub name: String,
    pub title: String,
    pub authors: String,
    pub venue: Option<String>,
    pub doi: Option<String>,
}

/// The data that a cell is trained and scored on.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    pub title: String,
    /// The data set's name in data-fetch. Without one, the library's bundled sample.
    pub data: Option<String>,
    /// The size of the test set, which sets the tolerance.
    pub test_images: usize,
    /// The user's own samples, which take the place of any other.
    #[serde(skip)]
    pub own: Option<Data>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub name: String,
    pub title: String,
    /// Where it is printed. The demo's table is in no paper.
    pub source: Option<Citation>,
    #[serde(deserialize_with = "cells")]
    pub cells: Vec<Cell>,
    /// What a reader must know before the scores.
    #[serde(default)]
    pub notes: Vec<String>,
}

/// One of the papers' figures.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plate {
    pub name: String,
    pub title: String,
    pub source: Citation,
    pub shows: Shows,
    /// The cells that it is drawn from.
    #[serde(default, deserialize_with = "cells")]
    pub cells: Vec<Cell>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shows {
    Tree,
    Convergence,
    Timing(Sweep),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Citation {
    pub paper: String,
    pub number: u32,
}

#[derive(Deserialize)]
pub struct Method {
    pub title: String,
    pub about: String,
    /// Whether it is a preset of ours, and no control of a paper's method.
    #[serde(default)]
    pub is_ours: bool,
    #[serde(default)]
    pub flops: Convention,
    /// How to read the method's size and cost beside the paper's.
    pub cost_note: Option<String>,
    /// Another method whose front end this one uses.
    pub features_of: Option<String>,
    /// Another method whose fitted model this one scores, instead of training its own.
    pub model_of: Option<View>,
    /// Another method that shares this one's seeds, data order and schedule, to subtract from it.
    pub paired_with: Option<String>,
    #[serde(flatten)]
    part: Part,
}

impl Method {
    /// The method whose score the report subtracts from this one's.
    pub fn partner(&self) -> Option<&str> {
        let viewed = self.model_of.as_ref().map(|view| &view.method);
        (self
            .paired_with
            .as_ref()
            .or(viewed)
            .or(self.features_of.as_ref()))
        .map(String::as_str)
    }
}

/// The layers of one file, and the parts or methods that lie under them.
#[derive(Deserialize)]
struct Part {
    #[serde(default)]
    extends: Vec<String>,
    #[serde(flatten)]
    layers: Layers,
}

/// How a paper turns a model's operations into FLOPs.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Convention {
    pub per_mac: u64,
    pub per_bias_add: u64,
}

impl Default for Convention {
    fn default() -> Self {
        Self {
            per_mac: 1,
            per_bias_add: 0,
        }
    }
}

/// Another way to use a method's fitted model.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct View {
    pub method: String,
    pub inference: Inference,
}

impl Catalogue {
    /// Reads `folder`, or the copy of `cells/` that is built in.
    pub fn load(folder: Option<&Path>) -> Result<Self> {
        Self::read(folder, "methods")?.checked()
    }

    /// The presets of `compare`, with one table and its one setting.
    pub fn of_presets(
        folder: Option<&Path>,
        table: Table,
        (kind, setting): (&str, Setting),
    ) -> Result<Self> {
        let settings = BTreeMap::from([(kind.into(), setting)]);
        Self {
            tables: vec![table],
            settings,
            figures: vec![],
            base: Layers::default(),
            ..Self::read(folder, "compare")?
        }
        .checked()
    }

    fn read(folder: Option<&Path>, methods: &str) -> Result<Self> {
        let folder = Folder::or_embedded(folder, &CELLS)?;
        let mut catalogue: Self = folder.parse("tables.toml", from_toml)?;
        catalogue.reported = folder.parse("reported.csv", crate::files::from_csv)?;
        let settings: Vec<&str> = catalogue
            .settings
            .keys()
            .map(String::as_str)
            .chain(["images", "table"])
            .collect();
        catalogue.base = folder.parse("base.toml", |text| {
            from_toml(text).and_then(|base: Layers| base.check(&settings).map(|()| base))
        })?;
        for path in folder.list("toml")? {
            let name = path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into();
            if path.starts_with(methods) {
                let parse = |text: &str| {
                    from_toml(text).and_then(|method: Method| {
                        method.part.layers.check(&settings).map(|()| method)
                    })
                };
                catalogue.methods.insert(name, folder.parse(&path, parse)?);
            } else if path.starts_with("parts") {
                let parse = |text: &str| {
                    from_toml(text)
                        .and_then(|part: Part| part.layers.check(&settings).map(|()| part))
                };
                catalogue.parts.insert(name, folder.parse(&path, parse)?);
            }
        }
        Ok(catalogue)
    }

    /// Makes sure that every name that the files use can be looked up.
    fn checked(self) -> Result<Self> {
        let method = |name: &str| {
            self.methods
                .get(name)
                .with_context(|| format!("methods/{name}.toml is missing"))
        };
        let tables = self
            .tables
            .iter()
            .map(|table| (&table.name, table.source.as_ref(), &table.cells));
        for (name, source, cells) in tables.chain(
            self.figures
                .iter()
                .map(|plate| (&plate.name, Some(&plate.source), &plate.cells)),
        ) {
            let known = |source: &Citation| self.papers.contains_key(&source.paper);
            ensure!(
                source.is_none_or(known),
                "{name} cites a paper that tables.toml lacks"
            );
            for cell in cells {
                ensure!(
                    self.settings.contains_key(&cell.setting),
                    "{name} has {cell}, whose setting tables.toml lacks"
                );
                method(&cell.method)?;
            }
        }
        for (name, user) in &self.methods {
            ensure!(
                !self.parts.contains_key(name),
                "{name} is both a method and a part"
            );
            self.layers(name)?;
            user.paired_with.as_deref().map(method).transpose()?;
            let model_of = user.model_of.as_ref().map(|view| &view.method);
            for other in model_of.into_iter().chain(&user.features_of) {
                let used = method(other)?;
                let own = used.model_of.is_none() && used.features_of.is_none();
                ensure!(
                    own,
                    "{name} builds on {other}, which must not build on another method itself"
                );
            }
        }
        Ok(self)
    }

    /// The layers of a method or part, with those that it extends first.
    pub fn layers(&self, method: &str) -> Result<Vec<&Layers>> {
        self.unfold(
            &self.methods[method].part,
            self.methods.len() + self.parts.len(),
        )
    }

    fn unfold<'a>(&'a self, part: &'a Part, depth: usize) -> Result<Vec<&'a Layers>> {
        let mut layers = vec![];
        for name in &part.extends {
            ensure!(depth > 0, "{name} extends itself");
            let below = self
                .parts
                .get(name)
                .or_else(|| Some(&self.methods.get(name)?.part));
            layers.extend(self.unfold(
                below.with_context(|| format!("there is no part or method {name} to extend"))?,
                depth - 1,
            )?);
        }
        layers.push(&part.layers);
        Ok(layers)
    }

    /// The method that has to be trained to score `method`.
    pub fn trained<'a>(&'a self, method: &'a str) -> &'a str {
        self.methods[method]
            .model_of
            .as_ref()
            .map_or(method, |view| &view.method)
    }

    /// Whether it is about a user's own data.
    pub fn is_own(&self) -> bool {
        self.settings.values().any(|setting| setting.own.is_some())
    }

    /// Such as `SLM/SP, Table 3`.
    pub fn cite(&self, table: &Table) -> String {
        let cite = |source: &Citation| {
            format!(
                "{}, Table {}",
                self.papers[&source.paper].name, source.number
            )
        };
        table.source.as_ref().map_or_else(
            || {
                if self.is_own() {
                    "Your data"
                } else {
                    "Not from a paper"
                }
                .into()
            },
            cite,
        )
    }

    /// The numbers that a table prints.
    pub fn numbers(&self, table: &Table) -> impl Iterator<Item = &Reported> {
        self.reported
            .iter()
            .filter(|number| number.table == table.name)
    }
}

fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    Ok(toml::from_str(text)?)
}

/// Each `SETTINGS/METHODS` gives all their pairs. The cells of a setting end up together.
fn cells<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Cell>, D::Error> {
    let mut cells: Vec<Cell> = vec![];
    for text in Vec::<String>::deserialize(deserializer)? {
        let (settings, methods) = cell::grid(&text).map_err(de::Error::custom)?;
        for setting in settings {
            let at = cells
                .iter()
                .rposition(|cell| cell.setting == setting)
                .map_or(cells.len(), |last| last + 1);
            cells.splice(
                at..at,
                methods.iter().map(|method| Cell::new(setting, method)),
            );
        }
    }
    Ok(cells)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_reported_number_has_a_cell() {
        let catalogue = Catalogue::load(None).unwrap();
        assert_eq!(
            catalogue
                .tables
                .iter()
                .flat_map(|table| catalogue.numbers(table))
                .count(),
            190
        );
        for table in &catalogue.tables {
            for number in catalogue.numbers(table) {
                assert!(
                    table
                        .cells
                        .contains(&Cell::new(&number.setting, &number.method)),
                    "{number:?}"
                );
            }
        }
    }

    #[test]
    fn test_sets_have_their_official_sizes() {
        let sets = data_fetch::Catalogue::default();
        for setting in Catalogue::load(None).unwrap().settings.values() {
            let size = match &setting.data {
                Some(name) => sets.get(name).unwrap().samples(data_fetch::Part::Test),
                None => sublearn::Dataset::sample().unwrap().test.images.len(),
            };
            assert_eq!(setting.test_images, size, "{}", setting.title);
        }
    }
}
