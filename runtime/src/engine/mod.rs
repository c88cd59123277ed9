//! Matching, eager and held messages, and flow control.
//!
//! The engine takes borrowed frames and writes to a [`Sink`](crate::frame::Sink). It does no I/O,
//! reads no clock, runs none of the program's code, and never waits.

mod casualties;
mod check;
mod credit;
mod describe;
mod gate;
mod handover;
mod inlet;
mod key;
mod label;
mod link;
mod loan;
mod operation;
mod output;
mod payload;
mod plain;
mod queue;
mod receive;
mod send;
#[cfg(test)]
pub mod simulation;
mod unexpected;
mod wire;

use std::sync::Arc;

pub use check::TypesMatch;
pub use describe::{FEW, Name, Round};
pub use gate::narrow;
pub use key::Key;
pub use label::{Purpose, digest};
pub use operation::{Envelope, OpId};
use pcdp_protocol::{Settings, codec};
pub use plain::{Expectation, Wanted};
pub use receive::{Fold, Landing};
pub use send::{Address, SendMode};
pub use unexpected::ArrivalId;
pub use wire::{Stamp, collective_context};

use self::casualties::Casualties;
use self::describe::Records;
use self::gate::Gate;
use self::label::Labels;
use self::link::{Links, Route};
use self::operation::{Operations, Work};
use self::queue::Queue;
use self::unexpected::Unexpected;
use self::wire::Kind;
use crate::error::Error;
use crate::frame::{Header, Peer};
use crate::heap::Heap;
use crate::memory::Storage;

/// The largest message that goes before its receive is known. Below it, asking first adds 3% to
/// the time, and up to half on a crowded host. Above it, that saves a third copy of a message whose
/// receive is late.
pub const EAGER_BYTES: usize = 1 << 20;

/// The same over a socket, where asking takes 7 µs or more, and where it takes a turn on a core.
/// Between hosts it is the most credit that a peer may have: a third copy is quicker than the network.
pub const FAR_EAGER_BYTES: usize = 2 << 20;

/// One rank's messages.
pub struct Engine {
    me: Peer,
    size: usize,
    /// Whether a standard send may be done before its receive starts.
    buffers: bool,
    /// Whether the launcher makes the rank's choices.
    pub steered: bool,
    /// Where receives wait if it does.
    pub gate: Gate,
    links: Links,
    posted: Queue,
    /// The operations under way.
    pub operations: Operations,
    /// The messages that wait for receives.
    pub unexpected: Unexpected,
    /// This rank's labels.
    pub labels: Labels,
    /// The ranks that have died.
    pub casualties: Casualties,
    /// What only reports need.
    pub records: Records,
    /// Collectives that ranks disagreed on.
    pub faults: Vec<String>,
    /// The rule for types whose names differ.
    pub types_match: Option<TypesMatch>,
    /// Where blocks that are handed over lie.
    pub heap: Option<Arc<Heap>>,
}

impl Engine {
    /// The engine of rank `me`.
    pub fn new(me: Peer, settings: &Settings) -> Self {
        let size = settings.hosts.len();
        Self {
            me,
            size,
            buffers: settings.buffered,
            steered: settings.steered,
            gate: Gate::default(),
            links: Links::new(me, settings),
            posted: Queue::default(),
            operations: Operations::default(),
            unexpected: Unexpected::new(settings.buffer_bytes),
            labels: Labels::default(),
            casualties: Casualties::default(),
            records: Records::default(),
            faults: Vec::new(),
            types_match: None,
            heap: None,
        }
    }

    /// Handles one frame. Any answer is queued for the next [`flush`](Self::flush).
    #[inline(always)]
    pub fn handle(&mut self, from: Peer, header: &Header, payload: &[u8]) {
        let link = self.links.to(from);
        link.frames_handled += 1;
        if let Some(Kind::Eager | Kind::Acknowledged | Kind::Held | Kind::Bufferable) =
            header.kind()
        {
            link.messages_arrived += 1;
            self.arrived(from, header, payload);
        } else {
            self.handle_follow_up(from, header.copied(), payload);
        }
    }

    /// Frames that make no sense are dropped: only a rank of this version can have sent them.
    #[inline(never)]
    fn handle_follow_up(&mut self, from: Peer, header: Header, payload: &[u8]) {
        let link = self.links.to(from);
        match header.kind() {
            Some(Kind::Data) => {
                let whole = match link.routes.get(&header.token) {
                    Some(&Route::Receive(id)) => self.fill(id, payload),
                    Some(&Route::Unexpected(id)) => self.unexpected.append(id, payload),
                    None => false,
                };
                if whole {
                    self.links.to(from).routes.remove(&header.token);
                }
            }
            Some(Kind::Go | Kind::Matched) => self.answered(from, header.token),
            Some(Kind::Handed) => self.handed(from, header),
            Some(Kind::Credit) => link.credit = link.credit.saturating_add(header.bytes as usize),
            Some(Kind::Label) => {
                link.partial_label.extend_from_slice(payload);
                if link.partial_label.len() as u64 >= header.bytes {
                    let text = std::mem::take(&mut link.partial_label);
                    link.labels.push(codec::decode(&text).unwrap_or_default());
                }
            }
            _ => {}
        }
    }

    /// How many receives have yet to match.
    #[inline(always)]
    pub fn receives_posted(&self) -> usize {
        self.posted.len()
    }

    /// Whether anything needs the engine to run.
    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        self.operations.any_active() || self.has_output()
    }

    /// Ends an operation's loan of the program's memory, and lets go of it. An unmatched receive
    /// is cancelled, a matched one drops the rest of its message, and a send goes on from a copy.
    pub fn recall(&mut self, id: OpId) {
        match self.operations[id].work {
            Work::Send(_) => self.recall_send(id),
            Work::Receive(_) => self.recall_receive(id),
            Work::Task => {}
        }
        self.operations.abandon(id);
    }

    /// As [`recall`](Self::recall) for an operation on `buffer`, which a send keeps in place of a copy.
    pub fn recall_with(&mut self, id: OpId, buffer: Storage) {
        let operation = &mut self.operations[id];
        if matches!(operation.work, Work::Send(_)) && !operation.done {
            operation.storage = buffer;
            self.operations.abandon(id);
        } else {
            self.recall(id);
        }
    }

    /// Starts an operation that stands for a collective which runs in the background.
    pub fn start_task(&mut self, round: &Round) -> OpId {
        let key = Key::new(round.context, None, Some(round.sequence));
        self.operations.insert(round.label, key, round.stamp, Work::Task)
    }

    /// Ends such an operation.
    pub fn end_task(&mut self, id: OpId, outcome: Result<Storage, Error>) {
        let operation = &mut self.operations[id];
        match outcome {
            Ok(storage) => {
                operation.envelope =
                    Envelope { peer: self.me, tag: 0, bytes: storage.bytes().len() };
                operation.storage = storage;
            }
            Err(error) => operation.failure = Some(Box::new(error)),
        }
        self.operations.retire(id);
    }
}
