//! Figures, as SVG. Notebooks and reports share them.

mod axes;
mod curves;
mod figure;
mod lines;
mod style;
mod trade_off;
mod tree;

pub use figure::Figure;
pub use lines::Lines;
pub use trade_off::TradeOff;

use crate::error::Result;
use crate::nn::History;
use crate::sp::SoftTree;

impl History {
    /// Shows the learning curves in an evcxr notebook.
    pub fn evcxr_display(&self) {
        display(self.plot("Learning curves"));
    }
}

impl SoftTree {
    /// Draws the tree, with each node's class histogram.
    pub fn plot(&self, title: &str) -> Result<Figure> {
        self.outline().plot(title, self.names())
    }

    /// Shows the tree in an evcxr notebook.
    pub fn evcxr_display(&self) {
        display(self.plot(&format!("{self:?}")));
    }
}

fn display(figure: Result<Figure>) {
    match figure {
        Ok(figure) => figure.evcxr_display(),
        Err(error) => println!("{error}"),
    }
}
