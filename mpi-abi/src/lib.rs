//! The MPI 5.0 standard ABI on the pcdp runtime: `libmpi_abi.so`.
//!
//! A call goes down through `entry` (generated from `mpi.table`), its implementation in `calls`,
//! and `pcdp::raw`. This crate has the handles, datatypes and error handlers; matching and the
//! collective algorithms are the runtime's.
#![cfg(all(target_pointer_width = "64", target_endian = "little"))]

mod argument;
mod calls;
mod constants;
mod datatype;
mod entry;
mod error;
mod handle;
mod job;
mod object;
mod operator;
mod request;
mod sync;
