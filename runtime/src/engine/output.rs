//! Moves queued output into the transport as it finds room.

use super::Engine;
use super::link::Queued;
use super::loan::tail;
use super::operation::{OpId, Work};
use super::wire::Kind;
use crate::frame::{Header, Peer, Sink};

/// Frames to one peer in one flush. Then input gets a turn, or two ranks that exchange large
/// messages would each fill a ring while the other's goes cold.
const BURST: usize = 4;

/// Takes the frames for a peer that will never read them.
struct Nowhere;

impl Sink for Nowhere {
    fn put(&mut self, _: Peer, _: &Header, payload: &[u8]) -> Option<usize> {
        Some(payload.len())
    }
}

impl Engine {
    /// Whether any output waits for room.
    #[inline(always)]
    pub fn has_output(&self) -> bool {
        !self.links.backed_up.is_empty()
    }

    /// The peers that output waits for.
    pub fn backed_up(&self) -> &[Peer] {
        &self.links.backed_up
    }

    /// Drops all output to `peer` from now on.
    pub fn peer_gone(&mut self, peer: Peer) {
        self.links.to(peer).gone = true;
    }

    /// Sends some of what is queued. True if anything went.
    #[inline(never)]
    pub fn flush(&mut self, sink: &mut impl Sink) -> bool {
        let mut moved = false;
        for at in (0..self.links.backed_up.len()).rev() {
            let peer = self.links.backed_up[at];
            let mut payloads = 0;
            while payloads < BURST {
                let sent = match self.links.to(peer).gone {
                    true => self.put_next(&mut Nowhere, peer),
                    false => self.put_next(sink, peer),
                };
                let Some(bytes) = sent else { break };
                self.links.to(peer).frames_sent += 1;
                payloads += usize::from(bytes >= 4096);
                moved = true;
            }
            let link = self.links.to(peer);
            if link.ordered.is_empty() && link.bulk.is_empty() {
                link.listed = false;
                self.links.backed_up.swap_remove(at);
            }
        }
        moved
    }

    /// Sends one frame, and returns the size of its payload.
    fn put_next(&mut self, sink: &mut impl Sink, to: Peer) -> Option<usize> {
        let link = self.links.to(to);
        let (bytes, finished) = match link.ordered.front_mut() {
            Some(Queued::Control(header)) => (sink.put(to, header, &[])?, true),
            Some(Queued::Label(label, sent)) => {
                let text = &self.labels[*label].encoded;
                let bytes = sink.put(to, &Kind::Label.header(0, text.len()), &text[*sent..])?;
                *sent += bytes;
                (bytes, *sent == text.len())
            }
            Some(&mut Queued::Message(id)) => self.put_part(sink, to, id)?,
            None => {
                let id = *link.bulk.front()?;
                let (bytes, finished) = self.put_part(sink, to, id)?;
                if finished {
                    self.links.to(to).bulk.pop_front();
                }
                return Some(bytes);
            }
        };
        if finished {
            self.links.to(to).ordered.pop_front();
        }
        Some(bytes)
    }

    /// Sends the next frame of a message. Also says whether it can leave its queue.
    fn put_part(&mut self, sink: &mut impl Sink, to: Peer, id: OpId) -> Option<(usize, bool)> {
        let operation = &mut self.operations[id];
        let Work::Send(outgoing) = &mut operation.work else { unreachable!("only sends queue") };
        let (header, whole) = (&outgoing.header, operation.envelope.bytes);
        // Even an empty held message has a frame of data, which tells the receiver that it is over.
        let only_announced = !header.is_eager() && outgoing.sent.is_none();
        let (before, storage) = (outgoing.sent.unwrap_or(0), &mut operation.storage);
        let payload = match &mut outgoing.loan {
            _ if only_announced => &[],
            Some(loan) => loan.next(before, storage, || sink.is_far(to)),
            None => tail(storage, whole - before),
        };
        let bytes = match outgoing.sent {
            None => sink.put(to, header, payload)?,
            Some(_) => sink.put(to, &Kind::Data.header(header.token, whole), payload)?,
        };
        let sent = outgoing.sent.insert(before + bytes);
        let finished = if only_announced { outgoing.awaits.is_some() } else { *sent == whole };
        outgoing.queued = !finished;
        if finished && header.is_eager() {
            self.links.budget.room_to_queue += header.cost() as isize;
        }
        if finished && outgoing.awaits.is_none() {
            self.operations.retire(id);
        }
        Some((bytes, finished))
    }
}
