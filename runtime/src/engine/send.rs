//! Starting a send, and what ends it: room, an answer, or a copy of its payload.

use pcdp_protocol::Unbuffered;

use super::key::Key;
use super::label::LabelId;
use super::link::{LATEST, Queued};
use super::loan::Loan;
use super::operation::{Envelope, OpId, Work};
use super::wire::{Kind, Stamp};
use super::{EAGER_BYTES, Engine, FAR_EAGER_BYTES};
use crate::call::Call;
use crate::frame::{Header, Peer, Sink};
use crate::memory::{Readable, SpreadLoan};

/// When a send is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendMode {
    /// When its receive has taken it.
    Synchronous,
    /// When its buffer is free: at once, unless it is large or buffering is used up or turned off.
    Standard,
    /// At once, at the price of a copy.
    Buffered,
}

/// Where a message goes.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    /// The call that sends it.
    pub label: LabelId,
    /// Its communicator.
    pub context: u64,
    /// Its receiver.
    pub to: Peer,
    /// Its tag.
    pub tag: u32,
    /// Its collective's root and size.
    pub stamp: Stamp,
}

/// A send that did not end in its first frame.
pub struct Outgoing {
    /// Its first frame's header.
    pub(super) header: Header,
    /// `None` once the operation's own storage ends with the rest of the payload.
    pub(super) loan: Option<Loan>,
    /// The bytes of payload that have gone, once the first frame has.
    pub(super) sent: Option<usize>,
    /// Why it waits for an answer, while it does.
    pub(super) awaits: Option<Unbuffered>,
    /// Whether it is in one of its link's queues.
    pub(super) queued: bool,
}

impl Engine {
    /// Starts a send. `None` if it is over already.
    #[inline(always)]
    pub fn send(
        &mut self,
        sink: &mut impl Sink,
        address: Address,
        mode: SendMode,
        payload: Readable,
    ) -> Option<OpId> {
        let Address { label, context, to, tag, stamp } = address;
        let (kind_and_label, bytes) = (Kind::Eager.with(label), payload.get().len() as u64);
        let header = Header { kind_and_label, tag, context, bytes, stamp: stamp.0, token: 0 };
        let link = self.links.to(to);
        let is_free = label < link.announced && !link.listed && header.cost() <= link.credit;
        if mode != SendMode::Synchronous
            && self.buffers
            && is_free
            && sink.put_tiny(to, &header, payload.get())
        {
            link.credit -= header.cost();
            link.frames_sent += 1;
            link.note_message(&header);
            return None;
        }
        self.send_in_steps::<false>(
            sink,
            &Address { label, context, to, tag, stamp },
            mode,
            payload,
        )
    }

    /// Starts a send whose payload stays here until a receive has matched it, whatever its size.
    pub fn send_held(
        &mut self,
        sink: &mut impl Sink,
        address: Address,
        payload: Readable,
    ) -> Option<OpId> {
        self.send_in_steps::<true>(sink, &address, SendMode::Standard, payload)
    }

    /// Starts a send of memory with gaps.
    pub fn send_spread(
        &mut self,
        sink: &mut impl Sink,
        address: Address,
        mode: SendMode,
        memory: SpreadLoan,
    ) -> OpId {
        let id =
            self.send_in_steps::<false>(sink, &address, mode, Loan::Spread { memory, packed: 0 });
        self.flush(sink);
        id.expect("it is packed only once it is queued")
    }

    #[inline(never)]
    fn send_in_steps<const HELD: bool>(
        &mut self,
        sink: &mut impl Sink,
        address: &Address,
        mode: SendMode,
        payload: impl Into<Loan>,
    ) -> Option<OpId> {
        let &Address { label, context, to, tag, stamp } = address;
        let payload = payload.into();
        let bytes = payload.bytes();
        let (most, may_queue) = (self.links.budget.most, self.links.budget.room_to_queue >= 0);
        let mut link = self.links.to(to);
        if label >= link.announced || link.listed {
            if link.dead {
                return Some(self.refuse_send(*address));
            }
            self.make_way(sink, to, label);
            link = self.links.to(to);
        }
        let token = self.operations.next_id().0.into();
        let mut header =
            Header { kind_and_label: 0, tag, context, bytes: bytes as u64, stamp: stamp.0, token };
        let short = !HELD
            && (bytes <= EAGER_BYTES
                || bytes <= FAR_EAGER_BYTES && sink.is_far(to)
                || link.remote && header.cost() <= most);
        let eager = short && header.cost() <= link.credit && may_queue;
        let (kind, awaits) = match mode {
            SendMode::Synchronous => (Kind::Acknowledged, Some(Unbuffered::Synchronous)),
            SendMode::Standard if !self.buffers => (Kind::Acknowledged, Some(Unbuffered::Strict)),
            _ if eager => (Kind::Eager, None),
            _ if !short => (Kind::Held, Some(Unbuffered::Large)),
            _ => (Kind::Bufferable, Some(Unbuffered::BufferFull(self.unexpected.limit))),
        };
        let kind = if kind == Kind::Acknowledged && !eager { Kind::Held } else { kind };
        header.kind_and_label = kind.with(label);

        let sent = match &payload {
            Loan::Whole(whole) if link.ordered.is_empty() => {
                sink.put(to, &header, if eager { whole.get() } else { &[] })
            }
            _ => None,
        };
        link.credit -= if eager { header.cost() } else { 0 };
        link.frames_sent += u64::from(sent.is_some());
        link.note_message(&header);
        let queued = sent != Some(if eager { bytes } else { 0 });
        if !queued && awaits.is_none() {
            return None;
        }
        let outgoing =
            Outgoing { header: header.copied(), loan: Some(payload), sent, awaits, queued };
        Some(self.keep_sending(sink, to, mode, outgoing))
    }

