//! What a rank spends on a long wait. The conformance tests have the short form.

use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use pcdp_test_support::Job;

/// Microseconds of processor time, and times gone to sleep.
fn spent() -> (i64, i64) {
    let usage = getrusage(UsageWho::RUSAGE_SELF).unwrap();
    let time = usage.user_time() + usage.system_time();
    (time.num_microseconds(), usage.voluntary_context_switches())
}

#[test]
#[ignore = "takes a minute"]
fn a_minute_of_waiting_costs_nothing() {
    let rank = || {
        let world = pcdp::init()?;
        world.barrier()?;
        if world.rank() == 0 {
            std::thread::sleep(Duration::from_secs(60));
            return Ok(world.send(&1_u8, 1, 0)?);
        }
        let before = spent();
        world.recv(&mut 0_u8, 0, 0)?;
        let (time, sleeps) = (spent().0 - before.0, spent().1 - before.1);
        let private = crate::kilobytes("RssAnon");
        println!("{time} µs of processor time, {sleeps} sleeps, {private} KiB of private memory");
        assert!(time < 60_000 && sleeps < 100);
        Ok(())
    };
    Job::new(2).flags(["--timeout", "120"]).drive(rank, crate::patiently).success();
}
