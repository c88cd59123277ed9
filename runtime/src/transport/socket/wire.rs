//! Frames as a stream of bytes: the payload's length, the header, the payload, and padding to a
//! multiple of 8. No I/O.

use std::io;

use bytemuck::{Pod, Zeroable};

use crate::frame::{CUT_BYTES, Header};

/// The longest payload of one frame. The receiver copies it once more, so it should stay in cache.
pub const MAX_PAYLOAD_BYTES: usize = 256 << 10;
const _: () = assert!(MAX_PAYLOAD_BYTES.is_multiple_of(CUT_BYTES));

/// The most to read beyond the frame in hand: what is read of the next one has to be moved.
const READ_AHEAD_BYTES: usize = (64 << 10) + PREFIX_BYTES;
const PREFIX_BYTES: usize = size_of::<Prefix>();
const WORD_BYTES: usize = size_of::<u64>();
const BUFFER_BYTES: usize = MAX_PAYLOAD_BYTES + 2 * PREFIX_BYTES;
const SPARE_BUFFERS: usize = 4;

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

    /// The whole frame, in three pieces.
    pub fn around<'a>(&'a self, payload: &'a [u8]) -> [&'a [u8]; 3] {
        let padding = payload.len().next_multiple_of(WORD_BYTES) - payload.len();
        [bytemuck::bytes_of(self), payload, &[0; WORD_BYTES][..padding]]
    }
}

/// Receive buffers that are not in use. A connection keeps one only in the middle of a frame.
#[derive(Default)]
pub struct Spares(Vec<Box<[u64]>>);

/// The bytes received of a frame that is not yet whole.
#[derive(Default)]
pub struct Inbox {
    buffer: Option<Box<[u64]>>,
    filled: usize,
    /// The size of that frame on the wire, or 0 until its prefix is here.
    frame_bytes: usize,
}

impl Inbox {
    /// Has `read` add some bytes, delivers every frame that is then whole, and returns how many
    /// bytes were read.
    pub fn fill(
        &mut self,
        spares: &mut Spares,
        read: impl FnOnce(&mut [u8]) -> io::Result<usize>,
        deliver: impl FnMut(&Header, &[u8]),
    ) -> io::Result<usize> {
        let mut buffer = (self.buffer.take().or_else(|| spares.0.pop()))
            .unwrap_or_else(|| vec![0; BUFFER_BYTES / WORD_BYTES].into());
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut buffer);
        let limit = READ_AHEAD_BYTES.max(self.frame_bytes + PREFIX_BYTES);
        let outcome = read(&mut bytes[self.filled..limit]).and_then(|count| {
            self.filled += count;
            self.cut(bytes, deliver).map(|()| count)
        });
        if self.filled > 0 {
            self.buffer = Some(buffer);
        } else if spares.0.len() < SPARE_BUFFERS {
            spares.0.push(buffer);
        }
        outcome
    }

    fn cut(&mut self, bytes: &mut [u8], mut deliver: impl FnMut(&Header, &[u8])) -> io::Result<()> {
        let mut start = 0;
        self.frame_bytes = 0;
        while let Some((prefix, rest)) = bytes[start..self.filled].split_at_checked(PREFIX_BYTES) {
            let Prefix { payload_bytes, header } = bytemuck::from_bytes(prefix);
            if *payload_bytes > MAX_PAYLOAD_BYTES as u64 {
                let complaint = format!("it sent a frame of {payload_bytes} bytes");
                return Err(io::Error::new(io::ErrorKind::InvalidData, complaint));
            }
            let length = *payload_bytes as usize;
            let padded = length.next_multiple_of(WORD_BYTES);
            if rest.len() < padded {
                self.frame_bytes = PREFIX_BYTES + padded;
                break;
            }
            deliver(header, &rest[..length]);
            start += PREFIX_BYTES + padded;
        }
        if start > 0 {
            bytes.copy_within(start..self.filled, 0);
            self.filled -= start;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn frames_survive_being_split_anywhere() {
        let mut random = fastrand::Rng::with_seed(1);
        let sizes = [0, 1, 7, 8, 9, 65_535, 65_536, 65_537, MAX_PAYLOAD_BYTES, 3];
        let sent: Vec<Vec<u8>> = (0..100).map(|n| vec![n as u8; sizes[n % sizes.len()]]).collect();
        let frame =
            |payload: &Vec<u8>| Prefix::new(&Header::default(), payload).around(payload).concat();
        let stream = sent.iter().map(frame).collect::<Vec<_>>().concat();

        let (mut inbox, mut spares) = (Inbox::default(), Spares::default());
        let (mut rest, mut received) = (&stream[..], Vec::new());
        while !rest.is_empty() {
            let most = 1 << random.u32(0..20);
            let read = |room: &mut [u8]| (&mut rest).take(random.u64(1..=most)).read(room);
            let count = inbox.fill(&mut spares, read, |_, payload| received.push(payload.to_vec()));
            assert!(count.unwrap() > 0);
        }
        assert!(received == sent);
        assert!(inbox.buffer.is_none());
    }

    #[test]
    fn a_length_over_the_limit_is_refused() {
        for payload_bytes in [MAX_PAYLOAD_BYTES as u64 + 1, u64::MAX] {
            let prefix = Prefix { payload_bytes, header: Header::default() };
            let read = |room: &mut [u8]| bytemuck::bytes_of(&prefix).read(room);
            let outcome = Inbox::default().fill(&mut Spares::default(), read, |_, _| panic!());
            assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::InvalidData);
        }
    }
}
