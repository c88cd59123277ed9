//! What one rank knows of the actors, and the messages that ranks exchange about them.
//! It polls no task, and receives nothing.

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
use crate::codec;
use crate::post::{Letter, Post};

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
    /// A [`Registration`](super::Registration).
    pub const NAME: u32 = 6;
    /// A failure that ends the run.
    pub const FAILED: u32 = 7;
    /// For [`Waves`](super::Waves), and not counted.
    pub const WAVE: u32 = 8;
    pub(super) const BITS: u32 = 4;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Address {
    pub rank: u32,
    pub task: u32,
    /// Which of its rank's runs the actor is of, so that an old reference reaches no new actor.
    pub run: u32,
}

impl Address {
    pub fn seat(self) -> Seat {
        Seat { rank: self.rank, task: self.task }
    }
}

/// Which of this run's actors is meant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Seat {
    pub rank: u32,
    pub task: u32,
}

/// A name that an actor has been given.
#[derive(Serialize, Deserialize)]
pub struct Registration {
    pub name: String,
    pub address: Address,
    pub type_name: String,
    /// Where the program gave it.
    pub place: String,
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
    pub asked: Option<Seat>,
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
    pub windows: Map<Seat, Window>,
    pub names: Map<String, Registration>,
    /// The tasks that wait for each name.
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

    /// Hands a reply or a refusal to whoever holds its ticket.
    pub fn answer(&mut self, ticket: usize, answer: Letter) {
        let held = &mut self.tickets[ticket];
        (held.answer, held.answered) = (Some(answer), true);
        let (asked, waiter) = (held.asked, held.waiter);
        if held.abandoned {
            self.tickets.remove(ticket);
        }
        asked.into_iter().for_each(|actor| self.release(actor, 1));
        waiter.into_iter().for_each(|task| self.wake(task));
    }

    /// Makes room for so many more messages to an actor.
    pub fn release(&mut self, actor: Seat, messages: usize) {
        let Some(window) = self.windows.get_mut(&actor) else { return };
        window.used -= messages;
        for task in std::mem::take(&mut window.waiters) {
            self.wake(task);
        }
    }
}

/// The kind of a message, and the task that it is for or about.
pub struct Heading {
    pub kind: u32,
    pub task: u32,
}

impl Heading {
    pub fn of(letter: &Letter) -> Self {
        Self { kind: letter.tag % (1 << kind::BITS), task: letter.tag >> kind::BITS }
    }

    fn tag(self) -> u32 {
        self.task << kind::BITS | self.kind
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
        let (mut state, tag) = (self.state.borrow_mut(), Heading { kind, task }.tag());
        state.waves.own.sent += 1;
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
}
