//! MPI-style message passing that names the line of every deadlock.
//!
//! Every rank runs the same program, started by `pcdprun -n 4 ./program`:
//!
//! ```
//! fn main() -> pcdp::Result<()> {
//!     let world = pcdp::init()?;
//!     let mut total = 0;
//!     world.allreduce(&world.rank(), &mut total, pcdp::Sum)?;
//!     println!("rank {} of {}: the ranks add up to {total}", world.rank(), world.size());
//!     Ok(())
//! }
//! ```
//!
//! Start at [`Comm`] for the calls, and at [`testing`] to run jobs under `cargo test`.

mod api;
mod bootstrap;
mod call;
mod collective;
mod engine;
mod error;
mod frame;
mod group;
mod heap;
mod kernel;
mod members;
mod memory;
mod os;
mod progress;
pub mod raw;
mod recorder;
pub mod testing;
mod transport;

pub use api::*;
pub use bytemuck::{self, Pod, Zeroable};
pub use error::{Error, Fault, Result};
pub use pcdp_protocol::Deadlock;
pub use progress::Threading;
