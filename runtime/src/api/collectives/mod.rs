//! The collectives. All ranks of a communicator call them in the same order.
//! These give types and buffers to the calls of `raw`, and choose no algorithm.

mod background;
mod basic;
mod blocks;
mod communicators;
mod exact;
mod objects;
mod reductions;
mod reporting;
mod scans;
mod varying;

pub use reporting::{Timer, Timing};
pub use varying::Parts;

use crate::{Data, Item};

/// The type that operators see in some data.
type ElementOf<D> = <<D as Data>::Item as Item>::Element;
