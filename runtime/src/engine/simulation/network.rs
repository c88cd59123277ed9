//! Does all that a transport may: it refuses frames, cuts them, delays them and delivers them in
//! parts. It keeps only the order within each pair.

use std::collections::VecDeque;

use fastrand::Rng;

use crate::frame::{CUT_BYTES, Header, Inlet, Peer, Sink};

struct Frame {
    header: Header,
    payload: Vec<u8>,
    delivered: usize,
    /// Whether it went by `put_tiny`. Such a frame has no token, so it must arrive in one piece.
    tiny: bool,
}

/// The frames on their way between every pair of ranks.
pub struct Network {
    size: usize,
    random: Rng,
    /// By sender, then by receiver.
    lines: Vec<VecDeque<Frame>>,
    /// The frames that a line holds.
    capacity: usize,
    far: bool,
}

/// One rank's way into a network.
pub struct Outlet<'a>(&'a mut Network, usize);

impl Network {
    pub fn new(size: usize, mut random: Rng) -> Self {
        let lines = (0..size * size).map(|_| VecDeque::new()).collect();
        Self { size, lines, capacity: 1 << random.u32(..8), far: random.bool(), random }
    }

    pub fn outlet(&mut self, from: usize) -> Outlet<'_> {
        Outlet(self, from)
    }

    /// Takes a frame, whether or not there is room.
    pub fn carry(&mut self, from: usize, to: usize, header: &Header, payload: &[u8]) {
        let frame = Frame { header: *header, payload: payload.into(), delivered: 0, tiny: false };
        self.lines[from * self.size + to].push_back(frame);
    }

    /// Shows `takes` the next frame of one pair, if none of it has been delivered. True if it took it.
    pub fn offer(
        &mut self,
        from: usize,
        to: usize,
        takes: impl FnOnce(&Header, &[u8]) -> bool,
    ) -> bool {
        let line = &mut self.lines[from * self.size + to];
        line.pop_front_if(|it| it.delivered == 0 && takes(&it.header, &it.payload)).is_some()
    }

    /// Delivers the next frame of one pair, or a part of it. False if there is none.
    pub fn deliver(&mut self, from: usize, to: usize, inlet: &mut impl Inlet) -> bool {
        let (line, from) = (&mut self.lines[from * self.size + to], Peer(from as u32));
        let Some(Frame { header, payload, delivered, tiny }) = line.front_mut() else {
            return false;
        };
        let rest = &payload[*delivered..];
        if rest.is_empty() || *tiny || self.random.u8(..3) > 0 {
            inlet.frame(from, header, rest);
            line.pop_front();
        } else if let Some(room) = inlet.room(from, header).filter(|_| self.random.bool()) {
            let bytes = self.random.usize(1..=rest.len());
            room[..bytes].copy_from_slice(&rest[..bytes]);
            inlet.landed(from, header, bytes);
            *delivered += bytes;
        } else {
            let bytes = self.random.usize(..rest.len()) / CUT_BYTES * CUT_BYTES;
            *header = inlet.part(from, header, &rest[..bytes]);
            *delivered += bytes;
        }
        true
    }
}

impl Sink for Outlet<'_> {
    fn put(&mut self, to: Peer, header: &Header, payload: &[u8]) -> Option<usize> {
        let Self(network, from) = self;
        // A ring that has just refused one frame may take the next.
        let waiting = network.lines[*from * network.size + to.index()].len();
        if waiting >= network.capacity || waiting > 0 && network.random.u8(..8) == 0 {
            return None;
        }
        let most = match network.random.bool() {
            true => payload.len(),
            false => (network.random.usize(..=payload.len()) + 1).next_multiple_of(CUT_BYTES),
        };
        let payload = &payload[..payload.len().min(most)];
        network.carry(*from, to.index(), header, payload);
        Some(payload.len())
    }

    fn put_tiny(&mut self, to: Peer, header: &Header, payload: &[u8]) -> bool {
        let went = payload.len() <= CUT_BYTES && self.put(to, header, payload).is_some();
        if went {
            let Self(network, from) = self;
            network.lines[*from * network.size + to.index()].back_mut().unwrap().tiny = true;
        }
        went
    }

    fn is_far(&self, _: Peer) -> bool {
        self.0.far
    }
}
