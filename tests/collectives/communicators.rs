//! Communicators keep their messages apart, cost little, and can be used from many threads.

use std::time::Duration;

use pcdp::testing::{Job, run};
use pcdp::{ANY, Error, Sum, Threading};

#[test]
fn messages_never_cross_communicators() {
    run(2, |world| {
        let comms = [world.dup()?, world.split(Some(0), 0)?.unwrap(), world.dup()?.dup()?, world];
        if comms[0].rank() == 0 {
            let sends = comms.iter().enumerate().map(|(index, comm)| comm.isend(index, 1, 0));
            return pcdp::wait_all(sends.collect::<Result<Vec<_>, _>>()?).map(drop);
        }
        for (index, comm) in comms.iter().enumerate().rev() {
            assert_eq!(comm.recv_vec::<usize>(ANY, ANY)?.0, [index]);
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_split_orders_by_key_and_then_by_rank_and_leaves_out_those_with_no_color() {
    let members = run(7, |world| {
        let me = world.rank();
        let Some(part) = world.split((me != 3).then_some(me % 2), -(me as i32 / 4))? else {
            return Ok(vec![]);
        };
        let reversed = part.subset(&(0..part.size()).rev().collect::<Vec<_>>())?.unwrap();
        assert_eq!(reversed.rank(), part.size() - 1 - part.rank());
        part.allgather(&me)
    });
    let (even, odd): (&[usize], &[usize]) = (&[4, 6, 0, 2], &[5, 1]);
    assert_eq!(members.unwrap(), [even, odd, even, &[], even, odd, even]);
}

#[test]
fn a_subset_can_be_made_by_its_members_alone() {
    let sums = run(5, |world| {
        if world.rank() % 2 == 1 {
            return Ok(0);
        }
        let raw = world.raw(pcdp::raw::Call::here("subset"));
        raw.subset_among(&[4, 0, 2], 0)?.unwrap().scan(world.rank(), Sum)
    });
    assert_eq!(sums.unwrap(), [4, 0, 6, 0, 4]);
}

#[test]
fn a_hundred_thousand_communicators_can_be_made_and_ten_thousand_kept() {
    Job::new(2)
        .strict(false)
        .run(|world| {
            let mut kept = Vec::new();
            for made in 0..100_000 {
                kept.extend(Some(world.dup()?).filter(|_| made % 10 == 0));
            }
            for (index, comm) in kept.iter().enumerate().step_by(97) {
                assert_eq!(
                    comm.allreduce_value(comm.allreduce_value(index, Sum)?, Sum)?,
                    4 * index
                );
            }
            Ok(())
        })
        .unwrap();
}

#[test]
fn a_deadlock_report_names_the_communicator() {
    let line = line!() + 2;
    let outcome = run(2, |world| {
        let (first, second) = (world.dup()?, world.dup()?);
        second.set_name("solver");
        if world.rank() == 0 { first.barrier() } else { second.recv(&mut 0, 0, 0).map(drop) }
    });
    let Err(Error::Deadlock(deadlock)) = outcome else { panic!("{outcome:?}") };
    let report = deadlock.to_string();
    assert!(
        report.contains("solver") && report.contains(&format!("dup at {}:{line}", file!())),
        "{report}"
    );
}

fn threaded(size: usize) -> Job {
    Job::new(size).threading(Threading::Multiple).timeout(Duration::from_secs(60))
}

#[test]
fn threads_run_collectives_and_make_communicators_on_different_communicators_at_once() {
    let outcome = threaded(3).run(|world| {
        let mut lanes = Vec::new();
        for lane in 0..4 {
            let comm = world.dup()?.share()?;
            lanes.push(std::thread::spawn(move || {
                (0..20).try_for_each(|round| {
                    let own = comm.split(Some(lane), round)?.unwrap();
                    assert_eq!(own.allreduce_value([lane, round], Sum)?, [3 * lane, 3 * round]);
                    assert_eq!(comm.allgatherv(&vec![lane; comm.rank()])?.into_vec(), [lane; 3]);
                    Ok::<_, Error>(())
                })
            }));
        }
        lanes.into_iter().try_for_each(|lane| lane.join().unwrap())
    });
    outcome.unwrap();
}

#[test]
fn threads_that_probe_at_once_each_get_the_message_that_they_matched() {
    let lengths = threaded(2).run(|world| {
        if world.rank() == 0 {
            (0..120).try_for_each(|length| world.send(&vec![length; length], 1, 0))?;
            return Ok(vec![]);
        }
        let world = &world.share()?;
        let take = move |_| {
            let message = world.matched_probe(ANY, ANY).unwrap();
            let mut items = vec![0; message.status().count];
            message.recv(&mut items).unwrap();
            assert_eq!(items, vec![items.len(); items.len()]);
            items.len()
        };
        let mut lengths = std::thread::scope(|threads| {
            let lanes =
                [(); 4].map(|()| threads.spawn(move || (0..30).map(take).collect::<Vec<_>>()));
            lanes.map(|lane| lane.join().unwrap()).concat()
        });
        lengths.sort();
        Ok(lengths)
    });
    assert_eq!(lengths.unwrap()[1], (0..120).collect::<Vec<_>>());
}
