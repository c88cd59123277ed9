//! Messages that are a block of shared memory. Only the block's name travels, as the header's stamp.
#![allow(unsafe_code)]

use std::sync::Arc;

use super::Engine;
use super::operation::{OpId, Work};
use super::plain::Expectation;
use super::receive::{Incoming, Landing};
use super::send::Address;
use super::wire::Kind;
use crate::error::{Error, Fault};
use crate::frame::{Header, Peer, Sink};
use crate::heap::{Block, Heap};
use crate::os::hints::{LINE_BYTES, fetch_to_write};

/// So much of a block is fetched as it arrives, for the program to use. That takes a tenth off a
/// hand-over of this size. Four times as much adds a tenth to larger ones.
const EARLY_BYTES: usize = 4096;

/// The block that a frame names, unless it cannot be mapped.
///
/// # Safety
/// The frame must be a neighbour's that hands a block over, and give only one block.
#[inline(always)]
unsafe fn adopt(heap: &Arc<Heap>, header: &Header) -> Option<Block> {
    // SAFETY: the caller's promise.
    let block = unsafe { heap.adopt(header.stamp) }.ok()?;
    let early = block.bytes().iter().take(EARLY_BYTES.min(header.bytes as usize));
    early.step_by(LINE_BYTES).for_each(|byte| fetch_to_write(byte));
    Some(block)
}

impl Expectation<'_> {
    /// Takes the frame if it hands over a block that the receive matches, of the type expected.
    #[inline(always)]
    pub fn takes_block(&mut self, heap: &Arc<Heap>, header: &Header) -> Option<Block> {
        if header.kind() != Some(Kind::Handed) || !self.matches_whole_items(header) {
            return None;
        }
        // SAFETY: only a neighbour hands a block over, and the frame is taken if this succeeds.
        unsafe { adopt(heap, header) }.inspect(|_| self.link.count_arrival())
    }
}

impl Engine {
    /// Whether a hand-over may return before its receive starts, as it must to cost no copy.
    /// One to a dead rank goes as a send, which fails.
    #[inline]
    pub fn hands_over(&self, to: Peer) -> bool {
        self.buffers && !self.steered && !(self.casualties.any() && self.is_dead(to))
    }

    /// Gives the first `bytes` of a block to a neighbour. The send is over at once.
    #[inline]
    pub fn hand_over(
        &mut self,
        sink: &mut impl Sink,
        address: Address,
        block: Block,
        bytes: usize,
    ) {
        let Address { label, context, to, tag, .. } = address;
        if self.links.to(to).gone {
            return;
        } else if label >= self.links.to(to).announced {
            self.make_way(sink, to, label);
        }
        let (kind_and_label, bytes) = (Kind::Handed.with(label), bytes as u64);
        // Dropping the heap is an atomic operation, which the frame would have to wait for.
        let (name, _heap) = block.give_up();
        let header = Header { kind_and_label, tag, context, bytes, stamp: name, token: 0 };
        let link = self.links.to(to);
        if link.ordered.is_empty()
            && (sink.put_tiny(to, &header, &[]) || sink.put(to, &header, &[]).is_some())
        {
            link.frames_sent += 1;
        } else {
            self.links.queue_control(to, header.copied());
        }
        self.links.to(to).note_message(&header);
    }

    /// Handles a block's arrival. If it cannot be mapped, its receive will fail.
    pub(super) fn handed(&mut self, from: Peer, header: Header) {
        self.links.to(from).messages_arrived += 1;
        // SAFETY: the sender is a neighbour that has given the block up, in this frame alone.
        let block = self.heap.as_ref().and_then(|heap| unsafe { adopt(heap, &header) });
        let header = Header { stamp: 0, ..header };
        match self.posted.find_receive(&header.key(from)) {
            Some(position) => {
                let id = OpId(self.posted.remove(position));
                self.land_block(id, from, &header, block);
            }
            None => {
                let number = self.links.to(from).messages_arrived as u32;
                self.unexpected.keep_block(from, header, number, block);
            }
        }
    }

    /// Gives a receive the block itself if it can take one, and otherwise a copy.
    pub(super) fn land_block(
        &mut self,
        id: OpId,
        from: Peer,
        header: &Header,
        block: Option<Block>,
    ) {
        self.pair(id, from, header, true);
        let operation = &mut self.operations[id];
        let adopts =
            matches!(operation.work, Work::Receive(Incoming { landing: Landing::Adopt(_), .. }));
        match block {
            Some(block) if !adopts => {
                self.fill(id, block.bytes());
                return;
            }
            Some(block) => operation.block = Some(block),
            None => {
                let cause = format_args!("cannot map the shared buffer that rank {} sent", from.0);
                let fault = Fault::new(self.me, &self.labels[operation.label].call, cause);
                operation.failure = Some(Box::new(Error::OutOfMemory(fault)));
            }
        }
        self.operations.retire(id);
    }
}
