//! When calls wait and when they do not, and what goes on while a rank is outside the library.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use pcdp::Result;
use pcdp_test_support::{Job, RankResult};

use crate::suite::{LARGE, jobs, pattern};

/// A way for ranks to signal each other that does not call the library.
struct Flags(PathBuf);

impl Flags {
    fn raise(&self, name: &str) {
        fs::write(self.0.join(name), "").unwrap();
    }

    fn is_raised(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    fn wait(&self, name: &str) {
        while !self.is_raised(name) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

#[track_caller]
fn with_flags(size: usize, rank: impl Fn(&Flags) -> RankResult) {
    for job in jobs(size) {
        let directory = tempfile::tempdir().unwrap();
        let job: Job = job.env("FLAGS", directory.path());
        let outcome = job.run(|| {
            directory.close()?;
            rank(&Flags(std::env::var("FLAGS")?.into()))
        });
        assert!(outcome.status == 0, "{job:?}: {outcome}");
    }
}

#[test]
fn a_receive_completes_while_its_sender_computes() {
    with_flags(2, |flags| {
        let world = pcdp::init()?;
        for len in [1, 20_000, 8 * LARGE] {
            if world.rank() == 0 {
                let send = |seed| world.isend(pattern(len, seed), 1, 0);
                let sends = [send(0)?, send(1)?, send(2)?];
                flags.wait(&len.to_string());
                pcdp::wait_all(sends)?;
            } else {
                for seed in 0..3 {
                    assert!(world.recv_vec::<u8>(0, 0)?.0 == pattern(len, seed));
                }
                flags.raise(&len.to_string());
            }
        }
        Ok(())
    });
}

#[test]
fn a_send_completes_while_its_receiver_computes() {
    with_flags(2, |flags| {
        let world = pcdp::init()?;
        for len in [1, 20_000, 8 * LARGE] {
            if world.rank() == 0 {
                world.send(&pattern(len, 0), 1, 0)?;
                flags.raise(&len.to_string());
            } else {
                let receive = world.irecv(vec![0_u8; len], 0, 0)?;
                flags.wait(&len.to_string());
                assert!(receive.wait()?.0 == pattern(len, 0));
            }
        }
        Ok(())
    });
}

#[test]
fn send_waits_for_its_receive_at_every_size() {
    with_flags(2, |flags| {
        let world = pcdp::init()?;
        for len in [0, 8, LARGE] {
            if world.rank() == 0 {
                world.send(&pattern(len, 0), 1, 0)?;
                assert!(flags.is_raised(&len.to_string()));
            } else {
                world.probe(0, 0)?;
                (0..1_000).try_for_each(|_| world.iprobe(0, 1).map(drop))?;
                flags.raise(&len.to_string());
                world.recv_vec::<u8>(0, 0)?;
            }
        }
        Ok(())
    });
}

#[test]
fn nobody_leaves_a_barrier_before_all_have_entered() {
    with_flags(7, |flags| {
        let world = pcdp::init()?;
        for round in 0..20 {
            flags.raise(&format!("{round} {}", world.rank()));
            world.barrier()?;
            assert!((0..world.size()).all(|rank| flags.is_raised(&format!("{round} {rank}"))));
        }
        Ok(())
    });
}

#[test]
fn init_waits_for_nobody() {
    with_flags(2, |flags| {
        if std::env::var("PCDP_RANK")? == "1" {
            flags.wait("sent");
            assert_eq!(pcdp::init()?.recv_vec::<u8>(0, 0)?.0, [1]);
        } else {
            let world = pcdp::init()?;
            world.send_eager(&1_u8, 1, 0)?;
            flags.raise("sent");
        }
        Ok(())
    });
}

#[test]
fn a_rank_that_finishes_first_delivers_its_sends_and_waits_for_nobody() {
    with_flags(2, |flags| {
        let world = pcdp::init()?;
        if world.rank() == 0 {
            (0..1_000).try_for_each(|seed| world.send_eager(&pattern(10_000, seed), 1, 0))?;
            drop(world);
            flags.raise("finished");
        } else {
            flags.wait("finished");
            for seed in 0..1_000 {
                assert!(world.recv_vec::<u8>(0, 0)?.0 == pattern(10_000, seed));
            }
        }
        Ok(())
    });
}

#[test]
fn head_to_head_sends_are_reported_at_any_size() {
    let head_to_head = |len: usize, eager: bool| -> Result<()> {
        let world = pcdp::init()?;
        let (other, bytes) = (1 - world.rank(), vec![0_u8; len]);
        if eager {
            world.send_eager(&bytes, other, 0)?
        } else {
            world.send(&bytes, other, 0)?
        }
        world.recv_vec::<u8>(other, 0).map(drop)
    };
    for (len, eager) in [(8, false), (8 << 20, false), (8, true)] {
        for job in jobs(2) {
            let job = job.flags(eager.then_some("--strict"));
            let outcome = job.run(|| Ok(head_to_head(len, eager)?));
            outcome.exits(125).says("pcdprun: deadlock").says(file!());
        }
    }
}
