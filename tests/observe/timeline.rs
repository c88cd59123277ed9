//! What is in a trace: calls, lines, arrows, regions and threads.

use std::fs;
use std::process::Command;
use std::thread;

use pcdp::{ANY, Sum, Threading};
use pcdp_test_support::{Job, mpicc, pcdprun, run};

use crate::trace::{Trace, traced};
use crate::{AWKWARD, DAWDLE};

#[test]
fn arrows_join_each_send_to_its_own_receive_whatever_the_order() {
    let (outcome, trace) = traced(Job::new(2), || {
        let world = pcdp::init()?;
        if world.rank() == 0 {
            world.send_eager(&1_u8, 1, 1)?;
            let large = world.isend(vec![0_u8; 1 << 20], 1, 2)?;
            world.send_obj("three", 1, 3)?;
            large.wait()?;
            println!("{}:{}", file!(), line!() - 2);
        } else {
            world.recv_obj::<String>(0, 3)?;
            pcdp::wait_all([world.irecv(vec![0_u8; 1 << 20], 0, 2)?])?;
            world.recv(&mut 0_u8, ANY, ANY)?;
        }
        Ok(())
    });
    let arrows = [
        "0 isend -> 1 wait_all, tag 2",
        "0 send_eager -> 1 recv, tag 1",
        "0 send_obj -> 1 recv_obj, tag 3",
    ];
    assert_eq!(trace.arrows_in_words(), arrows);
    assert_eq!(trace.names(0), ["send_eager", "isend", "send_obj", "wait"]);
    assert_eq!(trace.names(1), ["recv_obj", "irecv", "wait_all", "recv"]);
    assert_eq!(trace.of(0)[2].args["line"], outcome.success().stdout.trim());
}

#[test]
fn a_collective_is_one_call_however_many_steps_it_takes() {
    let (outcome, trace) = traced(Job::new(3).transport("tcp"), || {
        let world = pcdp::init()?;
        world.allgatherv(&vec![1_u8; world.rank()])?;
        world.split(Some(0), 0)?;
        let request = world.iallreduce(vec![1_u32], Sum)?;
        thread::sleep(DAWDLE / 8);
        Ok(request.wait().map(drop)?)
    });
    outcome.success();
    for rank in 0..3 {
        assert_eq!(trace.names(rank)[..3], ["allgatherv", "split", "iallreduce"]);
        assert!(trace.arrows.iter().any(|&(_, to, _)| trace.slices[to].rank == rank));
    }
}

