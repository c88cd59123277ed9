//! Non-blocking calls that borrow their buffers, and every way out of a scope.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use pcdp::{Comm, Error, Result};

use crate::suite::{LARGE, everywhere, neighbours, pattern};

#[test]
fn scopes_never_outlive_their_borrows_or_hang() {
    everywhere(checks![
        a_periodic_halo_exchange_works_at_any_width,
        a_handle_can_be_waited_for_or_forgotten,
        an_error_cancels_receives_and_copies_sends,
        a_panic_cancels_receives_and_copies_sends,
        try_scope_returns_the_users_error,
    ]);
}

fn a_periodic_halo_exchange_works_at_any_width(world: &Comm) -> Result<()> {
    let ((left, right), rank) = (neighbours(world), world.rank());
    for len in [1, 200_000] {
        let (low, high) = (pattern(len, 2 * rank), pattern(len, 2 * rank + 1));
        let (mut below, mut above) = (vec![0_u8; len], vec![0_u8; len]);
        let answer = world.scope(|s| {
            s.irecv(&mut below, left, 0)?;
            s.irecv(&mut above, right, 1)?;
            s.isend(&low, left, 1)?;
            s.isend(&high, right, 0)?;
            Ok(42)
        })?;
        assert_eq!(answer, 42);
        assert!(below == pattern(len, 2 * left + 1) && above == pattern(len, 2 * right));
    }
    Ok(())
}

fn a_handle_can_be_waited_for_or_forgotten(world: &Comm) -> Result<()> {
    let (left, right) = neighbours(world);
    let (mut small, mut large) = ([0_u16; 4], vec![0_u8; LARGE]);
    world.scope(|s| {
        let _unused = std::mem::ManuallyDrop::new(s.irecv(&mut large, left, 1)?);
        let receive = s.irecv(&mut small, left, 0)?;
        s.isend(&[1_u16, 2], right, 0)?.wait()?;
        assert_eq!(receive.wait()?.1.count, 2);
        drop(world.isend(pattern(LARGE, 4), right, 1)?);
        Ok(())
    })?;
    assert!(small == [1, 2, 0, 0] && large == pattern(LARGE, 4));
    Ok(())
}

fn an_error_cancels_receives_and_copies_sends(world: &Comm) -> Result<()> {
    leave_early(world, || Err(Error::other(std::fmt::Error)))
}

fn a_panic_cancels_receives_and_copies_sends(world: &Comm) -> Result<()> {
    leave_early(world, || resume_unwind(Box::new("on purpose")))
}

fn leave_early(world: &Comm, leave: fn() -> Result<()>) -> Result<()> {
    let (left, right) = neighbours(world);
    let (mut sent, mut untouched) = (pattern(LARGE, 5), 0_u32);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        world.scope(|s| {
            s.irecv(&mut untouched, left, 1)?;
            s.isend(&sent, right, 0)?;
            leave()
        })
    }));
    assert!(!matches!(outcome, Ok(Ok(()))));
    sent.fill(0);
    world.barrier()?;
    world.send_eager(&6_u32, right, 1)?;
    assert!(world.recv_vec::<u8>(left, 0)?.0 == pattern(LARGE, 5));
    assert_eq!((world.recv_vec::<u32>(left, 1)?.0[0], untouched), (6, 0));
    Ok(())
}

fn try_scope_returns_the_users_error(world: &Comm) -> Result<()> {
    let mut never = 0_u8;
    let outcome = world.try_scope(|s| -> std::result::Result<u8, Box<dyn std::error::Error>> {
        s.irecv(&mut never, 0, 0)?;
        Ok("many".parse()?)
    });
    assert!(outcome.unwrap_err().is::<std::num::ParseIntError>());
    Ok(())
}