    /// The call, envelope and number of the latest message to `to`.
    #[inline]
    pub fn latest_send(&self, to: Peer) -> Option<(&Call, Envelope, u32)> {
        let link = self.links.get(to).filter(|link| !link.gone && !link.dead)?;
        let header = &link.latest[link.messages_sent.checked_sub(1)? as usize % LATEST];
        let envelope = Envelope { peer: to, tag: header.tag, bytes: header.bytes as usize };
        Some((&self.labels[header.label()].call, envelope, link.messages_sent as u32))
    }

    /// Queues the labels that `to` lacks, and sends what is queued for it.
    #[inline(never)]
    pub(super) fn make_way(&mut self, sink: &mut impl Sink, to: Peer, label: LabelId) {
        let link = self.links.for_output(to);
        while link.announced <= label {
            link.ordered.push_back(Queued::Label(link.announced, 0));
            link.announced.0 += 1;
        }
        self.flush(sink);
    }

    #[inline(never)]
    fn keep_sending(
        &mut self,
        sink: &mut impl Sink,
        to: Peer,
        mode: SendMode,
        outgoing: Outgoing,
    ) -> OpId {
        let (Header { tag, context, bytes, stamp, .. }, label) =
            (outgoing.header, outgoing.header.label());
        let envelope = Envelope { peer: to, tag, bytes: bytes as usize };
        let (queued, started) = (outgoing.queued, outgoing.sent.is_some());
        if queued && outgoing.header.is_eager() {
            self.links.budget.room_to_queue -= outgoing.header.cost() as isize;
        }
        let key = Key::new(context, Some(to), Some(tag));
        let id = self.operations.insert(label, key, Stamp(stamp), Work::Send(outgoing));
        self.operations[id].envelope = envelope;
        if queued {
            self.links.for_output(to).ordered.push_back(Queued::Message(id));
            if started {
                self.flush(sink);
            }
        }
        if mode == SendMode::Buffered {
            self.recall_send(id);
        }
        id
    }

    /// Gives the program its buffer back now. The send goes on.
    pub(super) fn recall_send(&mut self, id: OpId) {
        if self.waits_only_for_room(id) { self.detach_queued() } else { self.detach(id) }
    }

    /// Copies the rest of a send's payload, so that the program can go on without it.
    fn detach(&mut self, id: OpId) {
        let operation = &mut self.operations[id];
        if let (Work::Send(outgoing), false) = (&mut operation.work, operation.done) {
            if let Some(loan) = outgoing.loan.take() {
                operation.storage = loan.rest(outgoing.sent.unwrap_or(0));
            }
            self.operations.complete(id);
        }
    }

    /// Detaches the sends that wait only for room, since their receiver is not reading.
    pub fn detach_queued(&mut self) {
        let mut ids = Vec::new();
        for link in self.links.backed_up.iter().filter_map(|&peer| self.links.get(peer)) {
            let newest_first = link.ordered.iter().rev().filter_map(|queued| match queued {
                Queued::Message(id) if self.waits_only_for_room(*id) => Some(*id),
                _ => None,
            });
            // They are only ever detached all together, so the older ones have been.
            ids.extend(newest_first.take_while(|&id| !self.operations[id].done));
        }
        ids.into_iter().for_each(|id| self.detach(id));
    }

    /// Whether this is an eager send that needs no answer.
    pub fn waits_only_for_room(&self, id: OpId) -> bool {
        let work = &self.operations[id].work;
        matches!(work, Work::Send(outgoing) if outgoing.header.kind() == Some(Kind::Eager))
    }

    /// Handles `Go` or `Matched`.
    pub(super) fn answered(&mut self, from: Peer, token: u64) {
        let Some((id, operation)) = self.operations.by_token(token) else { return };
        let Work::Send(outgoing) = &mut operation.work else { return };
        // A finishing rank sends its payloads unasked, and may be asked afterwards.
        if operation.envelope.peer != from || outgoing.awaits.take().is_none() || outgoing.queued {
            return;
        }
        if outgoing.sent == Some(operation.envelope.bytes) && outgoing.header.is_eager() {
            self.operations.retire(id);
        } else {
            outgoing.queued = true;
            self.links.for_output(from).bulk.push_back(id);
        }
    }

    /// Stops waiting for answers and sends every held payload, because the rank is finishing.
    pub fn push_held(&mut self) {
        let sends = self.operations.iter().filter(|(_, op)| matches!(op.work, Work::Send(_)));
        let sends: Vec<_> = sends.map(|(id, op)| (id, op.envelope.peer)).collect();
        for (id, to) in sends {
            self.answered(to, id.0.into());
        }
    }
}
