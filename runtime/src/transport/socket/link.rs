//! The connection to one peer: its socket once there is one, the output that waits for it, and
//! the frame that is arriving.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::epoll::{Epoll, EpollEvent, EpollFlags};
use nix::sys::socket::{MsgFlags, recv, send, sendmsg};
use nix::sys::uio::readv;

use super::tcp;
use super::wire::{COPIED_BYTES, Inbox, LEAD_BYTES, Prefix};
use crate::frame::{CUT_BYTES, Header, Inlet, Peer};

/// The most that TCP passes down at once, and loopback's segment.
const SEGMENT_BYTES: usize = 65_483;

/// A long payload goes in pieces of this size: with its prefix, four segments. A few bytes more
/// cost a fifth segment (5%).
pub const PIECE_BYTES: usize = (4 * SEGMENT_BYTES - LEAD_BYTES) / CUT_BYTES * CUT_BYTES;

/// The same once the socket has taken as much in whole pieces, and until it next fills. That takes up
/// to a fifth off a megabyte's time.
pub const LONG_PIECE_BYTES: usize = 4 * PIECE_BYTES;

/// Held output is written once it reaches this size, and no more is accepted until it has been.
/// A stream of 12 kB then takes a third less time than with writes of one segment.
pub const BATCH_BYTES: usize = 250_000;

/// Up to this size, copying a payload into a batch costs less than a write of its own.
pub const GATHERED_BYTES: usize = 96 << 10;

/// What an idle link keeps of its output buffer.
const KEPT_BYTES: usize = 8 << 10;

/// What one read brought.
pub enum Received {
    Nothing,
    Bytes,
    End,
}

pub struct Link {
    pub peer: Peer,
    pub in_backlog: bool,
    /// How many polls there had been at the last `put`.
    pub last_put: Option<u64>,
    socket: Option<OwnedFd>,
    /// The events that the socket is watched for.
    watched: EpollFlags,
    inbox: Inbox,
    output: Vec<u8>,
    written: usize,
    /// Whether the socket had no room at the last write.
    full: bool,
    /// The bytes written in place since it last had none.
    unhindered: usize,
    /// Whether the peer takes no more. What it sent may still be on its way.
    deaf: bool,
    /// Why a write failed. The kernel says so only once, so `receive` has to pass it on.
    failure: Option<Errno>,
}

impl Link {
    pub fn new(peer: Peer) -> Self {
        Self {
            peer,
            in_backlog: false,
            last_put: None,
            socket: None,
            watched: EpollFlags::empty(),
            inbox: Inbox::default(),
            output: Vec::new(),
            written: 0,
            full: false,
            unhindered: 0,
            deaf: false,
            failure: None,
        }
    }

    pub fn connect(&mut self, socket: OwnedFd) {
        self.socket = Some(socket);
    }

    pub fn disconnect(&mut self) {
        self.stop_sending();
        self.socket = None;
    }

    /// Has `epoll` report these events, and no others, as `key`.
    pub fn watch(&mut self, epoll: &Epoll, key: usize, events: EpollFlags) -> nix::Result<()> {
        let Some(socket) = &self.socket else { return Ok(()) };
        let mut event = EpollEvent::new(events, key as u64);
        match std::mem::replace(&mut self.watched, events) {
            before if before == events => Ok(()),
            before if before.is_empty() => epoll.add(socket, event),
            _ if events.is_empty() => epoll.delete(socket),
            _ => epoll.modify(socket, &mut event),
        }
    }

    /// Drops held output, and all that is put from now on.
    pub fn stop_sending(&mut self) {
        (self.deaf, self.output, self.written) = (true, Vec::new(), 0);
    }

    pub fn holds_output(&self) -> bool {
        !self.output.is_empty()
    }

    /// Whether the peer's host has yet to confirm something written. A peer that is finishing too
    /// waits for the same, so this also confirms what has arrived.
    pub fn is_unacknowledged(&self) -> bool {
        self.socket.as_ref().is_some_and(|socket| {
            tcp::acknowledge_now(socket) && !self.deaf && tcp::unacknowledged_bytes(socket) > 0
        })
    }

