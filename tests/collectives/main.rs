//! Collectives, communicators and distributed arrays, as programs use them. The runtime's own tests
//! force each algorithm in turn.

mod arrays;
mod calls;
mod communicators;
mod files;
mod misuse;
mod solvers;
mod sums;
