//! The shared memory in which a rank records its calls, and the clock that it stamps them with.
//!
//! The launcher makes a memfd for each rank, and reads it once the rank has gone, so it does not
//! matter how the rank ends. The size is fixed, and pages cost nothing until they are written.
//! Programs use the `pcdp` crate, not this one.

mod clock;
mod layout;
mod reading;

pub use clock::{Clock, Reading, monotonic_nanoseconds};
pub use layout::*;
pub use reading::{Journal, Sent, extract};
