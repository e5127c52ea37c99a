//! Figures, as SVG. Notebooks and reports share them.

mod axes;
mod curves;
mod display;
mod features;
mod figure;
mod heatmap;
mod lines;
mod raster;
mod regions;
mod style;
mod table;
mod trade_off;
mod tree;

pub use figure::Figure;
pub use heatmap::heatmap;
pub use lines::Lines;
pub use raster::Gallery;
pub use regions::regions;
pub use table::TextTable;
pub use trade_off::TradeOff;
