//! Ranks that let go of things at awkward moments.
#![allow(unsafe_code)]

use std::{process, thread};

use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};
use pcdp::Threading;
use pcdp_test_support::{Job, TRANSPORTS};

#[test]
fn a_matched_message_that_is_dropped_frees_its_sender_and_its_memory() {
    for transport in TRANSPORTS {
        let job = Job::new(2).transport(transport).flags(["--buffer-limit", "1M"]);
        let outcome = job.run(|| {
            let world = pcdp::init()?;
            for length in [0, 1, 100_000, 3 << 20].repeat(12) {
                let data = vec![1_u8; length];
                match world.rank() {
                    0 => world.send(&data, 1, 0)?,
                    _ => drop(world.matched_probe(0, 0)?),
                }
            }
            // These cross only if the buffer has its room back.
            world.send_eager(&vec![2_u8; 100_000], 1 - world.rank(), 0)?;
            assert!(world.recv_vec::<u8>(1 - world.rank(), 0)?.0 == [2; 100_000]);
            Ok(())
        });
        assert_eq!(outcome.success().stderr, "");
    }
}

#[test]
fn a_forked_child_that_drops_its_communicator_leaves_the_rank_in_the_job() {
    let outcome = Job::new(2).run(|| {
        let world = pcdp::init()?;
        // SAFETY: the child only lets go of memory and exits.
        let ForkResult::Parent { child } = (unsafe { fork() })? else {
            drop(world);
            process::exit(0)
        };
        assert_eq!(waitpid(child, None)?, WaitStatus::Exited(child, 0));
        // Only a rank that has not said goodbye can be found in a deadlock.
        Ok(world.recv(&mut 0_u8, 1 - world.rank(), 0).map(drop)?)
    });
    outcome.exits(125).says("endings.rs");
}

#[test]
fn exit_in_a_signal_handler_keeps_its_status_whatever_call_it_interrupts() {
    extern "C" fn leave(_: i32) {
        // SAFETY: the interrupted loop allocates nothing. Many C programs do this.
        unsafe { nix::libc::exit(7) }
    }
    for threading in [Threading::Funneled, Threading::Multiple].repeat(4) {
        let outcome = Job::new(1).run(|| {
            let world = pcdp::init_with(threading)?;
            let _shared = world.share();
            let mut buffer = vec![0_u8; 1 << 20];
            let data = buffer.clone();
            world.sendrecv(&data, 0, 0, &mut buffer, 0, 0)?;
            // SAFETY: see the handler.
            unsafe { signal(Signal::SIGALRM, SigHandler::Handler(leave)) }?;
            let caller = nix::sys::pthread::pthread_self();
            thread::spawn(move || nix::sys::pthread::pthread_kill(caller, Signal::SIGALRM));
            loop {
                world.sendrecv(&data, 0, 0, &mut buffer, 0, 0)?;
            }
        });
        outcome.exits(7);
    }
}

#[test]
fn a_rank_may_exit_while_its_other_threads_are_in_calls() {
    for transport in TRANSPORTS {
        let outcome = Job::new(2).transport(transport).run(|| {
            let world = pcdp::init_with(Threading::Multiple)?.share()?;
            if world.rank() == 1 {
                return Ok(world.recv_vec::<u8>(0, 0).map(|it| assert!(it.0 == [3; 200_000]))?);
            }
            let (waiter, talker) = (world.clone(), world.clone());
            let (started, running) = std::sync::mpsc::channel();
            thread::spawn(move || waiter.recv(&mut 0_u8, 0, 1));
            thread::spawn(move || {
                let (data, mut buffer) = (vec![0_u8; 1 << 20], vec![0_u8; 1 << 20]);
                while talker.sendrecv(&data, 0, 2, &mut buffer, 0, 2).is_ok() {
                    let _ = started.send(());
                }
            });
            running.recv()?;
            world.send_eager(&vec![3_u8; 200_000], 1, 0)?;
            process::exit(0)
        });
        outcome.success();
    }
}
