//! Joins the engine to the transport, under one lock, and makes sure that somebody drives them:
//! the calling thread while the program is in a call, and a helper thread when it is not.

mod direct;
mod entered;
mod finish;
mod helper;
mod idle;
mod lock;
mod manners;
#[cfg(all(test, loom))]
mod models;
mod overseer;
mod recording;
mod snapshot;
mod start;
mod state;
mod steering;
mod survival;
mod tasks;
#[cfg(test)]
mod unwatched;
mod wait;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};

pub use direct::CROWDED_SPINS;
pub use entered::Entered;
pub use overseer::Overseer;
use pcdp_protocol::Settings;
pub use start::Start;
pub use state::State;
pub use wait::Goal;

use self::helper::Helper;
use self::lock::Lock;
use crate::call::Call;
use crate::error::{Error, Fault, Result};
use crate::frame::Peer;
use crate::heap::Heap;
use crate::os::fence::Fences;
use crate::transport::shm::{Door, News, Shared};
use crate::transport::socket::Contacts;

/// Which of a rank's threads may call the library.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Threading {
    /// Only the one that called `init`. Anything else does not compile.
    #[default]
    Funneled,
    /// Any, one at a time. Calls that overlap are an error that names both lines.
    Serialized,
    /// Any, at any time. A thread that waits never holds up another.
    Multiple,
}

/// One rank of a job. Any thread may use it.
pub struct Rank {
    state: Lock<State>,
    /// Its number.
    pub me: Peer,
    /// The job's settings.
    pub settings: Settings,
    /// Which threads may call.
    pub threading: Threading,
    /// Whether its host has more ranks than cores. Collectives need all ranks there to agree.
    pub crowded: bool,
    /// Whom it reports to.
    pub overseer: Arc<dyn Overseer>,
    /// How many ranks its host has.
    pub on_host: usize,
    /// The cores that they have between them.
    pub cores: usize,
    /// Its host's buffers for hand-over.
    pub heap: Arc<Heap>,
    /// How it fences.
    pub fences: Fences,
    door: Shared<Door>,
    contacts: Option<Contacts>,
    helper: Helper,
    /// The kernel's numbers for the library's own threads. They would each take the lock's bias.
    own_threads: Mutex<Vec<i32>>,
    /// Whether its state has a recorder.
    recording: AtomicBool,
    this: Weak<Self>,
    /// The id of its process.
    process: u32,
}

impl Rank {
    /// Takes the lock for one of the program's calls, if the call is allowed.
    #[inline(always)]
    pub fn enter(&self, call: &Call) -> Result<Entered<'_>> {
        let mut entered = self.resume();
        entered.admit(call)?;
        Ok(entered)
    }

    /// Takes the lock for the last part of a call, or for one that cannot fail.
    #[inline(always)]
    pub fn resume(&self) -> Entered<'_> {
        Entered { rank: self, state: self.state.lock(), returns: true }
    }

    /// Takes the lock for a part of a call that another will follow.
    #[inline(always)]
    pub fn step(&self) -> Entered<'_> {
        Entered { rank: self, state: self.state.lock(), returns: false }
    }

    #[cold]
    fn refusal(&self, state: &State, call: &Call) -> Error {
        match (&state.ended, state.occupant) {
            (None, Some(Call { name, site })) => Error::Threading(self.fault(
                call,
                format_args!(
                    "another thread is still in {name} at {site}; take turns, or use Threading::Multiple"
                ),
            )),
            (reason, _) => Error::Ended(self.fault(call, reason.as_deref().unwrap_or_default())),
        }
    }

    /// A fault of this rank's.
    #[cold]
    pub fn fault(&self, call: &Call, cause: impl std::fmt::Display) -> Box<Fault> {
        Fault::new(self.me, call, cause)
    }

    /// Lets the program's other threads call, if the threading mode allows it.
    pub fn share(&self, call: &Call) -> Result<()> {
        if self.threading == Threading::Funneled {
            let cure = "start with init_with(Threading::Serialized) or Threading::Multiple";
            let cause = format_args!("only one thread may call under Threading::Funneled; {cure}");
            return Err(Error::Threading(self.fault(call, cause)));
        }
        if self.settings.steered && !self.overseer.is_process() {
            let cause = "pcdp::testing cannot tell when the threads of a rank all wait, so it \
                cannot explore them; use pcdprun --explore";
            return Err(Error::Threading(self.fault(call, cause)));
        }
        self.state.share();
        self.step().shared = true;
        Ok(())
    }

    /// Makes every call that waits, and every later one, fail for this reason.
    pub fn poison(&self, reason: &str) {
        let mut state = self.step();
        state.ended.get_or_insert_with(|| reason.into());
        state.wary = true;
    }

    /// Makes the threads that sleep in the library look again.
    #[cold]
    fn rouse(&self) {
        self.door.bell.ring(News::Arrival);
    }
}
