//! Exploring and replaying, with threads and under the real launcher.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pcdp::testing::Job;
use pcdp::{ANY, Comm, Error, Result, Threading};
use pcdp_test_support::{self as launcher, Outcome, TRANSPORTS};

use crate::{DEADLOCK, THREADING, count_ranks};

/// Rank 0 takes one message from each of the others, and returns their order.
pub fn manager(world: Comm) -> Result<Vec<usize>> {
    if world.rank() > 0 {
        return world.send_eager(&0_u8, 0, 0).map(|()| Vec::new());
    }
    (1..world.size()).map(|_| Ok(world.recv(&mut 0_u8, ANY, 0)?.source)).collect()
}

fn fussy_manager(world: Comm) -> Result<()> {
    let order = manager(world)?;
    assert_ne!(order, [2, 3, 1], "an unlucky order");
    Ok(())
}

/// Only with buffering can rank 0's message reach rank 2 first, and be taken by the wildcard.
fn needs_buffering_to_deadlock(world: Comm) -> Result<()> {
    match world.rank() {
        0 => (1..3).try_for_each(|to| world.send_eager(&0_u8, to, 0)),
        1 => world.send_eager(&0_u8, 2, 0).and_then(|()| world.recv(&mut 0_u8, 0, 0).map(drop)),
        _ => world.recv(&mut 0_u8, ANY, 0).and_then(|_| world.recv(&mut 0_u8, 0, 0)).map(drop),
    }
}

/// What rank 0 returned in the runs of a complete exploration.
fn outcomes<T: Ord + Send>(size: usize, rank: impl Fn(Comm) -> Result<T> + Sync) -> BTreeSet<T> {
    let explored = Job::new(size).explore(rank).unwrap();
    assert!(explored.coverage.complete, "{}", explored.coverage);
    explored.results.into_iter().map(|mut by_rank| by_rank.swap_remove(0)).collect()
}

#[test]
fn a_program_with_no_wildcard_needs_two_runs() {
    let coverage = Job::new(4).explore(|world| count_ranks(&world)).unwrap().coverage;
    assert_eq!((coverage.runs, coverage.complete), (2, true));
}

#[test]
fn a_manager_of_four_workers_has_24_orders() {
    let explored = Job::new(5).explore(manager).unwrap();
    let summary = "48 runs covered every order (24 buffered, 24 unbuffered)";
    assert_eq!(explored.coverage.to_string(), summary);
    assert_eq!(explored.results.iter().collect::<BTreeSet<_>>().len(), 24);
}

#[test]
fn independent_choices_are_not_interleaved() {
    let two_managers = |world: Comm| {
        manager(world.split(Some((world.rank() / 3) as _), 0)?.expect("it has a colour"))
    };
    assert_eq!(Job::new(6).explore(two_managers).unwrap().coverage.runs, 2 * 2 * 2);
}

#[test]
fn a_wildcard_is_put_off_for_a_sender_that_first_has_a_choice_of_its_own() {
    let firsts = outcomes(4, |world| {
        let receive = || world.recv(&mut 0_u8, ANY, 0).map(|status| status.source);
        match world.rank() {
            0 => return Ok([receive()?, receive()?][0]),
            1 => world.send(&0_u8, 0, 0)?,
            2 => receive().and_then(|_| world.send(&0_u8, 0, 0))?,
            _ => world.send(&0_u8, 2, 0)?,
        }
        Ok(0)
    });
    assert_eq!(firsts, [1, 2].into());
}

#[test]
fn select_takes_each_request_first() {
    let firsts = outcomes(3, |world| {
        if world.rank() > 0 {
            return world.send(&0_u8, 0, 0).map(|()| 0);
        }
        let (a, b) = (world.irecv(vec![0_u8], 1, 0)?, world.irecv(vec![0_u8], 2, 0)?);
        let first = pcdp::select(&[&a, &b])?;
        pcdp::wait_all([a, b]).map(|_| first)
    });
    assert_eq!(firsts, [0, 1].into());
}

#[test]
fn a_poll_is_tried_both_ways_and_its_loop_ends() {
    let tested = outcomes(2, |world| {
        if world.rank() == 1 {
            return world.send(&0_u8, 0, 0).map(|()| 0);
        }
        let request = world.irecv(vec![0_u8], 1, 0)?;
        let misses = std::iter::repeat_with(|| request.test()).take_while(|done| !done).count();
        request.wait().map(|_| misses)
    });
    let probed = outcomes(2, |world| {
        if world.rank() == 1 {
            return world.send(&0_u8, 0, 0).map(|()| 0);
        }
        let mut misses = 0;
        while world.iprobe(ANY, 0)?.is_none() {
            misses += 1;
        }
        world.recv(&mut 0_u8, 1, 0).map(|_| misses)
    });
    assert_eq!((tested, probed), ([0, 1].into(), [0, 1].into()));
}

