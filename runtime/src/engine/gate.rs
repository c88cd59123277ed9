//! Matching in a steered job, where the launcher and not timing picks a wildcard's message.
//!
//! Every message joins the unexpected queue, and the program's receives wait here in the order
//! posted. One may take a message only if no earlier one accepts it, which is MPI's rule.

use pcdp_protocol::{Choice, Pick};
use rustc_hash::FxHashMap;

use super::Engine;
use super::key::Key;
use super::link::LATEST;
use super::operation::{Envelope, OpId, Work};
use super::send::Outgoing;
use super::unexpected::ArrivalId;
use super::wire::{Stamp, is_collective};
use crate::frame::Peer;

/// A receive that has no message yet.
struct Gated {
    id: OpId,
    key: Key,
    /// Its choice, if it takes any source.
    choice: Option<u64>,
}

/// The receives of a steered rank, and what became of its choices.
#[derive(Default)]
pub struct Gate {
    receives: Vec<Gated>,
    choices: u64,
    /// Settled choices that are not outdated yet, by their key and the picks that they offered.
    settled: FxHashMap<(Key, Vec<Pick>), Vec<u64>>,
    /// Choices that have met a pick they did not offer, since the launcher was last told.
    pub outdated: Vec<u64>,
}

impl Gate {
    /// The id of a new choice.
    pub fn new_choice(&mut self) -> u64 {
        self.choices += 1;
        self.choices
    }

    /// Outdates the choices that would have taken `message`, and did not offer its sender.
    fn compare(&mut self, message: &Key) {
        let pick = message.peer().map(|peer| Pick::Source(peer.index()));
        let missed = self.settled.extract_if(|(key, offered), _| {
            key.accepts(message) && pick.is_some_and(|pick| !offered.contains(&pick))
        });
        self.outdated.extend(missed.flat_map(|(_, choices)| choices));
    }
}

/// `key`, for one sender only.
pub fn narrow(key: &Key, source: usize) -> Key {
    Key::new(key.context, Some(Peer(source as u32)), key.tag())
}

impl Engine {
    /// Takes over a new receive. False if it is a collective's, which has no choice to wait for.
    #[cold]
    pub(super) fn gate_receive(&mut self, id: OpId, key: Key) -> bool {
        if is_collective(key.context) {
            return false;
        }
        let choice = key.peer().is_none().then(|| self.gate.new_choice());
        self.gate.receives.push(Gated { id, key, choice });
        self.release(self.gate.receives.len() - 1);
        true
    }

    /// Offers a message that has just joined the unexpected queue.
    #[cold]
    pub(super) fn gate_message(&mut self, message: &Key) {
        self.gate.compare(message);
        if let Some(at) = self.gate.receives.iter().position(|it| it.key.accepts(message)) {
            self.release(at);
        }
    }

    /// Forgets a receive that is being cancelled.
    #[cold]
    pub(super) fn ungate(&mut self, id: OpId) {
        self.gate.receives.retain(|gated| gated.id != id);
        self.release_all();
    }

    /// The message that `key` would take, unless one of the first `earlier` receives accepts it.
    fn available(&mut self, key: &Key, earlier: usize) -> Option<ArrivalId> {
        let arrival = self.unexpected.peek(key)?;
        let message = self.unexpected[arrival].key();
        self.gate.receives[..earlier].iter().all(|it| !it.key.accepts(&message)).then_some(arrival)
    }

    /// Matches the receive at `at` if it has no choice and its message is available.
    fn release(&mut self, at: usize) -> bool {
        let Gated { id, key, choice } = self.gate.receives[at];
        let free = choice.is_none() && self.available(&key, at).is_some();
        let Some(arrival) = free.then(|| self.unexpected.unqueue(&key)).flatten() else {
            return false;
        };
        self.gate.receives.remove(at);
        self.claim(id, arrival);
        true
    }

    fn release_all(&mut self) {
        let mut at = 0;
        while at < self.gate.receives.len() {
            at += usize::from(!self.release(at));
        }
    }

    fn senders(&mut self, key: &Key, earlier: usize) -> Vec<Pick> {
        let peers = self.links.iter().map(|(peer, _)| peer);
        let mut peers: Vec<Peer> = peers.filter(|&it| key.peer().is_none_or(|p| p == it)).collect();
        peers.retain(|peer| self.available(&narrow(key, peer.index()), earlier).is_some());
        peers.into_iter().map(|peer| Pick::Source(peer.index())).collect()
    }

    /// The senders whose messages a probe with this key could see.
    pub fn probe_picks(&mut self, key: &Key) -> Vec<Pick> {
        self.senders(key, self.gate.receives.len())
    }

    /// Notes that a choice among messages is settled, so that a later sender outdates it.
    pub fn watch(&mut self, choice: u64, key: Key, offered: Vec<Pick>) {
        // A message that is here but was not offered is one that an earlier receive accepts.
        let unoffered = self.senders(&key, 0).iter().any(|pick| !offered.contains(pick));
        match unoffered {
            true => self.gate.outdated.push(choice),
            false => self.gate.settled.entry((key, offered)).or_default().push(choice),
        }
    }

    /// The choices of the wildcard receives.
    pub fn receive_choices(&mut self) -> Vec<Choice> {
        let count = self.gate.receives.len();
        let choice = |at: usize| {
            let Gated { id, key, choice } = self.gate.receives[at];
            let (choice, picks) = (choice?, self.senders(&key, at));
            let label = &self.labels[self.operations[id].label].label;
            let (name, place) = (label.name.clone(), label.place.clone());
            Some(Choice { id: choice, name, place, picks, polls: false })
        };
        (0..count).filter_map(choice).collect()
    }

    /// Gives the wildcard receive that has this choice the message from `source`.
    pub fn settle_receive(&mut self, choice: u64, source: usize) {
        let Some(at) = self.gate.receives.iter().position(|it| it.choice == Some(choice)) else {
            return;
        };
        let Gated { id, key, .. } = self.gate.receives[at];
        let offered = self.senders(&key, at);
        self.watch(choice, key, offered);
        self.gate.receives[at] = Gated { id, key: narrow(&key, source), choice: None };
        self.release_all();
    }

    /// An operation for the last send to `to`, which was over as it started. Whether a send is
    /// depends on timing, which must not change the choices that its request takes part in.
    #[cold]
    pub fn record_send(&mut self, to: Peer) -> OpId {
        let link = self.links.to(to);
        let header = link.latest[(link.messages_sent as usize - 1) % LATEST];
        let bytes = header.bytes as usize;
        let outgoing =
            Outgoing { header, loan: None, sent: Some(bytes), awaits: None, queued: false };
        let key = header.key(to);
        let id =
            self.operations.insert(header.label(), key, Stamp::default(), Work::Send(outgoing));
        self.operations[id].envelope = Envelope { peer: to, tag: header.tag, bytes };
        self.operations.retire(id);
        id
    }
}
