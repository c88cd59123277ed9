//! Times the basic operations, and checks their results.
//!
//!     pcdprun -n 2 yardstick [CASE[:SIZE] ...]
//!
//! Prints `case ranks size nanoseconds` for each: the slowest rank's time for one operation, as
//! the median of five rounds. SIZE is in bytes, except for `unexpected` and `posted` (the depth of
//! the queue) and `threads` (threads on each rank). The case `nothing` only starts and ends.

mod cases;

use std::time::Instant;

use cases::{Bench, CASES, Case};
use pcdp::{Comm, Error, Max, Result, Threading};

const ROUNDS: usize = 5;
const ROUND_SECONDS: f64 = 0.02;
const DEFAULTS: [&str; 7] = [
    "pingpong:8",
    "pingpong:4096",
    "pingpong:4194304",
    "stream:8",
    "barrier",
    "allreduce:8",
    "allreduce:1048576",
];

/// The slowest rank's seconds for some iterations, and how many operations they made.
fn timed(bench: &mut Bench, case: &Case, iterations: usize) -> Result<(f64, usize)> {
    bench.world.barrier()?;
    let start = Instant::now();
    let operations = (case.run)(bench, iterations)?;
    let mut slowest = 0.0;
    bench.world.allreduce(&start.elapsed().as_secs_f64(), &mut slowest, Max)?;
    Ok((slowest, operations))
}

fn measure(world: &Comm, spec: &str) -> Result<()> {
    let (name, size) = spec.split_once(':').unwrap_or((spec, "8"));
    let size = size.parse().ok().filter(|&size| size > 0);
    let size = size.ok_or_else(|| Error::other(format!("{spec}: the size must be 1 or more")))?;
    let case = CASES.iter().find(|case| case.name == name);
    let case = case.ok_or_else(|| Error::other(format!("there is no case called {name}")))?;

    let mut bench = Bench::new(world, size, case.buffers.unwrap_or(world.size()));
    let mut iterations = 2;
    timed(&mut bench, case, iterations)?;
    while timed(&mut bench, case, iterations)?.0 < ROUND_SECONDS {
        iterations *= 2;
    }
    let mut samples = [0.0; ROUNDS];
    for sample in &mut samples {
        let (seconds, operations) = timed(&mut bench, case, iterations)?;
        *sample = seconds / operations as f64;
    }
    samples.sort_by(f64::total_cmp);
    if world.rank() == 0 {
        println!("{name} {} {size} {:.1}", world.size(), samples[ROUNDS / 2] * 1e9);
    }
    Ok(())
}

fn main() -> Result<()> {
    let mut specs: Vec<String> = std::env::args().skip(1).collect();
    if specs.is_empty() {
        specs = DEFAULTS.map(String::from).into();
    }
    let threaded = specs.iter().any(|spec| spec.starts_with("threads"));
    let world = pcdp::init_with(if threaded { Threading::Multiple } else { Threading::Funneled })?;
    specs.iter().filter(|spec| *spec != "nothing").try_for_each(|spec| measure(&world, spec))
}
