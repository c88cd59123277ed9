//! Holds the examples, whole-job tests and benchmarks that span the crates.
