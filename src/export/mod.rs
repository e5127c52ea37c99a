//! Features and models for other programs.

mod graph;
mod proto;

use std::path::Path;

use npyz::WriterBuilder;

pub(crate) use graph::{Graph, Value};

use crate::data::Features;
use crate::error::Result;
use crate::store::write_whole;

impl Features {
    /// Writes a NumPy array of `float32`, as `[sample, feature]`.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        write_whole(path.as_ref(), |file| {
            let shape = [self.rows() as u64, self.columns() as u64];
            let mut writer = npyz::WriteOptions::new()
                .default_dtype()
                .shape(&shape)
                .writer(file)
                .begin_nd()?;
            writer.extend(self.values().iter().copied())?;
            writer.finish()
        })
    }

    /// Writes CSV with the heading `f0,f1,…`. Each number reads back exactly.
    pub fn save_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        write_whole(path.as_ref(), |file| {
            let mut writer = csv::Writer::from_writer(file);
            writer.write_record((0..self.columns()).map(|column| format!("f{column}")))?;
            self.iter().try_for_each(|row| writer.serialize(row))?;
            writer.flush()
        })
    }
}
