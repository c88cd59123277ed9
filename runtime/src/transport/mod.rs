//! Carries frames to each peer, by shared memory or by socket. It never looks inside them.

#[cfg(test)]
pub mod collector;
pub mod shm;
pub mod socket;

use shm::Shm;
use socket::Sockets;

use crate::frame::{Header, Inlet, Peer, Sink};

/// All of a rank's ways to its peers.
pub struct Transport {
    /// For neighbours, and for the rank itself.
    pub shm: Shm,
    /// For all others, if there are any.
    pub sockets: Option<Box<Sockets>>,
    /// Whether frames of up to 96 KiB may wait for the next poll, to share one write.
    pub gather: bool,
}

impl Transport {
    /// Delivers some of the frames that have arrived. True if anything moved.
    #[inline(always)]
    pub fn poll(&mut self, inlet: &mut impl Inlet) -> bool {
        let moved = self.shm.poll(inlet);
        match &mut self.sockets {
            None => moved,
            Some(sockets) => sockets.poll(inlet) | moved,
        }
    }

    /// Whether frames that were accepted still need this rank to send them on.
    #[inline(always)]
    pub fn holds_output(&self) -> bool {
        self.sockets.as_ref().is_some_and(|sockets| sockets.holds_output())
    }
}

impl Sink for Transport {
    #[inline(never)]
    fn put(&mut self, to: Peer, header: &Header, payload: &[u8]) -> Option<usize> {
        if self.shm.is_open_to(to) || self.shm.open_to(to) {
            return self.shm.put(to, header, payload);
        }
        self.sockets.as_mut()?.put(to, header, payload, self.gather)
    }

    #[inline(always)]
    fn put_tiny(&mut self, to: Peer, header: &Header, payload: &[u8]) -> bool {
        self.shm.put_tiny(to, header, payload)
    }

    fn is_far(&self, to: Peer) -> bool {
        self.shm.is_slow_to_ask() || self.sockets.is_some() && !self.shm.is_neighbour(to)
    }
}
