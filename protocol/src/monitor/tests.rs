//! The monitor against scripted ranks, for the interleavings that real ones seldom show.

use super::*;
use crate::{BlockedCall, Communicator, Farewell, Operation, RankSet, Traffic, Wait};

fn receive(source: Option<usize>, size: usize) -> Wait {
    Wait {
        operation: Operation::Receive { source, tag: Some(0) },
        ranks: RankSet::from(source.map_or(0..size, |rank| rank..rank + 1)),
        comm: Communicator::default(),
        name: "recv".into(),
        place: "main.rs:1".into(),
    }
}

fn blocked(needs_any: bool, waits: Vec<Wait>) -> Snapshot {
    let (name, place) = ("recv".into(), "main.rs:1".into());
    let calls = vec![BlockedCall { name, place, needs_any, background: false, waits }];
    Snapshot { stuck: true, calls, ..Snapshot::default() }
}

fn waits_for(rank: usize) -> Snapshot {
    blocked(false, vec![receive(Some(rank), 0)])
}

fn running() -> Snapshot {
    Snapshot::default()
}

/// A monitor that has heard each stuck rank's report.
fn told(states: &[Snapshot]) -> Monitor {
    let mut monitor = Monitor::new(states.len(), None);
    for (rank, state) in states.iter().enumerate() {
        monitor.hear(rank, FromRank::Join(rank));
        if state.stuck {
            monitor.hear(rank, FromRank::Blocked(state.clone()));
        }
    }
    monitor
}

/// Runs the monitor for ten simulated seconds. A rank whose state is missing never answers.
fn verdict(monitor: &mut Monitor, states: &[Snapshot]) -> Option<Box<Deadlock>> {
    let start = monitor.last_look.unwrap_or_else(Instant::now);
    for tick in 1..1000 {
        match monitor.poll(start + LOOK_INTERVAL * tick) {
            Step::Deadlock(deadlock) => return Some(deadlock),
            Step::Send(messages) => {
                for (rank, message) in messages {
                    if let (ToRank::Query(query), Some(state)) = (message, states.get(rank)) {
                        monitor.hear(rank, FromRank::Answer(query, state.clone()));
                    }
                }
            }
            _ => {}
        }
    }
    None
}

fn stuck_ranks(states: &[Snapshot]) -> Vec<usize> {
    verdict(&mut told(states), states).map_or(Vec::new(), |deadlock| deadlock.ranks())
}

#[test]
fn a_report_that_is_out_of_date_proves_nothing() {
    let mut monitor = told(&[waits_for(1), waits_for(0)]);
    assert_eq!(verdict(&mut monitor, &[waits_for(1), running()]), None);
    assert_eq!(monitor.deadline(), None);
}

/// As when rank 1 completes a collective in shared memory, and then waits for rank 0 or exits.
#[test]
fn a_rank_that_was_confirmed_stuck_and_then_released_without_a_frame_is_asked_again() {
    for exits in [false, true] {
        let mut monitor = told(&[waits_for(1), waits_for(0)]);
        assert_eq!(verdict(&mut monitor, &[waits_for(1), running()]), None);
        if exits {
            monitor.hear(1, FromRank::Goodbye(Farewell::default()));
            monitor.exited(1);
        } else {
            monitor.hear(1, FromRank::Blocked(waits_for(0)));
        }
        assert_eq!(verdict(&mut monitor, &[running(), waits_for(0)]), None);
    }
}

#[test]
fn a_frame_in_flight_defers_the_verdict_until_it_is_handled() {
    let mut states = [waits_for(1), waits_for(0)];
    states[0].traffic = vec![Traffic { peer: 1, sent: 1, handled: 0 }];
    let mut monitor = told(&states);
    assert_eq!(verdict(&mut monitor, &states), None);
    states[1].traffic = vec![Traffic { peer: 0, sent: 0, handled: 1 }];
    assert_eq!(verdict(&mut monitor, &states).unwrap().cycle(), [0, 1]);
}

#[test]
fn a_sender_that_has_gone_on_does_not_hide_its_receivers_deadlock() {
    let mut states = [waits_for(1), waits_for(0), waits_for(0)];
    states[2].traffic = vec![Traffic { peer: 0, sent: u64::MAX, handled: 0 }];
    let mut monitor = told(&states);
    assert_eq!(verdict(&mut monitor, &states), None);
    states[2] = running();
    assert_eq!(verdict(&mut monitor, &states).unwrap().ranks(), [0, 1]);
}

#[test]
fn a_rank_is_finished_only_once_it_has_exited_and_its_frames_have_arrived() {
    let mut states = [waits_for(1), running()];
    let mut monitor = told(&states);
    let last = Snapshot { traffic: vec![Traffic { peer: 0, sent: 1, handled: 0 }], ..running() };
    monitor.hear(1, FromRank::Goodbye(Farewell { last, ..Farewell::default() }));
    assert_eq!(verdict(&mut monitor, &states), None);
    monitor.exited(1);
    assert_eq!(verdict(&mut monitor, &states), None);
    states[0].traffic = vec![Traffic { peer: 1, sent: 0, handled: 1 }];
    let report = verdict(&mut monitor, &states).unwrap().to_string();
    assert!(report.contains("rank 0 waits for rank 1, which has finished"), "{report}");
}

#[test]
fn one_live_rank_saves_a_wait_for_any_but_not_a_wait_for_all() {
    let both = || vec![receive(Some(1), 3), receive(Some(2), 3)];
    assert_eq!(stuck_ranks(&[blocked(true, both()), waits_for(0), running()]), []);
    assert_eq!(stuck_ranks(&[blocked(false, both()), waits_for(0), running()]), [0, 1]);
    let wildcard = blocked(false, vec![receive(None, 3)]);
    assert_eq!(stuck_ranks(&[wildcard.clone(), waits_for(0), running()]), []);
    assert_eq!(stuck_ranks(&[wildcard, waits_for(0), waits_for(1)]), [0, 1, 2]);
}

#[test]
fn a_stopped_rank_hides_no_other_deadlock_and_is_not_part_of_one() {
    let states = [waits_for(1), waits_for(0), waits_for(3), waits_for(2)];
    let mut monitor = told(&states);
    assert_eq!(verdict(&mut monitor, &states[..3]).unwrap().ranks(), [0, 1]);
    assert!(monitor.table().contains("rank 3  does not answer"), "{}", monitor.table());
}

#[test]
fn a_ring_of_many_ranks_folds_into_one_row() {
    let states: Vec<_> = (0..1024).map(|rank| waits_for((rank + 1023) % 1024)).collect();
    let report = verdict(&mut told(&states), &states).unwrap().to_string();
    assert!(report.contains("0 -> 1023 -> 1022 -> (1020 more) -> 1 -> 0"), "{report}");
    assert!(report.contains("ranks 0-1023  recv(from rank-1, tag 0) at main.rs:1"), "{report}");
    assert!(report.lines().count() < 12, "{report}");
}