#[test]
fn a_deadlock_that_only_buffering_allows_is_found_and_replayed() {
    Job::new(3).run(needs_buffering_to_deadlock).unwrap();
    let failure = Job::new(3).explore(needs_buffering_to_deadlock).unwrap_err();
    let Error::Deadlock(found) = &failure.error else { panic!("{failure}") };
    for _ in 0..20 {
        let again = Job::new(3).replay(&failure.schedule).run(needs_buffering_to_deadlock);
        assert!(matches!(&again, Err(Error::Deadlock(it)) if it.calls().eq(found.calls())));
    }
}

#[test]
fn a_failed_assertion_is_found_and_replayed() {
    let failure = Job::new(4).explore(fussy_manager).unwrap_err();
    assert!(failure.to_string().contains("an unlucky order"), "{failure}");
    assert!(failure.to_string().contains(&format!(".replay({:?})", failure.schedule)));
    assert_eq!(Job::new(4).replay(&failure.schedule).run(manager).unwrap()[0], [2, 3, 1]);
}

#[test]
fn a_rank_with_threads_is_refused_here_and_explored_by_the_launcher() {
    let in_a_thread = |world: Comm| {
        let shared = world.share()?;
        std::thread::spawn(move || manager(Comm::clone(&shared))).join().unwrap().map(drop)
    };
    let failure = Job::new(3).threading(Threading::Multiple).explore(in_a_thread).unwrap_err();
    assert!(failure.to_string().contains("use pcdprun --explore"), "{failure}");
    let rank = || Ok(in_a_thread(pcdp::init_with(Threading::Multiple)?)?);
    launcher::Job::new(3).flags(["--explore"]).run(rank).success().says("4 runs covered every");
}

#[test]
fn exploration_stops_at_its_budget_and_says_so() {
    let coverage = Job::new(6).budget(10).explore(manager).unwrap().coverage;
    assert!(coverage.to_string().starts_with("10 runs did not cover every order"), "{coverage}");
}

#[test]
fn a_program_that_does_not_repeat_itself_is_never_called_covered() {
    let runs = AtomicUsize::new(0);
    let fickle = |world: Comm| {
        if world.rank() == 0 && runs.fetch_add(1, Relaxed) >= 2 {
            world.probe(ANY, 0)?;
        }
        manager(world)
    };
    let coverage = Job::new(3).explore(fickle).unwrap().coverage;
    assert!(coverage.unrepeatable && !coverage.complete, "{coverage}");
}

#[test]
fn a_schedule_that_does_not_fit_is_a_clear_error() {
    let schedule = Job::new(4).explore(fussy_manager).unwrap_err().schedule;
    let refusal = |size, schedule: &str, rank: fn(Comm) -> Result<Vec<usize>>| {
        Job::new(size).replay(schedule).run(rank).unwrap_err().to_string()
    };
    for cut in 0..schedule.len() {
        assert!(refusal(4, &schedule[..cut], manager).contains("damaged"));
    }
    assert!(refusal(4, &schedule.replacen("-4-", "-5-", 1), manager).contains("damaged"));
    assert!(refusal(4, &schedule.replacen("v1", "v2", 1), manager).contains("format v2"));
    assert!(refusal(3, &schedule, manager).contains("for 4 ranks"));
    assert!(refusal(4, &schedule, |_| Ok(Vec::new())).contains("another program"));
    let pasted = format!("\u{feff} {}\r\n", schedule.to_uppercase());
    Job::new(4).replay(&pasted).run(manager).unwrap();
}

fn schedule_in(outcome: &Outcome) -> String {
    let words = outcome.stderr.split_whitespace();
    let mut after = words.skip_while(|&word| word != "--replay").skip(1);
    after.next().unwrap_or_else(|| panic!("no schedule in {outcome}")).to_owned()
}

#[test]
fn the_launcher_finds_and_replays_a_deadlock_on_each_transport_and_in_each_mode() {
    for (transport, threading) in TRANSPORTS.into_iter().zip(THREADING) {
        let rank = || Ok(needs_buffering_to_deadlock(pcdp::init_with(threading)?)?);
        let job = launcher::Job::new(3).transport(transport);
        let found = job.clone().flags(["--explore"]).run(rank).exits(DEADLOCK);
        job.flags(["--replay", &schedule_in(&found)]).run(rank).exits(DEADLOCK);
    }
}

#[test]
fn the_launcher_exits_with_the_status_of_the_failing_run() {
    let rank = || Ok(fussy_manager(pcdp::init()?)?);
    let found = launcher::Job::new(4).flags(["--explore"]).run(rank).exits(101);
    let schedule = schedule_in(&found.says("an unlucky order"));
    let replay = |schedule: &str| launcher::Job::new(4).flags(["--replay", schedule]);
    replay(&schedule).run(rank).exits(101).says("an unlucky order");
    replay(&schedule[1..]).run(rank).exits(2).says("damaged");
    replay(&schedule).example("deadlock_ring", &[]).exits(2).says("another program");
}
