//! Each kind of deadlock, under the real launcher, and what its report says.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use pcdp::{ANY, Comm, Threading};
use pcdp_test_support::{Job, Outcome, TRANSPORTS};

use crate::{DEADLOCK, THREADING, count_ranks};

/// Runs the job on every transport, and checks that each report says all of `expected`.
#[track_caller]
fn reports(size: usize, expected: &[&str], rank: impl Fn(Comm) -> pcdp::Result<()>) {
    for transport in TRANSPORTS {
        let outcome = Job::new(size).transport(transport).run(|| Ok(rank(pcdp::init()?)?));
        assert!(outcome.stderr.starts_with("pcdprun: deadlock"), "{outcome}");
        expected.iter().fold(outcome.exits(DEADLOCK), |outcome, text| outcome.says(text));
    }
}

fn receive(world: &Comm, source: usize) -> pcdp::Result<()> {
    world.recv(&mut 0_u8, source, 0).map(drop)
}

#[test]
fn head_to_head_sends_are_reported_with_their_line_in_every_mode() {
    for (transport, threading) in TRANSPORTS.iter().flat_map(|it| THREADING.map(|mode| (it, mode)))
    {
        let line = line!() + 3;
        let outcome = Job::new(2).transport(transport).run(|| {
            let world = pcdp::init_with(threading)?;
            Ok(world.send(&1.5_f64, 1 - world.rank(), 7)?)
        });
        (outcome.exits(DEADLOCK))
            .says("cycle: 0 -> 1 -> 0")
            .says(&format!("rank 0  send(to 1, tag 7, 8 bytes) at {}:{line}\n", file!()))
            .says("cure: each rank sends before it receives");
    }
}

#[test]
fn eager_sends_deadlock_only_when_large_or_strict() {
    let exchange = |bytes: usize| {
        move || {
            let world = pcdp::init()?;
            world.send_eager(&vec![0_u8; bytes], 1 - world.rank(), 0)?;
            Ok(world.recv_vec::<u8>(1 - world.rank(), 0).map(drop)?)
        }
    };
    Job::new(2).run(exchange(8)).success();
    Job::new(2).flags(["--strict"]).run(exchange(8)).exits(DEADLOCK).says("buffers nothing");
    Job::new(2).run(exchange(8 << 20)).exits(DEADLOCK).says("too large to buffer");
}

#[test]
fn a_deadlock_caused_by_the_buffer_limit_says_so() {
    let outcome = Job::new(2).flags(["--buffer-limit", "65536"]).run(|| {
        let world = pcdp::init()?;
        loop {
            world.send_eager(&[0_u8; 4096], 1 - world.rank(), 0)?;
        }
    });
    outcome.exits(DEADLOCK).says("buffer for unmatched messages (65536 bytes) is full");
}

#[test]
fn a_probe_and_a_scope_are_reported_like_any_other_wait() {
    reports(2, &["probe(from 1, tag 1) at ", "irecv(from 0, tag 2) at "], |world| {
        if world.rank() == 0 {
            return world.probe(1, 1).map(drop);
        }
        let mut byte = 0_u8;
        world.scope(|scope| scope.irecv(&mut byte, 0, 2).map(drop))
    });
}

#[test]
fn a_long_cycle_is_folded_to_fit_a_screen() {
    let outcome = Job::new(64).run(|| {
        let world = pcdp::init()?;
        Ok(receive(&world, (world.rank() + 1) % 64)?)
    });
    let outcome = outcome.exits(DEADLOCK).says("ranks 0-63  recv(from rank+1, tag 0) at ");
    assert!(outcome.stderr.lines().count() < 12, "{outcome}");
}

#[test]
fn wildcard_receives_deadlock_once_nobody_can_send() {
    reports(3, &["ranks 0-2  recv(from ANY, tag ANY)"], |world| {
        world.recv(&mut 0_u8, ANY, ANY).map(drop)
    });
}

#[test]
fn wait_any_lists_each_request_with_the_line_that_started_it() {
    reports(3, &["wait_any at ", "for any of", "irecv(from 2, tag 5) at "], |world| {
        if world.rank() > 0 {
            return receive(&world, 0);
        }
        let start = |source| world.irecv(vec![0_u8], source, 5).map(Some);
        pcdp::wait_any(&mut [start(1)?, start(2)?]).map(drop)
    });
}

#[test]
fn wait_all_deadlocks_on_one_request_while_another_could_still_complete() {
    let expected = ["ranks 0-1 of 3 can never go on", "wait_all at ", "rank 2  still running"];
    reports(3, &expected, |world| match world.rank() {
        0 => {
            let start = |source| world.irecv(vec![0_u8], source, 0);
            pcdp::wait_all([start(2)?, start(1)?]).map(drop)
        }
        1 => receive(&world, 0),
        _ => loop {
            thread::sleep(Duration::from_secs(1));
        },
    });
}

#[test]
fn a_stuck_pair_is_reported_while_the_others_talk_and_send_to_it() {
    reports(4, &["ranks 0-1 of 4 can never go on", "ranks 2-3  still running"], |world| {
        let partner = world.rank() ^ 1;
        if world.rank() < 2 {
            return receive(&world, partner);
        }
        loop {
            world.sendrecv(&0_u8, partner, 0, &mut 0_u8, partner, 0)?;
            world.send_eager(&0_u8, world.rank() - 2, 1)?;
            thread::sleep(Duration::from_millis(1));
        }
    });
}

