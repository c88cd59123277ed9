//! The engine's state in the words of the launcher's protocol, for reports.

use std::sync::Arc;

use pcdp_protocol::{self as protocol, Collective, Communicator, Mail, Message, Traffic, Wait};
use rustc_hash::FxHashMap;

use super::Engine;
use super::key::Key;
use super::label::{Label, LabelId, digest};
use super::link::LATEST;
use super::operation::{OpId, Work};
use super::wire::{Stamp, is_collective};
use crate::call::{Call, ElementType};
use crate::frame::{Header, Peer};
use crate::members::Members;

/// How many of anything a report is told about.
pub const FEW: usize = 4;
const HISTORY: usize = 8;

/// What a communicator is called.
#[derive(Clone, Debug)]
pub enum Name {
    /// This.
    Given(String),
    /// After the call that made it.
    MadeBy(Call),
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Given(name) => f.write_str(name),
            Self::MadeBy(call) => write!(f, "{} at {}", call.name, call.site),
        }
    }
}

/// One rank's call of a collective.
#[derive(Clone, Copy, Debug, Default)]
pub struct Round {
    /// Its call.
    pub label: LabelId,
    /// The context of its messages.
    pub context: u64,
    /// Its number on its communicator, and the tag of its messages.
    pub sequence: u32,
    /// Its root and size.
    pub stamp: Stamp,
}

/// What the engine keeps only so that reports can say it.
#[derive(Default)]
pub struct Records {
    /// The communicators that exist, by context.
    pub communicators: FxHashMap<u64, (Name, Arc<Members>)>,
    history: [Round; HISTORY],
    rounds: usize,
}

impl Records {
    /// Notes that a collective has started.
    #[inline(always)]
    pub fn note(&mut self, round: Round) {
        self.history[self.rounds % HISTORY] = round;
        self.rounds += 1;
    }
}

/// A collective in words: `bcast of 4 f64 with root 0`.
pub fn collective_in_words(label: &Label, stamp: Stamp) -> String {
    let mut words = label.operation.clone();
    if !label.operator.is_empty() {
        words += &format!(" ({})", label.operator);
    }
    if label.type_name != ElementType::NOTHING.name() {
        let data = stamp.bytes().map_or(label.type_name.clone(), |bytes| label.contents(bytes));
        words += &format!(" of {data}");
    }
    if let Some(root) = stamp.root() {
        words += &format!(" with root {root}");
    }
    words
}

impl Engine {
    pub(super) fn label_of(&self, peer: Peer, label: LabelId) -> Option<&Label> {
        self.links.get(peer)?.labels.get(label.0 as usize)
    }

    fn communicator(&self, context: u64) -> Communicator {
        let id = context & !1;
        let name = self.records.communicators.get(&id).map(|(name, _)| name.to_string());
        Communicator { id, name: name.unwrap_or_default() }
    }

    fn collective(&self, label: &Label, context: u64, sequence: u32, stamp: Stamp) -> Collective {
        Collective {
            comm: self.communicator(context),
            sequence,
            signature: digest((label.purpose_digest, stamp)),
            description: collective_in_words(label, stamp),
            place: label.place.clone(),
        }
    }

    fn message(&self, source: Peer, label: &Label, header: &Header) -> Message {
        let Header { context, tag, stamp, bytes, .. } = *header;
        Message {
            source: source.index(),
            comm: self.communicator(context),
            tag,
            contents: label.contents(bytes as usize),
            name: label.name.clone(),
            place: label.place.clone(),
            collective: is_collective(context)
                .then(|| self.collective(label, context, tag, Stamp(stamp))),
        }
    }

