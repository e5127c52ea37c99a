//! The part of Fashion-MNIST that is compiled into the library. `sample/LICENSE` has its credit.

use std::io::Read;

use data_fetch::Catalogue;
use flate2::read::GzDecoder;

use super::{Dataset, Images, Labels, Shape, Split};
use crate::error::{Error, Result};

const SHAPE: Shape = Shape::new(28, 28, 1);

impl Dataset {
    /// 3,000 training and 1,000 test images of Fashion-MNIST, which need no download.
    ///
    /// They are the first 300 and 100 of each class in the official training and test parts.
    /// Fashion-MNIST is © 2017 Zalando SE, under the MIT licence.
    pub fn sample() -> Result<Self> {
        let catalogue = Catalogue::default();
        let classes = &catalogue.get("fashion-mnist")?.classes;
        Ok(Self {
            name: "fashion-mnist-sample".into(),
            train: decode(include_bytes!("sample/train.gz"), classes)?,
            test: decode(include_bytes!("sample/test.gz"), classes)?,
        })
    }
}

/// Reads gzipped records, each a label and an image.
fn decode(packed: &[u8], classes: &[String]) -> Result<Split> {
    let mut bytes = Vec::new();
    (GzDecoder::new(packed).read_to_end(&mut bytes))
        .map_err(|cause| Error::failed("unpacking the bundled sample", cause))?;
    let records = bytes.chunks_exact(1 + SHAPE.size());
    let labels = records.clone().map(|record| record[0].into()).collect();
    let pixels = records.flat_map(|record| &record[1..]).copied().collect();
    Split::new(
        Images::new(SHAPE, pixels)?,
        Labels::new(labels, classes.to_vec())?,
    )
}
