//! Whom a rank reports to, and what it does when told something back.

use std::sync::atomic::{Ordering::SeqCst, fence};
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pcdp_protocol::{FromRank, ToRank};

use super::Rank;
use crate::frame::Peer;
use crate::os::process::thread_id;
use crate::transport::shm::{Door, News, Shared};
use crate::transport::socket::Directory;

/// A launcher, or whatever stands in for one. It answers through [`Rank::hear`].
pub trait Overseer: Send + Sync {
    /// Passes on a message. May be called under the rank's lock, so it must not call the rank.
    fn tell(&self, message: FromRank);

    /// How long a rank is still before it says that it is blocked; `None` if nobody cares.
    fn patience(&self) -> Option<Duration>;

    /// Whether the rank is a whole process, so that all threads are its own and it may exit.
    fn is_process(&self) -> bool {
        true
    }
}

/// What the sockets need from the rest of the rank.
pub struct Switchboard {
    pub(super) overseer: Arc<dyn Overseer>,
    pub(super) door: Shared<Door>,
}

impl Directory for Switchboard {
    fn look_up(&self, peer: Peer) {
        self.overseer.tell(FromRank::Lookup(peer.index()));
    }

    fn broken(&self, reason: String) {
        self.overseer.tell(FromRank::Broken(reason));
    }

    fn wake(&self) {
        fence(SeqCst);
        self.door.bell.ring(News::Arrival);
    }
}

impl Rank {
    /// Notes that the calling thread is the library's, and so cannot end a deadlock.
    pub fn adopt_thread(&self) {
        self.own_threads().push(thread_id());
    }

    pub(super) fn own_threads(&self) -> MutexGuard<'_, Vec<i32>> {
        self.own_threads.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Acts on a message from the overseer.
    pub fn hear(&self, message: ToRank) {
        let peer = |rank: usize| (rank < self.settings.hosts.len()).then_some(Peer(rank as u32));
        match message {
            ToRank::Address(rank, address) => {
                if let (Some(contacts), Some(peer)) = (&self.contacts, peer(rank)) {
                    contacts.found(peer, address);
                }
            }
            ToRank::Gone(rank) => {
                let Some(peer) = peer(rank) else { return };
                self.contacts.iter().for_each(|contacts| contacts.gone(peer));
                self.step().engine.peer_gone(peer);
            }
            ToRank::Died(rank) => peer(rank).into_iter().for_each(|peer| self.mourn(peer)),
            ToRank::Shrunk(survivors) => self.take_survivors(survivors),
            ToRank::Interrupt => self.interrupt(),
            ToRank::Drain => self.drain(),
            ToRank::Query(number) => self.answer(number),
            ToRank::Decide(choice, pick) => self.step().decide(choice, pick),
        }
    }

    /// Takes in frames until they have stopped coming.
    fn drain(&self) {
        const LULL: Duration = Duration::from_millis(1);
        const LONGEST: Duration = Duration::from_millis(50);
        let start = Instant::now();
        let mut last = start;
        while last.elapsed() < LULL && start.elapsed() < LONGEST {
            if self.step().pump() {
                last = Instant::now();
            } else {
                std::thread::yield_now();
            }
        }
    }
}
