//! Runs a benchmark as the ranks of a job, and times its cases.

use std::os::unix::process::CommandExt;
use std::time::Instant;

use pcdp::{Comm, Max, Result};

const ROUNDS: usize = 5;
const ROUND_SECONDS: f64 = 0.02;

/// Joins the job. Under `cargo bench` it first starts one: of 2 ranks, or of `RANKS`.
pub fn world() -> Result<Comm> {
    if std::env::var_os(pcdp_protocol::env::LAUNCHER).is_none() {
        let mut job = std::process::Command::new(pcdp_test_support::launcher());
        job.args(["-n", &std::env::var("RANKS").unwrap_or("2".into())]);
        return Err(job.arg(std::env::current_exe()?).args(std::env::args().skip(1)).exec().into());
    }
    pcdp::init()
}

/// Prints the slowest rank's time for one operation, of which each `step` makes `operations`.
/// Cases are skipped unless their name holds the first argument.
pub fn time(
    world: &Comm,
    name: &str,
    operations: usize,
    mut step: impl FnMut() -> Result<()>,
) -> Result<()> {
    if std::env::args()
        .skip(1)
        .find(|it| !it.starts_with('-'))
        .is_some_and(|it| !name.contains(&it))
    {
        return Ok(());
    }
    let mut round = |steps: usize| {
        world.barrier()?;
        let start = Instant::now();
        (0..steps).try_for_each(|_| step())?;
        world.allreduce_value(start.elapsed().as_secs_f64(), Max)
    };
    let mut steps = 1;
    while round(steps)? < ROUND_SECONDS {
        steps *= 2;
    }
    let mut seconds = (0..ROUNDS).map(|_| round(steps)).collect::<Result<Vec<_>>>()?;
    seconds.sort_by(f64::total_cmp);
    if world.rank() == 0 {
        println!("{name:<44} {:>12.1} ns", seconds[ROUNDS / 2] * 1e9 / (steps * operations) as f64);
    }
    Ok(())
}
