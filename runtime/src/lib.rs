//! MPI-style message passing that names the line of every deadlock.

pub mod frame;
pub mod transport;