    /// A wait for a message with this key, by a receive, a probe or a collective.
    pub fn describe_receive(&self, label: LabelId, key: &Key, stamp: Stamp) -> Wait {
        let label = &self.labels[label].label;
        let source = key.peer().map(Peer::index);
        let members = self.records.communicators.get(&(key.context & !1));
        let ranks = match (source, members) {
            (Some(source), _) => (source..source + 1).into(),
            (None, Some((_, members))) => members.as_set(),
            (None, None) => (0..self.size).into(),
        };
        let operation = match key.tag() {
            Some(sequence) if is_collective(key.context) => protocol::Operation::Collective(
                self.collective(label, key.context, sequence, stamp),
            ),
            tag => protocol::Operation::Receive { source, tag },
        };
        let (name, place) = (label.name.clone(), label.place.clone());
        Wait { operation, ranks, comm: self.communicator(key.context), name, place }
    }

    /// What a send or a receive waits for.
    pub fn describe(&self, id: OpId) -> Wait {
        let operation = &self.operations[id];
        let mut wait = self.describe_receive(operation.label, &operation.key, operation.stamp);
        match &operation.work {
            Work::Send(outgoing) if !is_collective(operation.key.context) => {
                let full = protocol::Unbuffered::BufferFull(self.unexpected.limit);
                let (tag, bytes) = (operation.envelope.tag, operation.envelope.bytes);
                let reason = outgoing.awaits.unwrap_or(full);
                wait.operation = protocol::Operation::Send { tag, bytes, reason };
            }
            Work::Receive(incoming) if incoming.filled.is_some() => {
                let source = operation.envelope.peer.index();
                wait.ranks = (source..source + 1).into();
            }
            _ => {}
        }
        wait
    }

    /// Frames to and from each peer. Queued output counts as sent, so it never looks settled.
    pub fn traffic(&self) -> Vec<Traffic> {
        /// Queued output may take any number of frames. Were it counted as fewer, a receiver that
        /// had handled just so many would seem to have all of it.
        const MANY: u64 = 1 << 40;
        let traffic = self.links.iter().map(|(peer, link)| Traffic {
            peer: peer.index(),
            sent: link.frames_sent + MANY * u64::from(link.ordered.len() + link.bulk.len() > 0),
            handled: link.frames_handled,
        });
        traffic.collect()
    }

    /// The oldest few unmatched messages from each sender, and as many of its collectives'.
    pub fn unmatched(&self) -> Vec<Message> {
        let mut counts = FxHashMap::<_, usize>::default();
        let oldest = self.unexpected.iter().filter(|arrival| {
            let count = counts.entry((arrival.from, is_collective(arrival.header.context)));
            *count.and_modify(|count| *count += 1).or_insert(1) <= FEW
        });
        let messages = oldest.filter_map(|arrival| {
            let label = self.label_of(arrival.from, arrival.header.label())?;
            Some(self.message(arrival.from, label, &arrival.header))
        });
        messages.collect()
    }

    /// The last few collectives, oldest first.
    pub fn collectives(&self) -> Vec<Collective> {
        let Records { history, rounds, .. } = &self.records;
        let recent = (rounds.saturating_sub(HISTORY)..*rounds).map(|at| history[at % HISTORY]);
        let describe = |Round { label, context, sequence, stamp }| {
            self.collective(&self.labels[label].label, context, sequence, stamp)
        };
        recent.map(describe).collect()
    }

    /// The messages to and from each peer.
    pub fn mail(&self) -> Vec<Mail> {
        let mail = self.links.iter().map(|(peer, link)| {
            let count = link.messages_sent as usize;
            let headers = (count.saturating_sub(LATEST)..count).map(|at| &link.latest[at % LATEST]);
            let latest =
                headers.map(|it| self.message(self.me, &self.labels[it.label()].label, it));
            let (sent, arrived) = (link.messages_sent, link.messages_arrived);
            Mail { peer: peer.index(), sent, arrived, latest: latest.collect() }
        });
        mail.collect()
    }

    /// The first few operations that the program has neither completed nor dropped.
    pub fn leaked(&self) -> Vec<Wait> {
        let leaked = self.operations.iter().filter(|(_, operation)| !operation.abandoned);
        leaked.take(FEW).map(|(id, _)| self.describe(id)).collect()
    }

    /// How many messages have arrived and not been received.
    pub fn unreceived(&self) -> u64 {
        self.unexpected.len() as u64
    }
}