    pub fn put(&mut self, header: &Header, payload: &[u8], may_wait: bool) -> Option<usize> {
        if self.output.len() >= BATCH_BYTES && !self.full {
            self.flush();
        }
        if self.deaf {
            return Some(payload.len());
        }
        if self.output.len() >= BATCH_BYTES {
            return None;
        }
        if payload.len() > if may_wait { GATHERED_BYTES } else { COPIED_BYTES } {
            return self.put_in_place(header, self.next_piece(payload));
        }
        for piece in Prefix::new(header, payload).before(payload) {
            self.output.extend_from_slice(piece);
        }
        if !may_wait && !self.full {
            self.flush();
        }
        Some(payload.len())
    }

    /// How much of a payload to write at once. The last piece may be longer, to save a write.
    fn next_piece<'a>(&self, payload: &'a [u8]) -> &'a [u8] {
        let piece = if self.unhindered < LONG_PIECE_BYTES { PIECE_BYTES } else { LONG_PIECE_BYTES };
        if payload.len() > piece * 3 / 2 { &payload[..piece] } else { payload }
    }

    /// Writes the held output and a frame from the caller's memory, and copies only what the socket
    /// has no room for.
    fn put_in_place(&mut self, header: &Header, payload: &[u8]) -> Option<usize> {
        if self.full && self.holds_output() {
            return None;
        }
        let prefix = Prefix::new(header, payload);
        let pieces @ [start, padding, _] = prefix.before(payload);
        let mut sent = 0;
        if let Some(socket) = &self.socket {
            let held = &self.output[self.written..];
            let slices = [held, start, padding, payload].map(IoSlice::new);
            let outcome = sendmsg::<()>(socket.as_raw_fd(), &slices, &[], SEND_FLAGS, None);
            let (held, all) = (held.len(), slices.iter().map(|slice| slice.len()).sum());
            let written = self.count_written(outcome, all);
            self.drop_written(written.min(held));
            sent = written.saturating_sub(held);
            self.unhindered = if self.full { 0 } else { self.unhindered.saturating_add(written) };
        }
        for piece in pieces.into_iter().filter(|_| !self.deaf) {
            let skipped = sent.min(piece.len());
            self.output.extend_from_slice(&piece[skipped..]);
            sent -= skipped;
        }
        Some(payload.len())
    }

    /// Writes what it can of the held output, and returns whether there is now less.
    pub fn flush(&mut self) -> bool {
        let held = &self.output[self.written..];
        let Some(socket) = self.socket.as_ref().filter(|_| !held.is_empty()) else { return false };
        let sent = self.count_written(send(socket.as_raw_fd(), held, SEND_FLAGS), held.len());
        self.drop_written(sent);
        sent > 0 || self.deaf
    }

    fn drop_written(&mut self, bytes: usize) {
        self.written += bytes;
        if self.written == self.output.len() {
            self.written = 0;
            self.output.clear();
            self.output.shrink_to(KEPT_BYTES);
        }
    }

    fn count_written(&mut self, outcome: nix::Result<usize>, offered: usize) -> usize {
        let sent = outcome.unwrap_or_else(|errno| {
            if !matches!(errno, Errno::EAGAIN | Errno::EINTR) {
                self.stop_sending();
                self.failure =
                    Some(errno).filter(|e| !matches!(e, Errno::EPIPE | Errno::ECONNRESET));
            }
            0
        });
        self.full = sent < offered;
        sent
    }

    /// Reads once, and passes on what came.
    pub fn receive(&mut self, scratch: &mut [u8], inlet: &mut dyn Inlet) -> io::Result<Received> {
        if let Some(errno) = self.failure {
            return Err(errno.into());
        }
        let Some(socket) = &self.socket else { return Ok(Received::Nothing) };
        let read = |room: &mut [u8], beyond: &mut [u8]| {
            // This is how a rank polls, and the plain call is quicker.
            Ok(match beyond.is_empty() {
                true => recv(socket.as_raw_fd(), room, MsgFlags::empty())?,
                false => readv(socket, &mut [room, beyond].map(IoSliceMut::new))?,
            })
        };
        match self.inbox.fill(self.peer, scratch, inlet, read) {
            Ok(0) => Ok(Received::End),
            Ok(_) => Ok(Received::Bytes),
            Err(error) => match error.kind() {
                ErrorKind::WouldBlock | ErrorKind::Interrupted => Ok(Received::Nothing),
                // Linux reports a reset only after all that arrived before it has been read.
                ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => Ok(Received::End),
                _ => Err(error),
            },
        }
    }
}

/// A C program does not ignore `SIGPIPE`.
pub const SEND_FLAGS: MsgFlags = MsgFlags::MSG_NOSIGNAL;
