//! For the transports' tests: an inlet that puts frames together again, and keeps them.

use rustc_hash::FxHashMap;

use crate::frame::{CUT_BYTES, Header, Inlet, Peer};

/// It offers room for the frames with odd tags.
#[derive(Default)]
pub struct Collector {
    /// The sender, tag and payload of each whole frame.
    pub frames: Vec<(Peer, u32, Vec<u8>)>,
    /// Their headers.
    pub headers: Vec<Header>,
    /// Each peer's unfinished frame, and how much of it is filled.
    open: FxHashMap<Peer, (Vec<u8>, usize)>,
}

impl Collector {
    fn append(&mut self, from: Peer, payload: &[u8]) {
        let (buffer, filled) = self.open.entry(from).or_default();
        buffer.resize(buffer.len().max(*filled + payload.len()), 0);
        buffer[*filled..][..payload.len()].copy_from_slice(payload);
        *filled += payload.len();
    }
}

impl Inlet for Collector {
    fn frame(&mut self, from: Peer, header: &Header, payload: &[u8]) {
        self.append(from, payload);
        let (mut buffer, filled) = self.open.remove(&from).unwrap();
        buffer.truncate(filled);
        self.frames.push((from, header.tag, buffer));
        self.headers.push(*header);
    }

    fn part(&mut self, from: Peer, header: &Header, payload: &[u8]) -> Header {
        assert!(payload.len().is_multiple_of(CUT_BYTES));
        self.append(from, payload);
        *header
    }

    fn room(&mut self, from: Peer, header: &Header) -> Option<&mut [u8]> {
        let (buffer, filled) = self.open.entry(from).or_default();
        buffer.resize(header.bytes as usize, 0);
        Some(&mut buffer[*filled..]).filter(|_| header.tag % 2 == 1)
    }

    fn landed(&mut self, from: Peer, _: &Header, bytes: usize) {
        self.open.entry(from).or_default().1 += bytes;
    }
}
