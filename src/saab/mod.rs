//! Saab, channel-wise Saab, PixelHop with its LAG units, and PixelHop++.
//!
//! Fitting gathers [`moments`] of patches or rows and turns them into a [`basis`]. Bases fill the
//! [`layer`]s of a [`cascade`], which [`single`] and [`pixelhop`] present as the public types.

mod basis;
mod cascade;
mod joint;
mod lag;
mod layer;
mod moments;
mod patches;
mod pixelhop;
mod single;
mod step;

pub use joint::{PixelHop, PixelHopParams};
pub use lag::{Lag, LagParams};
pub use layer::{Filter, HopPooling, HopWindow};
pub use pixelhop::{HopColumn, PixelHopPlusPlus, PixelHopPlusPlusParams};
pub use single::{Saab, SaabParams};
