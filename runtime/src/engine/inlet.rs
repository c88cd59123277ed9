//! Frames that arrive a part at a time, as from a socket. Each counts as handled only at its end,
//! so that a rank with bytes still on their way is never taken to be stuck.

use super::Engine;
use super::link::Route;
use super::operation::{OpId, Operation, Work};
use super::receive::Landing;
use super::wire::Kind;
use crate::frame::{Header, Inlet, Peer};

impl Engine {
    /// The buffer that a frame of data is for, cut to its message, and how much of it is filled.
    fn filling(&mut self, from: Peer, header: &Header) -> Option<(&mut [u8], &mut usize)> {
        let route = self.links.to(from).routes.get(&header.token);
        let (Some(Kind::Data), Some(&Route::Receive(id))) = (header.kind(), route) else {
            return None;
        };
        let Operation { work: Work::Receive(incoming), envelope, .. } = &mut self.operations[id]
        else {
            return None;
        };
        let (Landing::Buffer(buffer, _) | Landing::Cold(buffer)) = &mut incoming.landing else {
            return None;
        };
        buffer.get().get_mut(..envelope.bytes).zip(incoming.filled.as_mut())
    }
}

impl Inlet for Engine {
    #[inline(always)]
    fn frame(&mut self, from: Peer, header: &Header, payload: &[u8]) {
        self.handle(from, header, payload);
    }

    #[inline(always)]
    fn is_expecting(&self) -> bool {
        !self.posted.is_empty()
    }

    #[inline(always)]
    fn expected(&mut self, from: Peer, header: &Header, payload: &[u8]) -> bool {
        let Some(id) = self.posted.oldest_with(&header.key(from)) else { return false };
        let landed = self.land_plain::<true>(OpId(id), from, header, payload);
        if landed {
            self.posted.remove_oldest();
        }
        landed
    }

    fn part(&mut self, from: Peer, header: &Header, payload: &[u8]) -> Header {
        self.frame(from, header, payload);
        self.links.to(from).frames_handled -= 1;
        if header.is_eager() { Kind::Data.header(header.token, 0) } else { *header }
    }

    fn room(&mut self, from: Peer, header: &Header) -> Option<&mut [u8]> {
        self.filling(from, header).map(|(buffer, filled)| &mut buffer[*filled..])
    }

    fn landed(&mut self, from: Peer, header: &Header, bytes: usize) {
        if let Some((_, filled)) = self.filling(from, header) {
            *filled += bytes;
        }
    }
}
