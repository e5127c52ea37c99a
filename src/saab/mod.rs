//! Saab, channel-wise Saab, PixelHop with its LAG units, PixelHop++, and a wide hop of our own.
//!
//! Fitting gathers [`moments`] of patches or rows and turns them into a [`basis`]. Bases fill the
//! [`layer`]s of a [`cascade`], which [`single`] and [`pixelhop`] present as the public types. A [`wide`] hop
//! follows one Saab transform with a [`dictionary`], a [`bank`] and a [`projection`].

mod bank;
mod basis;
mod cascade;
mod dictionary;
mod joint;
mod lag;
mod layer;
mod moments;
mod patches;
mod pixelhop;
mod projection;
mod single;
mod step;
mod wide;

pub use joint::{PixelHop, PixelHopParams};
pub use lag::{Lag, LagParams};
pub use layer::{Filter, HopPooling, HopWindow};
pub use pixelhop::{HopColumn, PixelHopPlusPlus, PixelHopPlusPlusParams};
pub use single::{Saab, SaabParams};
pub use wide::{WideHop, WideHopParams};
