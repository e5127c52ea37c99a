//! How each type shows itself as the last expression of an evcxr cell.

use super::{Figure, Gallery, Lines, TextTable, TradeOff};
use crate::*;

const SHOWN_IMAGES: usize = 30;
const SHOWN_ROWS: usize = 8;

enum Shown {
    Figure(Figure),
    Table(TextTable),
}

macro_rules! displays {
    ($($type:ty => $about:literal |$value:ident| $kind:ident($shown:expr);)*) => {$(
        impl $type {
            #[doc = concat!("Shows ", $about, " in an evcxr notebook.")]
            pub fn evcxr_display(&self) {
                let draw = |$value: &Self| -> Result<Shown> { Ok(Shown::$kind($shown)) };
                let (kind, content) = match draw(self) {
                    Ok(Shown::Figure(figure)) => ("image/svg+xml", figure.svg().trim_end().into()),
                    Ok(Shown::Table(table)) => ("text/html", table.html()),
                    Err(_) => ("text/plain", super::style::printable(&format!("{self:?}"))),
                };
                println!("EVCXR_BEGIN_CONTENT {kind}\n{content}\nEVCXR_END_CONTENT");
            }
        }
    )*};
}

displays! {
    Figure => "the figure" |figure| Figure(figure.clone());
    TextTable => "the table" |table| Table(table.clone());
    Lines => "the chart" |chart| Figure(chart.plot()?);
    TradeOff => "the chart" |chart| Figure(chart.plot()?);
    Gallery => "the images" |gallery| Figure(gallery.plot("")?);
    Images => "some of the images" |images| Figure(grid(&format!("{images:?}"), images, None)?);
    Split => "some of the images with their labels" |split| Figure(grid(&format!("{:?}", split.images), &split.images, Some(&split.labels))?);
    Dataset => "some training images" |data| Figure(grid(&format!("{}: {:?}", data.name, data.train.images), &data.train.images, Some(&data.train.labels))?);
    Labels => "the size of each class" |labels| Table(labels.names().iter().zip(labels.members()).fold(TextTable::new(&["Class", "Samples"]), |table, (name, rows)| table.row(&[name, &rows.len()])));
    Features => "the first rows and columns" |features| Table(corner(&format!("{features:?}"), features, &[]));
    Predictions => "the first rows" |predictions| Table(corner("Sample", &Features::new(predictions.names().len(), predictions.probabilities().into())?, predictions.names()));
    Confusion => "the matrix" |confusion| Figure(confusion.plot("Confusion matrix")?);
    Cost => "the counts" |cost| Table(sizes("Cost", *cost));
    Saab => "the filters" |saab| Figure(saab.plot()?);
    PixelHopPlusPlus => "the filters and the energy tree" |hops| Figure(hops.plot()?);
    PixelHop => "the size" |hops| Table(sizes(&format!("{hops:?}"), hops.cost()));
    WideHop => "the size" |hop| Table(sizes(&format!("{hop:?}"), hop.cost()));
    Lag => "the size" |lag| Table(sizes(&format!("{lag:?}"), lag.cost()));
    Dft => "the sorted losses" |dft| Figure(dft.plot()?);
    Rft => "the sorted losses" |rft| Figure(rft.plot()?);
    History => "the learning curves" |history| Figure(history.plot("Learning curves")?);
    Outline => "the tree" |tree| Figure(tree.plot("Tree", Labels::numbered(vec![], tree.classes.len())?.names())?);
    SoftTree => "the tree" |tree| Figure(tree.plot(&format!("{tree:?}"))?);
    Slm => "the tree's first levels" |slm| Figure(slm.plot()?);
    Slr => "the size" |slr| Table(sizes(&format!("{slr:?}"), slr.cost()));
    Svm => "the size" |svm| Table(sizes(&format!("{svm:?}"), svm.cost()));
    BoostedTrees => "the size" |trees| Table(sizes(&format!("{trees:?}"), trees.cost()));
    NeuralNet => "the learning curves" |network| Figure(network.history().plot(&format!("{network:?}"))?);
    Subspaces => "the angles between the subspaces" |subspaces| Figure(subspaces.plot()?);
    Pipeline => "the size" |pipeline| Table(sizes(&format!("{pipeline:?}"), pipeline.cost()));
}

impl Collection {
    /// Shows some of the samples in an evcxr notebook.
    pub fn evcxr_display(&self) {
        self.notes
            .iter()
            .for_each(|note| println!("{}", super::style::printable(note)));
        match (&self.samples, &self.labels) {
            (Table::Images(images), Some(labels)) => Split {
                images: images.clone(),
                labels: labels.clone(),
            }
            .evcxr_display(),
            (Table::Images(images), None) => images.evcxr_display(),
            (Table::Features(features), _) => {
                corner(&format!("{features:?}"), features, &self.columns).evcxr_display()
            }
        }
    }
}

fn grid(title: &str, images: &Images, labels: Option<&Labels>) -> Result<Figure> {
    let rows = crate::data::spaced(images.len(), SHOWN_IMAGES);
    let captions = labels
        .iter()
        .flat_map(|labels| rows.iter().map(|&row| labels.name(row).into()));
    Gallery {
        images: images.select(&rows)?,
        captions: captions.collect(),
    }
    .plot(title)
}

fn corner(title: &str, features: &Features, names: &[String]) -> TextTable {
    let columns = features.columns().min(10);
    let name = |column: usize| names.get(column).cloned().unwrap_or(column.to_string());
    let row = |(at, row): (usize, &[f32])| {
        [at.to_string()]
            .into_iter()
            .chain(row[..columns].iter().map(|value| format!("{value:.3}")))
            .collect()
    };
    TextTable {
        heading: [title.into()]
            .into_iter()
            .chain((0..columns).map(name))
            .collect(),
        rows: features
            .iter()
            .take(SHOWN_ROWS)
            .enumerate()
            .map(row)
            .collect(),
    }
}

fn sizes(name: &str, cost: Cost) -> TextTable {
    TextTable::new(&["", "Parameters", "MACs for one sample"]).row(&[
        &name,
        &cost.params,
        &cost.macs,
    ])
}
