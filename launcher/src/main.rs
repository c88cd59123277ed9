//! Starts, watches and ends jobs.

fn main() {}
