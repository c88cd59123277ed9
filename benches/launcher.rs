//! Times the launcher: the start and end of a job, and the carrying of its output.

use std::io;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const OUTPUT_BYTES: usize = 1 << 30;

/// The best of a few runs, with the output read to its end.
fn best_time(job: &mut Command, runs: usize) -> io::Result<Duration> {
    let mut best = Duration::MAX;
    for _ in 0..runs {
        let start = Instant::now();
        let mut running = job.stdout(Stdio::piped()).spawn()?;
        io::copy(running.stdout.as_mut().expect("it is piped"), &mut io::sink())?;
        assert!(running.wait()?.success());
        best = best.min(start.elapsed());
    }
    Ok(best)
}

fn job(ranks: usize) -> Command {
    let mut job = Command::new(pcdp_test_support::launcher());
    job.args(["-n", &ranks.to_string()]);
    job
}

fn main() -> io::Result<()> {
    let yardstick = pcdp_test_support::example("yardstick");
    for ranks in [1, 4, 64] {
        let time = best_time(job(ranks).arg(&yardstick).arg("nothing"), 20)?;
        println!("start and end, {ranks} ranks: {time:.1?}");
    }
    for (ranks, flags) in [(1, None), (4, None), (4, Some("--tag-output"))] {
        let script = format!("yes {} | head -c {}", "x".repeat(63), OUTPUT_BYTES / ranks);
        let time = best_time(job(ranks).args(flags).args(["sh", "-c", &script]), 3)?;
        let rate = OUTPUT_BYTES as f64 / time.as_secs_f64() / 1e9;
        println!("lines of 64 bytes, {ranks} ranks {}: {rate:.2} GB/s", flags.unwrap_or_default());
    }
    Ok(())
}
