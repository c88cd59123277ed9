//! A futex for loom. No sleep ever times out, so a lost wake-up shows as a deadlock.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use loom::sync::{Condvar, Mutex};

use super::sync::AtomicU32;

type Queue = Rc<(Mutex<()>, Condvar)>;

thread_local! {
    static QUEUES: RefCell<HashMap<usize, Queue>> = RefCell::default();
}

fn queue(word: &AtomicU32) -> Queue {
    QUEUES.with_borrow_mut(|queues| queues.entry(word.number()).or_default().clone())
}

pub(super) fn reset() {
    QUEUES.take();
}

pub fn wait(word: &AtomicU32, expected: u32, _limit: Option<Duration>) {
    let (lock, sleepers) = &*queue(word);
    let guard = lock.lock().unwrap();
    if word.load(Relaxed) == expected {
        drop(sleepers.wait(guard));
    }
}

pub fn wake_all(word: &AtomicU32) {
    let (lock, sleepers) = &*queue(word);
    let _guard = lock.lock().unwrap();
    sleepers.notify_all();
}
