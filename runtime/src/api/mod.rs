//! What programs call: typed, safe, and built on [`raw`](crate::raw).
//! It knows nothing of frames, transports or how a collective is carried out.

mod addressing;
mod arrays;
mod collectives;
mod comm;
#[cfg(feature = "num-complex")]
mod complex;
mod element;
mod handover;
mod matched;
mod objects;
mod operators;
mod point_to_point;
mod region;
mod request;
mod scope;
mod shared;
mod shrink;
mod waiting;

pub use addressing::{ANY, Any, NOBODY, Source, Status, Tag};
pub use arrays::{Exchange, Grid, Halo, NpyElement, Strided, StridedMut, View};
pub use collectives::{Parts, Timer, Timing};
pub use comm::{Comm, init, init_with};
pub use element::{Buffer, Data, Element, Item};
pub use handover::SharedVec;
pub use matched::Message;
#[cfg(test)]
pub(crate) use operators::Closure;
pub use operators::*;
pub use region::Region;
pub use request::Request;
pub use scope::{Lent, Scope, ScopedRequest};
pub use shared::{SharedComm, SharedRequest};
pub use waiting::{Waitable, select, wait_all, wait_any};
