//! `pcdp::testing`: ranks as threads.

use std::panic::catch_unwind;
use std::time::Duration;

use pcdp::testing::{Job, run};
use pcdp::{Comm, Error, Threading};

use crate::count_ranks;

fn swap_eagerly(world: Comm) -> pcdp::Result<u64> {
    let (partner, mut theirs) = (1 - world.rank(), 0);
    world.send_eager(&(world.rank() as u64), partner, 0)?;
    world.recv(&mut theirs, partner, 0)?;
    Ok(theirs)
}

#[test]
fn many_jobs_run_at_once_and_give_their_results_by_rank() {
    std::thread::scope(|scope| {
        for size in 1..=8 {
            scope.spawn(move || {
                let results = run(size, |it| Ok((it.rank(), count_ranks(&it)?)));
                assert!(results.unwrap().into_iter().eq((0..size).map(|it| (it, size))));
            });
        }
    });
}

#[test]
fn a_deadlock_can_be_inspected_and_buffering_is_off_by_default() {
    let Err(Error::Deadlock(deadlock)) = run(2, swap_eagerly) else { panic!("no deadlock") };
    assert_eq!(deadlock.cycle(), [0, 1]);
    let calls: Vec<_> = deadlock.calls().map(|(rank, call)| (rank, &*call.name)).collect();
    assert_eq!(calls, [(0, "send_eager"), (1, "send_eager")]);
    assert!(deadlock.calls().all(|(_, call)| call.place.starts_with(file!())));
    assert_eq!(Job::new(2).strict(false).run(swap_eagerly).unwrap(), [1, 0]);
}

#[test]
fn a_deadlock_is_returned_even_if_ranks_unwrap_or_ignore_their_errors() {
    let result = run(2, |world| {
        let result = world.recv(&mut 0_u8, 1 - world.rank(), 0);
        assert!(world.rank() == 0 || result.is_ok());
        Ok(())
    });
    assert!(matches!(result, Err(Error::Deadlock(_))), "{result:?}");
}

#[test]
fn a_ranks_error_comes_back_as_itself_while_others_wait() {
    let result = run(3, |world| match world.rank() {
        2 => Err(Error::other("out of paper")),
        _ => world.barrier(),
    });
    assert_eq!(result.unwrap_err().to_string(), "out of paper");
}

#[test]
fn a_ranks_panic_comes_back_as_itself_while_others_wait() {
    let job = || {
        run(3, |world| match world.rank() {
            2 => std::panic::panic_any(42_u8),
            _ => Ok(world.barrier().map(|()| 0).expect("a later panic")),
        })
    };
    assert_eq!(catch_unwind(job).unwrap_err().downcast_ref(), Some(&42_u8));
}

#[test]
fn a_deadlock_of_some_ranks_stops_those_that_work_on() {
    let result = run(4, |world| -> pcdp::Result<()> {
        let partner = world.rank() ^ 1;
        loop {
            if world.rank() < 2 {
                world.recv(&mut 0_u8, partner, 0)?;
            }
            world.sendrecv(&0_u8, partner, 0, &mut 0_u8, partner, 0)?;
            std::thread::sleep(Duration::from_millis(1));
        }
    });
    assert!(matches!(&result, Err(Error::Deadlock(it)) if it.ranks() == [0, 1]), "{result:?}");
}

#[test]
fn leftovers_fail_a_job_unless_it_is_lenient() {
    let abandon = |world: Comm| world.irecv(vec![0_u8], 0, 0).map(std::mem::forget);
    assert!(run(1, abandon).unwrap_err().to_string().contains("never completed"));
    Job::new(1).strict(false).run(abandon).unwrap();
}

#[test]
fn a_thread_that_will_send_later_is_not_a_deadlock() {
    let results = Job::new(2).threading(Threading::Multiple).run(|world| {
        let (shared, partner) = (world.share()?, 1 - world.rank());
        let sender = std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(100));
            shared.send(&7_u8, partner, 0)
        });
        let (got, _) = world.recv_vec::<u8>(partner, 0)?;
        sender.join().unwrap().map(|()| got)
    });
    assert_eq!(results.unwrap(), [[7], [7]]);
}

#[test]
fn a_rank_that_has_not_shared_its_communicator_is_checked_in_any_threading_mode() {
    let result = Job::new(2).threading(Threading::Multiple).run(swap_eagerly);
    assert!(matches!(result, Err(Error::Deadlock(_))), "{result:?}");
}

#[test]
fn the_time_limit_shows_what_cannot_be_proved() {
    let job = Job::new(2).threading(Threading::Multiple).timeout(Duration::from_millis(500));
    let result = job.run(|world| world.share()?.recv(&mut 0_u8, 1 - world.rank(), 4).map(drop));
    let report = result.unwrap_err().to_string();
    assert!(report.contains("rank 0  recv(from 1, tag 4) at "), "{report}");
}

#[test]
fn a_job_of_no_ranks_is_refused() {
    assert!(run(0, |_| Ok(())).unwrap_err().to_string().contains("0 ranks"));
}

#[test]
fn a_launcher_around_the_test_is_ignored() {
    let outcome = pcdp_test_support::Job::new(2).run(|| {
        println!("{:?}", run(3, |world| count_ranks(&world))?);
        Ok(())
    });
    assert_eq!(outcome.success().sorted_lines(), ["[3, 3, 3]"; 2]);
}
