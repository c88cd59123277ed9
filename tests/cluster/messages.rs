//! Jobs whose ranks talk across hosts, however they were started. Every host has a bridge with
//! the same address, which leads nowhere.

use std::process::Command;

use pcdp::{ANY, Sum};
use pcdp_test_support::{Job, RankResult, TRANSPORTS, example, run};

use crate::{assert_in_cluster, under};

fn on_hosts(ranks: usize, hosts: &str) -> Job {
    assert_in_cluster();
    Job::new(ranks).flags(["--host", hosts])
}

/// Every rank sends to every rank, and then all reduce.
fn all_talk() -> RankResult {
    let world = pcdp::init()?;
    let (rank, size) = (world.rank(), world.size());
    for step in 0..size {
        let (to, from) = ((rank + step) % size, (rank + size - step) % size);
        let mut got = vec![0_u32; 100_000];
        world.sendrecv(&vec![rank as u32; got.len()], to, 0, &mut got, from, 0)?;
        assert!(got.iter().all(|&item| item as usize == from));
    }
    let mut ranks = 0_u64;
    world.allreduce(&1_u64, &mut ranks, Sum)?;
    println!("{ranks}");
    Ok(())
}

fn has_a_connection() -> bool {
    let sockets = run(Command::new("ss").args(["-Htnp", "state", "established"])).success();
    sockets.stdout.contains(&format!("pid={},", std::process::id()))
}

#[test]
#[ignore = "needs .ci/cluster"]
fn only_one_rank_of_each_host_crosses_the_network_in_a_collective() {
    let outcome = on_hosts(8, "alpha:4,beta:4").run(|| {
        let (world, mut connected) = (pcdp::init()?, 0_u32);
        world.barrier()?;
        world.bcast(&mut connected, 0)?;
        world.allreduce(&0_u32, &mut connected, Sum)?;
        world.allreduce(&u32::from(has_a_connection()), &mut connected, Sum)?;
        assert_eq!(connected, 2);
        Ok(())
    });
    outcome.success();
}

#[test]
#[ignore = "needs .ci/cluster"]
fn ranks_on_three_hosts_all_talk() {
    for transport in TRANSPORTS {
        let outcome = on_hosts(5, "alpha:2,head:2,beta").transport(transport).run(all_talk);
        assert_eq!(outcome.success().stdout, "5\n".repeat(5));
    }
}

#[test]
#[ignore = "needs .ci/cluster"]
fn sockets_join_only_ranks_on_different_hosts() {
    let outcome = on_hosts(3, "alpha:2,beta").run(|| {
        let world = pcdp::init()?;
        if world.rank() == 0 {
            for peer in [1, 2] {
                world.send(&0_u8, peer, 0)?;
                world.recv(&mut 0_u8, peer, 0)?;
            }
            return Ok(());
        }
        world.recv(&mut 0_u8, 0, 0)?;
        println!("{} {}", world.rank(), has_a_connection());
        Ok(world.send(&0_u8, 0, 0)?)
    });
    assert_eq!(outcome.success().sorted_lines(), ["1 false", "2 true"]);
}

#[test]
#[ignore = "needs .ci/cluster"]
fn the_interface_can_be_named() {
    on_hosts(2, "alpha,beta").flags(["-iface", "eth0"]).run(all_talk).success();
    on_hosts(2, "alpha,beta").flags(["-iface", "ib7"]).run(all_talk).exits(1).says("ib7");
    on_hosts(2, "alpha,beta")
        .flags(["-iface", "docker0"])
        .run(all_talk)
        .exits(1)
        .says("172.17.0.1");
}

#[test]
#[ignore = "needs .ci/cluster"]
fn a_deadlock_across_hosts_is_reported_with_its_line() {
    let outcome = on_hosts(4, "alpha:2,head,beta").run(|| {
        let world = pcdp::init()?;
        Ok(world.send(&1_u8, (world.rank() + 1) % world.size(), 0)?)
    });
    outcome.exits(125).says("pcdprun: deadlock").says(&format!("{}:{}", file!(), line!() - 2));
}

#[test]
#[ignore = "needs .ci/cluster"]
fn a_job_across_hosts_can_be_explored() {
    let outcome = on_hosts(3, "alpha:2,beta").flags(["--explore"]).run(|| {
        let world = pcdp::init()?;
        match world.rank() {
            0 => (0..2).try_for_each(|_| world.recv(&mut 0_u8, ANY, 0).map(drop))?,
            _ => world.send(&0_u8, 0, 0)?,
        }
        Ok(())
    });
    outcome.success().says("covered every order (2 buffered, 2 unbuffered)");
}

#[test]
#[ignore = "needs .ci/cluster"]
fn ranks_in_an_allocation_all_talk() {
    let in_allocation =
        |command: &mut Command| run(&mut under("salloc --nodes 2 --ntasks-per-node 2", command));
    assert_eq!(Job::new(4).drive(all_talk, in_allocation).success().stdout, "4\n".repeat(4));
}

#[test]
#[ignore = "needs .ci/cluster"]
fn ranks_that_srun_or_mpiexec_starts_form_one_job() {
    for launcher in [
        "srun --mpi=pmi2 --nodes 2 --ntasks 5",
        "srun --mpi=pmi2 --nodes 2 --ntasks 5 --distribution cyclic",
        "mpiexec.hydra -n 5",
        "mpiexec.hydra -n 5 -hosts alpha:2,beta:2,head -iface switch",
    ] {
        let mut yardstick = Command::new(example("yardstick"));
        let outcome = run(&mut under(launcher, yardstick.args(["allreduce", "ring"]))).success();
        assert!(outcome.stdout.starts_with("allreduce 5 "), "{launcher}: {outcome}");
        assert_eq!(outcome.stdout.lines().count(), 2, "{launcher}: {outcome}");
    }
}

#[test]
#[ignore = "needs .ci/cluster"]
fn ranks_refuse_a_launcher_that_they_cannot_talk_to() {
    let outcome =
        run(&mut under("srun --mpi=none --ntasks 2", &Command::new(example("yardstick"))));
    assert_eq!(outcome.exits(1).says("--mpi=pmi2").stdout, "");
}
