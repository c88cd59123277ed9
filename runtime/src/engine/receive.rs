//! Starting a receive, matching it with a message, and filling its buffer.

use std::alloc::Layout;

use super::Engine;
use super::key::Key;
use super::label::LabelId;
use super::link::Route;
use super::operation::{Envelope, OpId, Work};
use super::queue::Queue;
use super::unexpected::{Arrival, ArrivalId};
use super::wire::{Kind, Stamp};
use crate::frame::{Header, Peer};
use crate::kernel::{Kernel, Operand};
use crate::memory::{self, Readable, SpreadLoan, Storage, Writable};
use crate::os::stream;

/// Only so much of the end of a message can stay in the caches. Writing the rest past them takes up
/// to a tenth off its time.
const WARM_BYTES: usize = 16 << 20;

/// What a receive does with its payload.
#[repr(u8)]
pub enum Landing {
    /// Copies it to the start of a buffer, whose items take this many bytes. With zero it must fill it.
    Buffer(Writable, usize),
    /// Fills a buffer that will have left the caches before it is read.
    Cold(Writable),
    /// Collects it in the operation's storage, as items of this layout.
    Allocate(Layout),
    /// The same, unless it is a block that was handed over, which the operation then keeps.
    Adopt(Layout),
    /// Combines it with other data as it arrives, which saves a pass over memory.
    Fold(Fold),
    /// Unpacks it into the start of memory with gaps.
    Spread(SpreadLoan),
    /// Drops it.
    Discard,
}

/// A reduction step that happens as a message arrives.
pub struct Fold {
    /// Where the result goes.
    pub output: Writable,
    /// This rank's operand; `None` if it is in `output`.
    pub own: Option<Readable>,
    /// Whether the message is the left operand.
    pub from_left: bool,
    /// The operator.
    pub kernel: Kernel,
}

/// A receive.
pub struct Incoming {
    pub(super) landing: Landing,
    /// The bytes of payload that have come, once it has matched.
    pub(super) filled: Option<usize>,
}

impl Fold {
    #[inline(never)]
    fn apply(&mut self, at: usize, payload: &[u8]) {
        let own = self.own.as_ref().map_or(Operand::Output, |own| Operand::Bytes(&own.get()[at..]));
        let output = &mut self.output.get()[at..][..payload.len()];
        self.kernel.fold(output, own, payload, self.from_left);
    }
}

impl Engine {
    /// Starts a receive.
    #[inline(always)]
    pub fn receive(&mut self, label: LabelId, key: Key, stamp: Stamp, landing: Landing) -> OpId {
        let id = self.new_receive(label, key, stamp, landing);
        if self.steered && self.gate_receive(id, key) {
            return id;
        }
        match self.unexpected.unqueue(&key) {
            Some(arrival) => self.claim(id, arrival),
            None => self.posted.push(key, id.0),
        }
        id
    }

    /// Starts the receive of a message that a matched probe set aside.
    pub fn receive_arrival(
        &mut self,
        label: LabelId,
        arrival: ArrivalId,
        landing: Landing,
    ) -> OpId {
        let id = self.new_receive(label, self.unexpected[arrival].key(), Stamp::default(), landing);
        self.claim(id, arrival);
        id
    }

    #[inline(always)]
    fn new_receive(&mut self, label: LabelId, key: Key, stamp: Stamp, landing: Landing) -> OpId {
        let incoming = Incoming { landing, filled: None };
        self.operations.insert(label, key, stamp, Work::Receive(incoming))
    }

    /// Handles the first frame of a message.
    #[inline(always)]
    pub(super) fn arrived(&mut self, from: Peer, header: &Header, payload: &[u8]) {
        let Some(position) = self.posted.find_receive(&header.key(from)) else {
            return self.keep_unexpected(from, &header.copied(), payload);
        };
        let id = OpId(self.posted.remove(position));
        if !self.land_plain::<false>(id, from, header, payload) {
            self.land_in_steps(id, from, &header.copied(), payload);
        }
    }

    #[inline(never)]
    fn land_in_steps(&mut self, id: OpId, from: Peer, header: &Header, payload: &[u8]) {
        self.pair(id, from, header, false);
        if !(header.is_eager() && self.fill(id, payload)) {
            self.route(from, header.token, id);
        }
    }

    /// Gives an unexpected message to a receive.
    #[inline(never)]
    pub(super) fn claim(&mut self, id: OpId, arrival: ArrivalId) {
        let Arrival { from, header, payload, whole, asked, block, number, .. } =
            self.unexpected.remove(arrival);
        if header.kind() == Some(Kind::Handed) {
            self.land_block(id, from, &header, block);
        } else if !(whole && self.land_plain::<false>(id, from, &header, &payload)) {
            self.pair(id, from, &header, asked);
            if !payload.is_empty() || whole {
                self.fill(id, &payload);
            }
            if !whole {
                self.route(from, header.token, id);
            }
        }
        self.operations[id].number = number;
        self.ask_for_bufferable();
    }

