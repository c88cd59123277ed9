//! Loom on the lock, and on whole ranks that go straight to sleep whenever they wait.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::os::fd::AsFd;
use std::sync::Arc;

use pcdp_protocol::Settings;

use super::lock::Lock;
use super::{Entered, Rank, State};
use crate::call::{Call, ElementType};
use crate::engine::{Address, Key, Landing, OpId, Purpose, SendMode, Stamp};
use crate::frame::Peer;
use crate::memory::Readable;
use crate::os::fence::Fences;
use crate::os::mapping::new_memory;
use crate::os::sync::{check, spawn, yield_now};

/// Two ranks of a job so large that its rings hold two chunks.
fn two_ranks() -> [Arc<Rank>; 2] {
    // So much credit that none is sent back, which would wake a rank for another reason.
    let settings = Settings { buffer_bytes: 1 << 40, ..Settings::on_one_host(512) };
    let memory = new_memory().unwrap();
    [0, 1].map(|me| Rank::unwatched(me, &settings, memory.as_fd()))
}

fn sleep_until(entered: &mut Entered<'_>, mut ready: impl FnMut(&mut State) -> bool) {
    while !ready(entered) {
        entered.sleep(None, &mut ready);
    }
}

fn complete(entered: &mut Entered<'_>, id: OpId) {
    sleep_until(entered, |state| state.engine.operations[id].done);
}

const CALL: Call = Call::here("model");

fn send(rank: &Rank, tag: u32, bytes: usize, mode: SendMode) {
    static PAYLOAD: [u8; 40 << 10] = [7; _];
    let mut entered = rank.step();
    let State { engine, transport, .. } = &mut *entered;
    let label = engine.labels.id(&CALL, ElementType::of::<u8>(), &Purpose::NONE);
    let address =
        Address { label, context: 0, to: Peer(1 - rank.me.0), tag, stamp: Stamp::default() };
    // SAFETY: it is static.
    if let Some(id) =
        engine.send(transport, address, mode, unsafe { Readable::new(&PAYLOAD[..bytes]) })
    {
        complete(&mut entered, id);
    }
}

fn receive(rank: &Rank, tag: u32) -> usize {
    let mut entered = rank.step();
    let label = entered.engine.labels.id(&CALL, ElementType::of::<u8>(), &Purpose::NONE);
    let (key, landing) = (Key::new(0, None, Some(tag)), Landing::Allocate(Layout::new::<u8>()));
    let id = entered.engine.receive(label, key, Stamp::default(), landing);
    entered.flush();
    complete(&mut entered, id);
    entered.engine.operations.take(id).unwrap().bytes
}

#[test]
fn a_first_message_and_its_answer_wake_both_ranks() {
    check(2, || {
        let [first, second] = two_ranks();
        let sender = spawn(move || send(&second, 0, 8, SendMode::Synchronous));
        assert_eq!(receive(&first, 0), 8);
        sender.join().unwrap();
    });
}

#[test]
fn room_in_a_full_ring_wakes_its_writer() {
    check(2, || {
        let [first, second] = two_ranks();
        send(&second, 0, 0, SendMode::Standard);
        receive(&first, 0);
        let sender = spawn(move || send(&second, 0, 40 << 10, SendMode::Standard));
        assert_eq!(receive(&first, 0), 40 << 10);
        sender.join().unwrap();
    });
}

#[test]
fn a_thread_that_wakes_leaves_the_bell_armed_for_another() {
    check(1, || {
        let [first, second] = two_ranks();
        send(&second, 0, 0, SendMode::Standard);
        receive(&first, 0);
        first.share(&CALL).unwrap();
        let waiters = [1, 2].map(|tag| {
            let rank = first.clone();
            (tag, spawn(move || _ = receive(&rank, tag)))
        });
        // So that the orders in which both sleep first need no interruption.
        (0..2).for_each(|_| yield_now());
        for (tag, waiter) in waiters {
            send(&second, tag, 0, SendMode::Standard);
            waiter.join().unwrap();
        }
    });
}

#[test]
fn stopping_a_rank_wakes_its_sleeper() {
    check(2, || {
        let [rank, _] = two_ranks();
        let twin = rank.clone();
        let stopper = spawn(move || twin.poison("stopped"));
        sleep_until(&mut rank.step(), |state| state.has_ended());
        stopper.join().unwrap();
    });
}

/// Under loom the owner regains its bias in two turns, so this has it lost and regained.
#[test]
fn the_lock_orders_its_owner_and_a_guest() {
    check(2, || {
        let lock = Arc::new(Lock::new(loom::cell::Cell::new(0), Fences::register()));
        let add = |lock: &Lock<loom::cell::Cell<u8>>| {
            let count = lock.lock();
            count.set(count.get() + 1);
        };
        let shared = lock.clone();
        let guest = spawn(move || (0..2).for_each(|_| add(&shared)));
        (0..3).for_each(|_| add(&lock));
        guest.join().unwrap();
        assert_eq!(lock.lock().get(), 5);
    });
}

/// The steps of `collective::board::meet`, without its spinning.
#[test]
fn the_last_post_at_a_board_wakes_the_ranks_that_sleep() {
    fn meet_twice(rank: &Rank) {
        let board = rank.step().transport.shm.board(0).unwrap();
        // SAFETY: it was claimed for these two ranks.
        let seat = unsafe { board.seat(rank.me.index(), 2) };
        for terms in 0..2 {
            let mut entered = rank.step();
            // SAFETY: only this thread has the seat.
            let meeting = unsafe { seat.post(terms, 0, 0, 0, |_| ()) }.unwrap();
            entered.transport.shm.fence_after_post(rank.fences);
            if meeting.first_absent().is_some() {
                meeting.ask_to_be_woken();
                sleep_until(&mut entered, |_| meeting.first_absent().is_none());
            }
            if meeting.must_wake() {
                entered.transport.shm.rouse(Peer(1 - rank.me.0));
            }
            assert!(meeting.is_agreed());
        }
    }
    check(2, || {
        let [first, second] = two_ranks();
        assert_eq!(first.step().transport.shm.claim_board(2), Some(0));
        let other = spawn(move || meet_twice(&second));
        meet_twice(&first);
        other.join().unwrap();
    });
}