#[test]
fn a_wait_for_a_finished_rank_names_it() {
    let expected = ["rank 0 waits for rank 1, which has finished"];
    reports(2, &expected, |world| if world.rank() == 0 { receive(&world, 1) } else { Ok(()) });
    reports(2, &expected, |world| if world.rank() == 0 { world.send(&0_u8, 1, 0) } else { Ok(()) });
}

#[test]
fn a_rank_that_exits_in_mid_job_has_its_messages_delivered_and_is_named() {
    reports(2, &["rank 0 waits for rank 1, which has finished", "tag 1"], |world| {
        if world.rank() == 1 {
            world.send(&0_u8, 0, 0)?;
            std::process::exit(0);
        }
        receive(&world, 1)?;
        world.recv(&mut 0_u8, 1, 1).map(drop)
    });
}

#[test]
fn a_wait_for_a_rank_that_never_called_init_names_it() {
    for transport in TRANSPORTS {
        let outcome =
            Job::new(2).transport(transport).run(|| match &*std::env::var("PCDP_RANK")? {
                "0" => Ok(pcdp::init()?.send(&0_u8, 1, 0)?),
                _ => Ok(()),
            });
        outcome.exits(DEADLOCK).says("rank 1  exited, and never called init");
    }
}

#[test]
fn a_skipped_barrier_names_the_rank_that_skipped_it() {
    reports(4, &["missing: rank 2 has not called the barrier", "same collectives"], |world| {
        if world.rank() == 2 { receive(&world, 0) } else { world.barrier() }
    });
}

#[test]
fn collectives_in_different_orders_on_two_communicators_deadlock() {
    reports(2, &["cycle: 0 -> 1 -> 0", "in the same order"], |world| {
        let other = world.split(Some(0), 0)?.expect("it has a colour");
        let order = if world.rank() == 0 { [&world, &other] } else { [&other, &world] };
        order.into_iter().try_for_each(Comm::barrier)
    });
}

#[test]
fn a_rank_that_leaves_a_loop_of_collectives_early_is_named() {
    reports(4, &["missing: rank 3 has not called the allreduce"], |world| {
        let rounds = if world.rank() == 3 { 9 } else { 10 };
        (0..rounds).try_for_each(|_| count_ranks(&world).map(drop))
    });
}

#[test]
fn collectives_in_different_orders_on_one_communicator_fail_and_both_are_named() {
    let outcome = Job::new(2).run(|| {
        let world = pcdp::init()?;
        if world.rank() == 0 {
            world.barrier()?;
        }
        count_ranks(&world)?;
        Ok(if world.rank() == 1 { world.barrier() } else { Ok(()) }?)
    });
    assert_ne!(outcome.says("barrier").says("allreduce").status, 0);
}

#[test]
fn ranks_that_each_expect_the_other_to_be_root_are_told_so() {
    reports(2, &["ranks disagree on collective number 1 on world", "root 0", "root 1"], |world| {
        world.bcast(&mut 0_u8, 1 - world.rank())
    });
}

#[test]
fn a_wrong_tag_is_shown_as_a_near_miss() {
    reports(2, &["rank 1 asks for tag 99, but tag 98 is waiting", "send(1 u8, tag 98)"], |world| {
        match world.rank() {
            0 => world.send(&0_u8, 1, 98),
            _ => world.recv(&mut 0_u8, 0, 99).map(drop),
        }
    });
}

#[test]
fn a_rank_that_waits_for_itself_is_reported_alone_or_among_others() {
    reports(1, &["cycle: rank 0 waits for itself"], |world| world.send(&0_u8, 0, 0));
    reports(2, &["cycle: rank 1 waits for itself"], |world| receive(&world, 1));
}

fn in_threads(threading: Threading, rank: impl Fn(&Comm) + Sync) -> Outcome {
    Job::new(2).run(|| {
        let world = pcdp::init_with(threading)?.share()?;
        let (_keep, idle) = mpsc::channel::<()>();
        thread::spawn(move || idle.recv());
        thread::scope(|scope| scope.spawn(|| rank(&world)).join().unwrap());
        Ok(())
    })
}

#[test]
fn a_rank_whose_other_threads_join_or_idle_is_stuck() {
    for threading in [Threading::Serialized, Threading::Multiple] {
        let outcome = in_threads(threading, |world| receive(world, 1 - world.rank()).unwrap());
        outcome.exits(DEADLOCK).says("cycle: 0 -> 1 -> 0");
    }
}

#[test]
fn each_blocked_thread_of_a_rank_is_listed() {
    let outcome = in_threads(Threading::Multiple, |world| {
        let shared = world.share().unwrap();
        thread::spawn(move || shared.recv(&mut 0_u8, 1 - shared.rank(), 1).unwrap());
        world.recv(&mut 0_u8, 1 - world.rank(), 2).unwrap();
    });
    outcome.exits(DEADLOCK).says("recv(from 1, tag 1)").says("recv(from 1, tag 2)");
}

#[test]
fn a_polling_loop_is_shown_by_the_time_limit() {
    let outcome = Job::new(2).flags(["--timeout", "2"]).run(|| {
        let world = pcdp::init()?;
        if world.rank() == 1 {
            receive(&world, 0)?;
        }
        let request = world.irecv(vec![0_u8], 1, 3)?;
        while !request.test() {
            thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    });
    outcome.exits(124).says("rank 1  recv(from 0, tag 0) at ").says("irecv(from 1, tag 3) at ");
}
