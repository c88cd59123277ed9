//! The word that a rank's threads sleep on, and that whoever has news for them rings.
//!
//! A sleeper arms the bell, looks for work once more, and sleeps only if the word is unchanged.
//! A ringer publishes its news, fences, and changes the word if it is armed.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use crate::os::futex;
use crate::os::sync::AtomicU32;

/// What a sleeper wants to hear of.
#[derive(Clone, Copy, Debug)]
pub enum News {
    /// A frame has come, or anything else has changed.
    Arrival = 1,
    /// A ring that the rank writes to has more room.
    Room = 2,
}

const ARMED: u32 = News::Arrival as u32 | News::Room as u32;

/// The low bits say what it is armed for; the rest count the rings.
#[repr(transparent)]
pub struct Bell(AtomicU32);

/// The bell's state when it was armed.
#[derive(Clone, Copy, Debug)]
pub struct Armed(u32);

impl Bell {
    /// Asks to be rung for arrivals, and perhaps for room.
    pub fn arm(&self, for_room: bool) -> Armed {
        let bits = if for_room { ARMED } else { News::Arrival as u32 };
        Armed(self.0.fetch_or(bits, SeqCst) | bits)
    }

    /// Spares ringers the system call. Only for when no thread is between `arm` and waking.
    pub fn disarm(&self) {
        self.0.fetch_and(!ARMED, Relaxed);
    }

    /// Sleeps until a ring after `armed`, or for `limit`. May return early.
    pub fn sleep(&self, armed: Armed, limit: Option<Duration>) {
        let word = self.0.load(Relaxed);
        if word | ARMED == armed.0 | ARMED {
            futex::wait(&self.0, word, limit);
        }
    }

    /// Wakes the sleepers, if one wants this news.
    #[inline(always)]
    pub fn ring(&self, news: News) {
        if self.0.load(Relaxed) & news as u32 != 0 {
            self.wake();
        }
    }

    #[cold]
    fn wake(&self) {
        let rung = |word: u32| (word & ARMED != 0).then(|| (word | ARMED).wrapping_add(1));
        if self.0.fetch_update(SeqCst, Relaxed, rung).is_ok() {
            futex::wake_all(&self.0);
        }
    }
}
