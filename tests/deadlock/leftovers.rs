//! What a job that finishes has left undone.

use pcdp_test_support::{Job, RankResult, TRANSPORTS};

#[test]
fn a_message_never_received_is_named_whether_it_comes_early_or_late() {
    for (transport, early) in TRANSPORTS.iter().flat_map(|it| [(it, true), (it, false)]) {
        let line = line!() + 7;
        let outcome = Job::new(2).transport(transport).run(|| {
            let world = pcdp::init()?;
            if world.rank() == 0 {
                if !early {
                    std::thread::sleep(std::time::Duration::from_millis(100));
                }
                world.send_eager(&[0.0_f64; 4], 1, 9)?;
            }
            Ok(if early { world.barrier() } else { Ok(()) }?)
        });
        (outcome.success())
            .says("rank 1 never received a message")
            .says(&format!("rank 0 called send_eager(4 f64, tag 9) at {}:{line}", file!()));
    }
}

fn abandon_a_request() -> RankResult {
    let world = pcdp::init()?;
    drop(world.irecv(vec![0_u8], 0, 1)?);
    std::mem::forget(world.irecv(vec![0_u8], 0, 2)?);
    Ok(())
}

#[test]
fn a_request_never_completed_is_named_and_fails_a_strict_job() {
    let finding = "ranks 0-1 never completed the request from irecv at tests/deadlock/leftovers.rs";
    Job::new(2).run(abandon_a_request).success().says(finding);
    Job::new(2).flags(["--strict"]).run(abandon_a_request).exits(1).says(finding);
}

#[test]
fn a_skipped_broadcast_fails_the_job_though_nobody_waits() {
    let outcome = Job::new(2).run(|| {
        let world = pcdp::init()?;
        Ok(if world.rank() == 0 { world.bcast(&mut 0_u8, 0) } else { Ok(()) }?)
    });
    outcome.exits(1).says("rank 1 never took part in a collective").says("bcast");
}

#[test]
fn two_roots_of_one_broadcast_fail_the_job() {
    let outcome = Job::new(2).run(|| {
        let world = pcdp::init()?;
        Ok(world.bcast(&mut 0_u8, world.rank())?)
    });
    outcome.exits(1).says("root 0").says("root 1");
}