    #[inline(never)]
    fn route(&mut self, from: Peer, token: u64, id: OpId) {
        self.links.to(from).routes.insert(token, Route::Receive(id));
    }

    /// Binds a receive to a message, and answers the sender unless it has been `asked` already.
    pub(super) fn pair(&mut self, id: OpId, from: Peer, header: &Header, asked: bool) {
        let operation = &mut self.operations[id];
        let Work::Receive(incoming) = &mut operation.work else { unreachable!("it was posted") };
        operation.envelope = Envelope { peer: from, tag: header.tag, bytes: header.bytes as usize };
        let (link, mut outbox) = self.links.with_outbox(from);
        (operation.number, incoming.filled) = (link.messages_arrived as u32, Some(0));
        link.acknowledge(&mut outbox, header, asked);
        if matches!(header.kind(), Some(Kind::Held | Kind::Bufferable)) {
            self.widen_window(from, header);
        }
        self.check(id, header);
    }

    /// Lands the next part of a receive's payload. True if that was the last.
    pub(super) fn fill(&mut self, id: OpId, payload: &[u8]) -> bool {
        let operation = &mut self.operations[id];
        let Work::Receive(Incoming { landing, filled: Some(filled), .. }) = &mut operation.work
        else {
            unreachable!("it was paired")
        };
        let payload = &payload[..payload.len().min(operation.envelope.bytes - *filled)];
        match landing {
            Landing::Buffer(buffer, _) if operation.envelope.bytes - *filled < WARM_BYTES => {
                memory::copy_in(&mut buffer.get()[*filled..][..payload.len()], payload);
            }
            Landing::Buffer(buffer, _) | Landing::Cold(buffer) => {
                stream::copy(&mut buffer.get()[*filled..][..payload.len()], payload);
            }
            Landing::Allocate(_) | Landing::Adopt(_) => operation.storage.append(payload),
            Landing::Fold(fold) => fold.apply(*filled, payload),
            Landing::Spread(memory) => memory.unpack(*filled, payload),
            Landing::Discard => {}
        }
        *filled += payload.len();
        let whole = *filled == operation.envelope.bytes;
        if whole {
            self.operations.retire(id);
        }
        whole
    }

    /// Ends a receive that has not matched. False if this is anything else.
    pub fn cancel(&mut self, id: OpId) -> bool {
        let operation = &self.operations[id];
        let unmatched = matches!(operation.work, Work::Receive(Incoming { filled: None, .. }));
        if !unmatched || operation.done {
            return false;
        }
        if let Some(position) = self.posted.find_id(&operation.key, id.0) {
            self.posted.remove(position);
        } else if self.steered {
            self.ungate(id);
        }
        self.operations[id].envelope = Envelope::default();
        self.operations.retire(id);
        true
    }

    /// Whether this is a receive that has matched and is not done.
    pub fn is_filling(&self, id: OpId) -> bool {
        self.operations[id].has_message() && !self.operations[id].done
    }

    /// Makes sure that a receive writes no more to the program's memory.
    pub(super) fn recall_receive(&mut self, id: OpId) {
        self.cancel(id);
        if let Work::Receive(incoming) = &mut self.operations[id].work {
            incoming.landing = Landing::Discard;
        }
    }

    /// Keeps every unfinished receive from writing to the program's memory, as the rank finishes.
    /// They stay unfinished, so that a wait for one fails.
    pub fn withdraw_receives(&mut self) {
        self.posted = Queue::default();
        let filling = self.operations.iter().filter(|&(id, _)| self.is_filling(id));
        let senders: Vec<_> = filling.map(|(_, operation)| operation.envelope.peer).collect();
        for sender in senders {
            self.links.to(sender).routes.retain(|_, route| !matches!(route, Route::Receive(_)));
        }
    }

    /// What a receive that is done has collected, or what a task has left.
    #[inline(always)]
    pub fn take_storage(&mut self, id: OpId) -> Option<Storage> {
        let operation = &mut self.operations[id];
        let collects = match &operation.work {
            Work::Receive(incoming) => {
                matches!(incoming.landing, Landing::Allocate(_) | Landing::Adopt(_))
            }
            Work::Task => true,
            Work::Send(_) => false,
        };
        collects.then(|| std::mem::take(&mut operation.storage))
    }
}
