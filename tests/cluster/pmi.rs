//! How jobs that `srun` or MPICH's `mpiexec` starts end, and who belongs to them.

use std::process::Command;

use pcdp_test_support::{Job, Outcome, RankResult, example, run, variables_of};

use crate::under;

const LAUNCHERS: [&str; 2] = [
    "srun --mpi=pmi2 --nodes 2 --ntasks 4",
    "mpiexec.hydra -n 4 -hosts alpha:2,beta:2 -iface switch",
];

/// Runs the ranks that `pcdprun` would have, behind its flags, with `launcher` instead.
fn run_under(launcher: &str, rank: impl FnOnce() -> RankResult) -> Outcome {
    Job::new(4).drive(rank, |pcdprun| {
        let mut words = pcdprun.get_args().skip_while(|word| *word != "sh");
        let mut ranks = Command::new(words.next().unwrap());
        ranks.args(words).envs(variables_of(pcdprun));
        run(&mut under(launcher, &ranks))
    })
}

#[test]
#[ignore = "needs .ci/cluster"]
fn ranks_on_one_host_share_memory_and_open_no_port() {
    for launcher in ["srun --mpi=pmi2 --nodes 1 --ntasks 3", "mpiexec.hydra -n 3"] {
        let outcome = run_under(launcher, || {
            // MPICH's launcher lets its ranks inherit a port of its own.
            let ports = || {
                let sockets = Command::new("ss").arg("-Htlnp").output().unwrap().stdout;
                String::from_utf8_lossy(&sockets)
                    .matches(&format!("={},", std::process::id()))
                    .count()
            };
            let (inherited, world) = (ports(), pcdp::init()?);
            world.barrier()?;
            println!("{} {}", world.rank(), ports() - inherited);
            Ok(())
        });
        assert_eq!(outcome.success().sorted_lines(), ["0 0", "1 0", "2 0"]);
    }
}

#[test]
#[ignore = "needs .ci/cluster"]
fn a_rank_that_returns_an_error_ends_the_job_and_is_named() {
    for launcher in LAUNCHERS {
        let outcome = run_under(launcher, || {
            let world = pcdp::init()?;
            if world.rank() == 2 {
                return Err("no input file".into());
            }
            Ok(world.barrier()?)
        });
        assert_ne!(outcome.says("no input file").says("rank 2 exited with status 1").status, 0);
    }
}

#[test]
#[ignore = "needs .ci/cluster"]
fn abort_ends_the_job_and_names_its_line() {
    for launcher in LAUNCHERS {
        let outcome = run_under(launcher, || {
            let world = pcdp::init()?;
            if world.rank() == 3 {
                world.abort(7);
            }
            Ok(world.barrier()?)
        });
        assert_ne!(outcome.says("rank 3 called abort(7)").says(file!()).status, 0);
    }
}

#[test]
#[ignore = "needs .ci/cluster"]
fn a_ranks_child_is_a_job_of_its_own() {
    let hello = example("hello");
    for launcher in LAUNCHERS {
        let outcome = run_under(launcher, || {
            let world = pcdp::init()?;
            assert!(Command::new(&hello).status()?.success());
            Ok(world.barrier()?)
        });
        assert_eq!(outcome.success().stdout, "Hello from rank 0 of 1\n".repeat(4));
    }
}

#[test]
#[ignore = "needs .ci/cluster"]
fn messages_from_a_rank_that_has_finished_still_arrive() {
    for launcher in LAUNCHERS {
        let outcome = run_under(launcher, || {
            let world = pcdp::init()?;
            if world.rank() > 0 {
                return Ok((0..1_000_u32).try_for_each(|n| world.send_eager(&[n; 1_000], 0, 0))?);
            }
            for (from, n) in (1..4).flat_map(|from| (0..1_000).map(move |n| (from, n))) {
                assert_eq!(world.recv_vec::<u32>(from, 0)?.0, [n; 1_000]);
            }
            Ok(())
        });
        outcome.success();
    }
}
