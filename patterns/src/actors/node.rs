//! What one rank knows of the actors, and the messages that ranks exchange about them.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::atomic::{AtomicU32, Ordering};
use std::task::Poll;

use pcdp::Result;
use pcdp::raw::{Call, Storage};
use serde::{Deserialize, Serialize};
use slab::Slab;

use super::System;
use super::mailbox::Mailbox;
use super::termination::Waves;
use crate::post::{Letter, Post};
use crate::{Failure, codec};

pub type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;
/// For the name of each type of actor, how to start one from its encoded state.
pub type Recipes = Map<&'static str, fn(&System, &[u8]) -> Result<Address, String>>;
/// An actor's life, which ends only in a failure.
pub type Life = Pin<Box<dyn Future<Output = pcdp::Error>>>;

/// The task that is the program's `main`. Each of the others is an actor.
pub const MAIN: usize = 0;

/// The kinds of message. A tag holds the kind in its low bits, and above them the actor's task.
pub mod kind {
    /// The actor's run, a ticket that means nothing, and a message.
    pub const TELL: u32 = 0;
    /// The actor's run, a ticket, and a message.
    pub const ASK: u32 = 1;
    /// A ticket, the name of a type, and an actor's state.
    pub const SPAWN: u32 = 2;
    /// A ticket and a reply.
    pub const REPLY: u32 = 3;
    /// A ticket and a failure.
    pub const REFUSAL: u32 = 4;
    /// How many of the receiver's `TELL`s the actor has taken from its mailbox.
    pub const CREDIT: u32 = 5;
    /// A name, an address and the name of a type.
    pub const NAME: u32 = 6;
    /// A failure that ends the run.
    pub const FAILED: u32 = 7;
    /// For [`Waves`](super::Waves), and not counted.
    pub const WAVE: u32 = 8;
    pub const BITS: u32 = 4;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Address {
    pub rank: u32,
    pub task: u32,
    /// Which of its rank's runs the actor is of, so that an old reference reaches no new actor.
    pub run: u32,
}

#[derive(Default)]
pub struct Task {
    pub mailbox: Mailbox,
    /// Whether it is in the queue of those that can go on.
    pub ready: bool,
    /// The call that it waits in. `None` while it runs or is idle.
    pub waits: Option<Call>,
    /// Whether it is in [`State::blocked`].
    pub listed: bool,
}

/// A reply that is awaited.
pub struct Ticket {
    /// The actor whose mailbox the reply makes room in.
    pub asked: Option<(u32, u32)>,
    pub waiter: Option<usize>,
    pub answer: Option<Letter>,
    pub answered: bool,
    pub abandoned: bool,
}

/// This rank's messages in one actor's mailbox.
#[derive(Default)]
pub struct Window {
    pub used: usize,
    pub waiters: Vec<usize>,
}

#[derive(Default)]
pub struct State {
    pub tasks: Vec<Task>,
    /// The actors that the executor has yet to take over.
    pub born: Vec<Life>,
    pub ready: VecDeque<usize>,
    pub current: usize,
    /// Whether the current task has arranged to be woken.
    pub parked: bool,
    /// The tasks that wait in a call, the latest last, among some that no longer do.
    pub blocked: Vec<usize>,
    pub tickets: Slab<Ticket>,
    /// By the actor's rank and task.
    pub windows: Map<(u32, u32), Window>,
    pub names: Map<String, (Address, String)>,
    pub seekers: Map<String, Vec<usize>>,
    /// Messages from this rank to itself.
    pub local: VecDeque<Letter>,
    pub waves: Waves,
    /// A buffer to encode in.
    pub spare: Vec<u8>,
}

impl State {
    pub fn wake(&mut self, task: usize) {
        if !std::mem::replace(&mut self.tasks[task].ready, true) {
            self.ready.push_back(task);
        }
    }

    /// Notes that the current task waits in `call`. Whatever it waits for must wake it.
    pub fn park<T>(&mut self, call: Call) -> Poll<T> {
        let task = &mut self.tasks[self.current];
        (task.waits, self.parked) = (Some(call), true);
        if !std::mem::replace(&mut task.listed, true) {
            self.blocked.push(self.current);
        }
        Poll::Pending
    }

    /// The call of a task that waits, if any does.
    pub fn blocked_call(&mut self) -> Option<Call> {
        while let Some(&last) = self.blocked.last() {
            if let Some(call) = self.tasks[last].waits {
                return Some(call);
            }
            self.tasks[last].listed = false;
            self.blocked.pop();
        }
        None
    }

    /// Makes room for so many more messages to an actor.
    pub fn release(&mut self, actor: (u32, u32), messages: usize) {
        let Some(window) = self.windows.get_mut(&actor) else { return };
        window.used -= messages;
        for task in std::mem::take(&mut window.waiters) {
            self.wake(task);
        }
    }
}

/// One rank's part of a run.
pub struct Node {
    pub post: Post,
    pub run: u32,
    pub recipes: Recipes,
    pub state: RefCell<State>,
}

impl Node {
    pub fn new(post: Post, recipes: Recipes) -> Self {
        static RUNS: AtomicU32 = AtomicU32::new(0);
        let mut state = State { tasks: vec![Task::default()], ..State::default() };
        state.wake(MAIN);
        Self { post, run: RUNS.fetch_add(1, Ordering::Relaxed), recipes, state: state.into() }
    }

    /// Encodes a message. That runs the program's code, so the state is not held.
    #[inline]
    pub fn encode(&self, value: &impl Serialize) -> Result<Vec<u8>, String> {
        let mut body = std::mem::take(&mut self.state.borrow_mut().spare);
        body.clear();
        codec::append(&mut body, value).map(|()| body)
    }

    #[inline]
    pub fn send(&self, rank: usize, kind: u32, task: u32, body: Vec<u8>) -> Result<()> {
        let (mut state, tag) = (self.state.borrow_mut(), task << kind::BITS | kind);
        state.waves.sent += 1;
        if rank == self.post.comm.rank() {
            state.local.push_back(Letter { source: rank, tag, body: Storage::from(body) });
            return Ok(());
        }
        state.spare = body;
        match kind {
            kind::TELL => self.post.stream(rank, tag, &state.spare),
            _ => self.post.send(rank, tag, &state.spare),
        }
    }

    /// Sends one of the pattern's own values.
    pub fn send_value(
        &self,
        rank: usize,
        kind: u32,
        task: u32,
        value: &impl Serialize,
    ) -> Result<()> {
        let body = self.encode(value).map_err(|cause| self.post.failure("", cause))?;
        self.send(rank, kind, task, body)
    }

    /// A failure of one of the program's calls on this rank.
    #[cold]
    pub fn failure(&self, call: Call, item: String, cause: String) -> Failure {
        Failure::new(&self.post.comm, call, self.post.comm.rank(), item, cause)
    }
}
