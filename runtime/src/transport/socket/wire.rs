//! Frames as a stream of bytes: the payload's length, the header, padding if the payload is large,
//! and the payload. No I/O.
//!
//! A payload is passed on as it comes, so a connection holds less than [`LEAD_BYTES`] of a frame, and no
//! length that a peer states is ever allocated.

use std::io;

use bytemuck::{Pod, Zeroable};

use crate::frame::{CUT_BYTES, Header, Inlet, Peer};

/// The size of the one buffer that a rank reads into, which should stay in cache.
pub const SCRATCH_BYTES: usize = 128 << 10;

/// Up to this much payload, a copy costs less than a read of its own into the receive's buffer.
pub const READ_AHEAD_BYTES: usize = 64 << 10;

const PREFIX_BYTES: usize = size_of::<Prefix>();

/// A payload above this size is padded, and written from where it is unless it is gathered.
pub const COPIED_BYTES: usize = 16 << 10;

/// What comes before a padded payload. The kernel starts a write on a fresh page, and large buffers
/// start 0 or 16 bytes into one. A copy to 1 to 63 bytes further into a page than its source takes
/// up to 1.8 times as long on some processors, which the prefix alone would bring about.
pub const LEAD_BYTES: usize = 128;

fn padding(payload_bytes: usize) -> &'static [u8] {
    if payload_bytes > COPIED_BYTES { &[0; LEAD_BYTES - PREFIX_BYTES] } else { &[] }
}

/// What precedes a payload.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Prefix {
    payload_bytes: u64,
    header: Header,
}

impl Prefix {
    pub fn new(header: &Header, payload: &[u8]) -> Self {
        Self { payload_bytes: payload.len() as u64, header: *header }
    }

    /// The whole frame, in pieces.
    pub fn before<'a>(&'a self, payload: &'a [u8]) -> [&'a [u8]; 3] {
        [bytemuck::bytes_of(self), padding(payload.len()), payload]
    }
}

/// How far one connection's stream has been read.
#[derive(Default)]
pub struct Inbox {
    /// The frame that is arriving, and how much of its payload has yet to be passed on.
    open: Option<(Header, usize)>,
    /// Bytes too few to pass on.
    held: Vec<u8>,
    /// Whether the last frame was worth a read of its own. The next is taken to be like it.
    is_bulky: bool,
}

impl Inbox {
    /// Has `read` fetch some bytes into one place and then another, passes them on, and returns how
    /// many there were.
    pub fn fill(
        &mut self,
        from: Peer,
        scratch: &mut [u8],
        inlet: &mut (impl Inlet + ?Sized),
        read: impl FnOnce(&mut [u8], &mut [u8]) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let mut ahead = LEAD_BYTES + if self.is_bulky { 0 } else { READ_AHEAD_BYTES };
        if let Some((header, left)) = self.open {
            match inlet.room(from, &header).and_then(|room| room.get_mut(..left)) {
                Some(room) => {
                    let (count, total) = self.read_into(room, &mut scratch[..ahead], read)?;
                    let filled = total.min(left);
                    inlet.landed(from, &header, filled);
                    self.open = Some((header, left - filled));
                    self.cut(from, &scratch[..total - filled], inlet);
                    return Ok(count);
                }
                None => ahead = scratch.len().min(left.saturating_add(ahead)),
            }
        }
        let (count, filled) = self.read_into(&mut scratch[..ahead], &mut [], read)?;
        self.cut(from, &scratch[..filled], inlet);
        Ok(count)
    }

    /// Puts the held bytes in `room` and reads more. Returns how many were read, and the total.
    fn read_into(
        &mut self,
        room: &mut [u8],
        beyond: &mut [u8],
        read: impl FnOnce(&mut [u8], &mut [u8]) -> io::Result<usize>,
    ) -> io::Result<(usize, usize)> {
        let (start, rest) = room.split_at_mut(self.held.len());
        let count = read(rest, beyond)?;
        start.copy_from_slice(&self.held);
        self.held.clear();
        Ok((count, start.len() + count))
    }

    fn cut(&mut self, from: Peer, mut bytes: &[u8], inlet: &mut (impl Inlet + ?Sized)) {
        let mut next_frame = |bytes: &mut &[u8]| {
            let prefix: Prefix = bytemuck::pod_read_unaligned(bytes.get(..PREFIX_BYTES)?);
            let length = prefix.payload_bytes as usize;
            bytes.split_off(..PREFIX_BYTES + padding(length).len())?;
            self.is_bulky = length > READ_AHEAD_BYTES;
            Some((prefix.header, length))
        };
        while let Some((header, left)) = self.open.take().or_else(|| next_frame(&mut bytes)) {
            let Some(payload) = bytes.split_off(..left) else {
                let (part, rest) = bytes.split_at(bytes.len() - bytes.len() % CUT_BYTES);
                self.open = Some((inlet.part(from, &header, part), left - part.len()));
                bytes = rest;
                break;
            };
            inlet.frame(from, &header, payload);
        }
        self.held.extend_from_slice(bytes);
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;
    use crate::transport::collector::Collector;

    #[test]
    fn frames_survive_being_split_anywhere() {
        let mut random = fastrand::Rng::with_seed(1);
        let sizes = [
            0,
            1,
            63,
            64,
            65,
            4_097,
            COPIED_BYTES,
            COPIED_BYTES + 1,
            READ_AHEAD_BYTES + 1,
            2 * SCRATCH_BYTES + 1,
            3,
        ];
        let payload =
            |n: usize| (0..sizes[n % sizes.len()]).map(|at| (at % 251 + n) as u8).collect();
        let sent: Vec<_> = (0..72).map(|n| (Peer(1), n as u32, payload(n))).collect();
        let frame = |(_, tag, payload): &(Peer, u32, Vec<u8>)| {
            let header = Header { tag: *tag, bytes: payload.len() as u64, ..Header::default() };
            Prefix::new(&header, payload).before(payload).concat()
        };
        let stream = sent.iter().map(frame).collect::<Vec<_>>().concat();

        let (mut inbox, mut collector) = (Inbox::default(), Collector::default());
        let (mut rest, mut scratch) = (&stream[..], vec![0; SCRATCH_BYTES]);
        while !rest.is_empty() {
            let most = 1 << random.u32(0..18);
            let read = |room: &mut [u8], beyond: &mut [u8]| {
                let mut arrived = (&mut rest).take(random.u64(1..=most));
                Ok(arrived.read(room)? + arrived.read(beyond)?)
            };
            assert!(inbox.fill(Peer(1), &mut scratch, &mut collector, read).unwrap() > 0);
            assert!(inbox.held.len() < LEAD_BYTES);
        }
        assert!(collector.frames == sent);
    }
}