#[test]
fn regions_nest_on_their_own_threads_and_keep_their_names() {
    let (outcome, trace) = traced(Job::new(1), || {
        let world = pcdp::init_with(Threading::Multiple)?.share()?;
        let (outer, inner) = (world.region("outer"), world.region(AWKWARD));
        let other = world.clone();
        let listener = thread::Builder::new().name("listener \"1\"".into());
        let listener = listener.spawn(move || other.recv(&mut 0_u8, 0, 7))?;
        world.send(&0_u8, 0, 7)?;
        drop(outer);
        let _later = world.region("later");
        drop(inner);
        listener.join().unwrap()?;
        Ok(world.barrier()?)
    });
    outcome.success();
    let find = |name| trace.slices.iter().find(|slice| slice.name == name).unwrap();
    let [outer, inner, send, recv] = ["outer", AWKWARD, "send", "recv"].map(find);
    assert!(outer.start < inner.start && send.end <= inner.end && inner.end <= outer.end);
    assert!(find("barrier").end <= find("later").end);
    assert!(recv.thread != send.thread && send.thread == outer.thread);
    assert!(trace.json.to_string().contains(r#"listener \"1\""#));
    assert_eq!(trace.arrows_in_words(), ["0 send -> 0 recv, tag 7"]);
}

#[test]
fn a_long_job_keeps_its_latest_records_and_says_how_many_it_dropped() {
    let job = Job::new(1).flags(["--trace-limit", "100", "--stats"]);
    let (outcome, trace) = traced(job, || {
        let world = pcdp::init()?;
        (0..10_000).try_for_each(|_| world.barrier())?;
        drop(world.region("last"));
        Ok(())
    });
    outcome.success().says(" 10000  ");
    assert_eq!((trace.slices.len(), trace.slices[99].name.as_str()), (100, "last"));
    assert_eq!(trace.json["otherData"]["dropped_records"], 9901);
    assert!(trace.json.to_string().contains("9901 earlier records dropped"));
}

#[test]
fn every_poll_is_counted_even_where_many_share_a_slice() {
    let (outcome, trace) = traced(Job::new(1), || {
        let world = pcdp::init()?;
        let request = world.irecv(0_u8, 0, 0)?;
        assert!((0..1000).all(|_| !request.test()));
        Ok(())
    });
    outcome.success();
    let polls = trace.slices.iter().filter(|slice| slice.name == "test");
    assert_eq!(polls.map(|slice| slice.args["polls"].as_u64().unwrap_or(1)).sum::<u64>(), 1000);
}

/// Each host is this machine, in a time namespace whose clock is days ahead. A name with a user is
/// never looked up.
#[test]
fn hosts_whose_clocks_differ_share_one_timeline() {
    let far_ahead = ["--user", "--map-current-user", "--time", "--fork", "--monotonic"];
    if run(Command::new("unshare").args(far_ahead).args(["1", "true"])).status != 0 {
        return eprintln!("skipped: this user cannot make a time namespace");
    }
    let unshare = format!("unshare {}", far_ahead.join(" "));
    let ssh =
        format!(r#"sh -c 'host=$1; shift; exec {unshare} "${{host#u@h}}00000" sh -c "$*"' ssh"#);
    let job = Job::new(3).flags(["--host", "u@h1,u@h7,u@h3", "--ssh", &ssh]);
    let (outcome, trace) = traced(job, || {
        let world = pcdp::init()?;
        let (next, last) = ((world.rank() + 1) % 3, (world.rank() + 2) % 3);
        for _ in 0..200 {
            world.sendrecv(&0_u8, next, 0, &mut 0_u8, last, 0)?;
        }
        Ok(())
    });
    outcome.success();
    assert_eq!(trace.arrows.len(), 600);
    assert!(trace.slices.iter().all(|slice| slice.end < 60_000_000_000));
    assert!(trace.json.to_string().contains("rank 1 on u@h7"));
}

const C_PROGRAM: &str = r#"#include <mpi.h>
int main(int argc, char **argv) {
    int rank, value = 0;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Pcontrol(1);
    MPI_Pcontrol(PCDP_REGION_END);
    MPI_Pcontrol(PCDP_REGION_BEGIN, "exchange");
    MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 5, MPI_COMM_WORLD, &request);
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 5, MPI_COMM_WORLD);
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    MPI_Pcontrol(PCDP_REGION_END);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
"#;

#[test]
fn a_program_in_c_has_its_lines_and_regions() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("main.c"), C_PROGRAM).unwrap();
    run(Command::new(mpicc()).current_dir(&folder).args(["-g", "main.c"])).success();
    let mut job = pcdprun(["-n", "2", "--stats", "--trace", "trace.json", "./a.out"]);
    run(job.current_dir(&folder))
        .success()
        .says("MPI_Waitall at main.c:12")
        .says("exchange at main.c:9");
    let trace = Trace::read(&folder.path().join("trace.json"));
    let calls = ["exchange", "MPI_Irecv", "MPI_Send", "MPI_Waitall", "MPI_Barrier"];
    assert_eq!(trace.names(0)[..5], calls);
    assert!(trace.of(0)[0].end <= trace.of(0)[4].start);
    assert_eq!(trace.of(1)[2].args["line"], "main.c:11");
    assert!(trace.arrows_in_words().contains(&"1 MPI_Send -> 0 MPI_Waitall, tag 5".into()));
}
