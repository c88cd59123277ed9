//! The three threading modes, as far as they are not settled by the compiler.

use std::thread;

use pcdp::{ANY, Comm, Result, Threading};
use pcdp_test_support::Job;

use crate::suite::{LARGE, SIZES, fails, jobs, neighbours, pattern, run};

#[test]
fn threads_communicate_at_once_under_multiple() {
    run(
        SIZES.into_iter().flat_map(jobs),
        Threading::Multiple,
        checks![
            each_thread_keeps_its_own_conversation,
            a_blocked_thread_holds_up_no_other,
            wildcards_give_each_message_to_one_thread,
            a_request_can_change_thread,
        ],
    );
}

#[test]
fn threads_take_turns_under_serialized() {
    run(jobs(3), Threading::Serialized, checks![a_request_can_change_thread]);
}

/// Runs `work` on four threads, and returns their results.
fn on_threads<T: Send>(world: &Comm, work: fn(&Comm, u32) -> Result<T>) -> Result<Vec<T>> {
    let shared = &world.share()?;
    thread::scope(|scope| {
        let threads = [0, 1, 2, 3].map(|id| scope.spawn(move || work(shared, id)));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn each_thread_keeps_its_own_conversation(world: &Comm) -> Result<()> {
    let talk = |world: &Comm, id| {
        let (left, right) = neighbours(world);
        for round in 0..30 {
            let (len, seed) = ([1, 2_000, 8, 100_000, 8][round % 5], round + id as usize);
            let mut got = vec![0; len];
            world.sendrecv(&pattern(len, seed), right, id, &mut got, left, id)?;
            assert!(got == pattern(len, seed));
        }
        Ok(())
    };
    on_threads(world, talk).map(drop)
}

fn a_blocked_thread_holds_up_no_other(world: &Comm) -> Result<()> {
    let ((left, right), shared) = (neighbours(world), world.share()?);
    let blocked = thread::spawn(move || shared.recv_vec::<u8>(left, 1));
    (0..20).try_for_each(|_| world.barrier())?;
    assert!(!blocked.is_finished());
    world.barrier()?;
    world.send(&pattern(LARGE, 6), right, 1)?;
    assert!(blocked.join().unwrap()?.0 == pattern(LARGE, 6));
    Ok(())
}

fn wildcards_give_each_message_to_one_thread(world: &Comm) -> Result<()> {
    let numbers = on_threads(world, |world, id| {
        let trade = |n| {
            world.send_eager(&(50 * id + n), neighbours(world).1, n)?;
            Ok(world.recv_vec::<u32>(ANY, ANY)?.0[0])
        };
        (0..50).map(trade).collect::<Result<Vec<u32>>>()
    });
    let mut numbers = numbers?.concat();
    numbers.sort_unstable();
    assert!(numbers.into_iter().eq(0..200));
    Ok(())
}

fn a_request_can_change_thread(world: &Comm) -> Result<()> {
    let (left, right) = neighbours(world);
    let receive = world.irecv(vec![0_u8; 100_000], left, 0)?.share()?;
    let send = world.isend(pattern(100_000, 7), right, 0)?;
    assert!(thread::spawn(|| receive.wait()).join().unwrap()?.0 == send.wait()?.0);
    Ok(())
}

#[test]
fn nothing_can_be_shared_under_funneled() {
    let outcome = Job::new(1).run(|| {
        let world = pcdp::init()?;
        fails(world.share().map(drop), &["Funneled"]);
        fails(world.irecv(vec![0_u8], 0, 0)?.share().map(drop), &["Funneled"]);
        Ok(())
    });
    outcome.success();
}

#[test]
fn overlapping_calls_under_serialized_name_both_lines() {
    for job in jobs(2) {
        let outcome = job.run(|| {
            let world = pcdp::init_with(Threading::Serialized)?;
            if world.rank() == 1 {
                loop {
                    thread::park();
                }
            }
            // Whichever receive starts first stays blocked, so the other overlaps it.
            let (report, errors) = std::sync::mpsc::channel();
            let (a, b, report_too) = (world.share()?, world.share()?, report.clone());
            let line = line!();
            thread::spawn(move || report.send(a.recv_vec::<u8>(1, 0)).is_ok());
            thread::spawn(move || report_too.send(b.recv_vec::<u8>(1, 1)).is_ok());
            let message = errors.recv()?.unwrap_err().to_string();
            for line in [line + 1, line + 2] {
                assert!(message.contains(&format!("{}:{line}", file!())), "{message}");
            }
            std::process::exit(42)
        });
        outcome.exits(42);
    }
}
