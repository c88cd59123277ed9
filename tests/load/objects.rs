//! Objects past the limits, received by a rank that has little memory to spare.

use std::collections::HashMap;

use nix::sys::resource::{Resource, setrlimit};
use pcdp::{Comm, Result};
use pcdp_test_support::Job;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
struct Tree(Vec<Tree>);

#[derive(Debug, Serialize, Deserialize)]
struct List(u8, Option<Box<List>>);

impl List {
    fn of(length: usize) -> Self {
        (1..length).fold(Self(0, None), |rest, _| Self(0, Some(Box::new(rest))))
    }
}

/// Has a rank send itself `sent` as an object, and receive it as a `T`.
fn as_other<T: DeserializeOwned>(world: &Comm, sent: &impl Serialize) -> Result<T> {
    let _sending = world.isend_obj(sent, 0, 0)?;
    Ok(world.recv_obj(0, 0)?.0)
}

#[track_caller]
fn refused<T>(outcome: Result<T>, cause: &str) {
    let error = outcome.err().expect("it was accepted").to_string();
    assert!(error.contains(cause) && error.contains("objects.rs"), "{error}");
}

/// Caps this process's address space at so much more than it has.
fn allow_more_megabytes(megabytes: u64) -> nix::Result<()> {
    let cap = (crate::kilobytes("VmSize") as u64 + (megabytes << 10)) << 10;
    setrlimit(Resource::RLIMIT_AS, cap, cap)
}

fn with_little_memory(check: fn(&Comm) -> Result<()>) {
    let outcome = Job::new(1).env("MALLOC_ARENA_MAX", "1").run(|| {
        let world = pcdp::init()?;
        allow_more_megabytes(64)?;
        Ok(check(&world)?)
    });
    outcome.success();
}

#[test]
fn a_number_that_is_taken_for_a_length_allocates_nothing() {
    with_little_memory(|world| {
        let (large, ends) = (4_000_000_000_u64, "the bytes end before the value does");
        refused(as_other::<String>(world, &large), ends);
        refused(as_other::<Vec<u64>>(world, &large), ends);
        refused(as_other::<std::ffi::CString>(world, &large), ends);
        refused(as_other::<HashMap<u64, String>>(world, &large), ends);
        refused(as_other::<Tree>(world, &vec![large; 200]), ends);
        refused(as_other::<Vec<()>>(world, &u64::MAX), "more items than");
        Ok(())
    });
}

#[test]
fn nesting_that_would_overflow_the_stack_is_refused_by_sender_and_receiver() {
    with_little_memory(|world| {
        as_other::<List>(world, &List::of(200))?;
        refused(as_other::<Tree>(world, &vec![1_u64; 1 << 18]), "nested too deeply");
        let deep = std::mem::ManuallyDrop::new(List::of(1 << 18));
        refused(world.send_obj(&*deep, 0, 0), "nested too deeply");
        Ok(())
    });
}

#[test]
fn a_message_that_there_is_no_memory_for_is_an_error() {
    let outcome = Job::new(2).env("MALLOC_ARENA_MAX", "1").run(|| {
        let world = pcdp::init()?;
        if world.rank() == 0 {
            world.send(&vec![0_u8; 64 << 20], 1, 0)?;
            return Ok(world.send(&7_u8, 1, 0)?);
        }
        allow_more_megabytes(32)?;
        refused(world.recv_vec::<u8>(0, 0), "out of memory");
        assert_eq!(world.recv_vec::<u8>(0, 0)?.0, [7]);
        Ok(())
    });
    outcome.success();
}
