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
mod steering;
mod survival;
mod tasks;
#[cfg(test)]
mod unwatched;
mod wait;

use std::io;

use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};

pub use direct::CROWDED_SPINS;
pub use entered::Entered;
pub use overseer::Overseer;
use pcdp_protocol::{FromRank, Settings, Survivors};
use slab::Slab;
pub use wait::Goal;

use self::helper::Helper;
use self::lock::Lock;
use self::manners::Manners;
use self::overseer::Switchboard;
use self::steering::Questions;
use self::tasks::Tasks;
use self::wait::Waiter;
use crate::call::Call;
use crate::engine::{Engine, Key};
use crate::error::{Error, Fault, Result};
use crate::frame::Peer;
use crate::heap::Heap;
use crate::os::fence::Fences;
use crate::os::mapping::{host_memory, new_memory};
use crate::recorder::Recorder;
use crate::transport::Transport;
use crate::transport::shm::{Door, News, Shared, Shm};
use crate::transport::socket::{Contacts, Sockets};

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

/// What a rank needs to know to start.
pub struct Start {
    /// Its number.
    pub me: Peer,
    /// The job's settings.
    pub settings: Settings,
    /// The memory that its host's ranks share; `None` if it is the only one there.
    pub memory: Option<OwnedFd>,
    /// The cores that those ranks have between them.
    pub cores: usize,
    /// Whom it reports to.
    pub overseer: Arc<dyn Overseer>,
    /// How it fences.
    pub fences: Fences,
    /// Which threads may call.
    pub threading: Threading,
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

/// All that the lock guards.
pub struct State {
    /// The messages.
    pub engine: Engine,
    /// The ways to the peers.
    pub transport: Transport,
    /// The collectives that run in the background.
    pub tasks: Tasks,
    /// The launcher's answers to `shrink`, until their calls take them.
    survivors: Vec<Survivors>,
    /// The calls that have waited long enough to sleep.
    waiters: Slab<Waiter>,
    /// The program's threads that wait with the lock let go.
    waiting: usize,
    /// The threads that sleep on the bell.
    sleepers: usize,
    /// Under `Serialized`, the call that waits.
    occupant: Option<Call>,
    /// Why every call fails from now on.
    ended: Option<String>,
    /// Set with `occupant`, `ended` or `recorder`, so that a call has one thing to look at.
    wary: bool,
    /// Grows whenever anything moves.
    epoch: u64,
    /// The epoch that the overseer was last told of, or that it cannot be told of.
    reported: u64,
    /// Grows whenever a call joins or leaves `waiters`.
    stay: u64,
    /// The latest poll if it found nothing, with its key if it was a probe.
    pub missed_poll: Option<(Call, Option<Key>)>,
    /// In a steered job, the calls that wait for the launcher.
    questions: Questions,
    /// Whether more than one of the program's threads can call.
    shared: bool,
    /// Whether the helper will look at the rank without being asked.
    watched: bool,
    manners: Manners,
    recorder: Option<Box<Recorder>>,
}

impl State {
    /// Handles some frames and sends some output. True if anything moved.
    #[inline(never)]
    pub fn pump(&mut self) -> bool {
        let Self { engine, transport, .. } = self;
        let mut moved = transport.poll(engine);
        if engine.has_output() {
            moved |= engine.flush(transport);
        }
        self.epoch += u64::from(moved);
        moved
    }

    /// Pumps until nothing moves, or until a flood has had its share.
    fn catch_up(&mut self) {
        /// More than a ring holds.
        const MAX_PUMPS: usize = 4096;
        let _ = (0..MAX_PUMPS).all(|_| self.pump());
    }

    /// Sends the answers that a new receive has caused.
    #[inline(always)]
    pub fn flush(&mut self) {
        if self.engine.has_output() {
            self.engine.flush(&mut self.transport);
        }
    }

    /// Whether the rank has left its job, or has been stopped.
    pub fn has_ended(&self) -> bool {
        self.ended.is_some()
    }

    /// Whether a peer could be kept waiting if nobody pumps.
    #[inline(always)]
    fn has_standing_work(&self) -> bool {
        self.engine.is_busy() || self.transport.holds_output()
    }
}

impl Rank {
    /// Opens the rank's transports. The calling thread becomes the one that the lock favours.
    pub fn start(start: Start) -> io::Result<Arc<Self>> {
        let Start { me, settings, memory, cores, overseer, fences, threading } = start;
        let host = settings.hosts[me.index()];
        let all = (0..).map(Peer).zip(&settings.hosts);
        let on_host: Vec<Peer> = all.filter(|(_, at)| **at == host).map(|(peer, _)| peer).collect();
        let (ranks_on_host, place) = (on_host.len(), on_host.partition_point(|&peer| peer < me));
        let crowded = ranks_on_host > cores;
        let (memory, neighbours) = match memory {
            Some(memory) if settings.transport == pcdp_protocol::Transport::Auto => {
                (memory, on_host)
            }
            _ => (new_memory()?, vec![me]),
        };
        let needs_sockets = neighbours.len() < settings.hosts.len();
        let shm = Shm::open(memory.as_fd(), me, neighbours, fences, crowded)?;

        let limit = settings.shared_bytes.map_or_else(|| host_memory().map(|all| all / 2), Ok)?;
        let heap = Arc::new(Heap::new(memory, shm.bytes(), limit));
        let mut engine = Engine::new(me, &settings);
        engine.heap = Some(heap.clone());

        let (mut sockets, mut contacts) = (None, None);
        if needs_sockets {
            let switchboard = Switchboard { overseer: overseer.clone(), door: shm.door() };
            let (opened, book, address) = Sockets::open(me, &settings, Arc::new(switchboard))?;
            overseer.tell(FromRank::Listening(address));
            (sockets, contacts) = (Some(Box::new(opened)), Some(book));
        }
        let manners = Manners::new(place, ranks_on_host, cores, needs_sockets);
        // Ranks often start on one core, and their first calls would then take 0.1 ms longer.
        if overseer.is_process() && ranks_on_host > 1 && !crowded {
            manners.go_home();
        }
        let door = shm.door();
        let state = State {
            engine,
            transport: Transport { shm, sockets, gather: false },
            tasks: Tasks::default(),
            survivors: Vec::new(),
            waiters: Slab::new(),
            waiting: 0,
            sleepers: 0,
            occupant: None,
            ended: None,
            wary: false,
            epoch: 1,
            reported: 0,
            stay: 0,
            missed_poll: None,
            questions: Questions::default(),
            shared: false,
            watched: false,
            recorder: None,
            manners,
        };
        Ok(Arc::new_cyclic(|this| Self {
            state: Lock::new(state, fences),
            helper: Helper::default(),
            own_threads: Mutex::default(),
            this: this.clone(),
            process: std::process::id(),
            recording: false.into(),
            on_host: ranks_on_host,
            heap,
            me,
            settings,
            threading,
            crowded,
            overseer,
            door,
            fences,
            contacts,
        }))
    }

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
