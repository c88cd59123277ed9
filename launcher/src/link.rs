//! Packets over a socket or a pair of pipes. Once registered, a link never blocks.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use pcdp_protocol::codec::{self, Packets};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::polling::{self, read_with};

pub struct Link {
    reader: File,
    /// `None` if `reader` goes both ways.
    writer: Option<File>,
    inbox: Packets,
    outbox: VecDeque<Vec<u8>>,
    /// How much of the first packet in `outbox` has gone.
    written: usize,
    token: Token,
    awaits_room: bool,
}

impl Link {
    pub fn new(socket: impl Into<OwnedFd>) -> Self {
        Self {
            reader: socket.into().into(),
            writer: None,
            inbox: Packets::default(),
            outbox: VecDeque::new(),
            written: 0,
            token: Token(0),
            awaits_room: false,
        }
    }

    pub fn over_pipes(reader: OwnedFd, writer: OwnedFd) -> Self {
        Self { writer: Some(writer.into()), ..Self::new(reader) }
    }

    pub fn descriptors(&self) -> Vec<RawFd> {
        [&self.reader].into_iter().chain(&self.writer).map(File::as_raw_fd).collect()
    }

    /// The stream beneath, for what comes before the first packet.
    pub fn raw(&self) -> &File {
        &self.reader
    }

    pub fn register(&mut self, registry: &Registry, token: Token) -> io::Result<()> {
        self.token = token;
        if let Some(writer) = &self.writer {
            polling::watch(registry, writer, token, Interest::WRITABLE)?;
        }
        polling::watch(registry, &self.reader, token, Interest::READABLE)
    }

    /// The next packet as `parse` sees it, if one is here. The end of the stream is an error.
    fn receive_with<T>(&mut self, parse: impl FnOnce(&[u8]) -> T) -> io::Result<Option<T>> {
        loop {
            if let Some(body) = self.inbox.next_body().map_err(io::Error::other)? {
                return Ok(Some(parse(body)));
            }
            let keep = |bytes: &[u8]| {
                self.inbox.extend(bytes);
                bytes.len()
            };
            match read_with(&self.reader, usize::MAX, keep)? {
                None => return Ok(None),
                Some(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Some(_) => {}
            }
        }
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        self.receive_with(codec::decode)?.transpose().map_err(io::Error::other)
    }

    /// The first packet, which is text in every version.
    pub fn receive_greeting(&mut self) -> io::Result<Option<String>> {
        self.receive_with(|body| String::from_utf8_lossy(body).into_owned())
    }

    /// Queues a value for [`flush`](Self::flush).
    pub fn send(&mut self, value: &impl Serialize) {
        self.outbox.push_back(packet_of(value));
    }

    pub fn send_greeting(&mut self) {
        self.outbox.push_back(codec::packet(codec::GREETING.as_bytes()).expect("it is short"));
    }

    /// Sends all that is queued and then `packet`, with descriptors on their first byte.
    pub fn send_with(&mut self, packet: &[u8], descriptors: &[RawFd]) -> nix::Result<()> {
        let bytes: Vec<u8> =
            self.outbox.iter().flatten().skip(self.written).chain(packet).copied().collect();
        let rights = [ControlMessage::ScmRights(descriptors)];
        let socket = self.reader.as_raw_fd();
        let sent =
            sendmsg::<()>(socket, &[IoSlice::new(&bytes)], &rights, MsgFlags::empty(), None)?;
        (self.outbox, self.written) = (VecDeque::from([bytes]), 0);
        self.advance(sent);
        Ok(())
    }

    /// Writes what fits, and has the link's token woken when more will.
    pub fn flush(&mut self, registry: &Registry) {
        // A broken link is noticed by reading, after whatever its other end said last.
        let stuck = self.write_out().is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        if !stuck {
            self.outbox.clear();
            self.written = 0;
        }
        if stuck != self.awaits_room && self.writer.is_none() {
            self.awaits_room = stuck;
            let interest =
                if stuck { Interest::READABLE | Interest::WRITABLE } else { Interest::READABLE };
            let mut source = SourceFd(&self.reader.as_raw_fd());
            registry.reregister(&mut source, self.token, interest).expect("it is registered");
        }
    }

    /// Writes all that is queued, or fails trying.
    pub fn write_out(&mut self) -> io::Result<()> {
        while !self.outbox.is_empty() {
            let mut slices: Vec<IoSlice> =
                self.outbox.iter().take(256).map(|packet| IoSlice::new(packet)).collect();
            slices[0].advance(self.written);
            let count = self.writer.as_ref().unwrap_or(&self.reader).write_vectored(&slices)?;
            self.advance(count);
        }
        Ok(())
    }

    fn advance(&mut self, count: usize) {
        self.written += count;
        while let Some(packet) = self.outbox.pop_front_if(|packet| packet.len() <= self.written) {
            self.written -= packet.len();
        }
    }
}

pub fn packet_of(value: &impl Serialize) -> Vec<u8> {
    let packet = codec::encode(value).and_then(|body| codec::packet(&body));
    packet.expect("the limits on ranks and arguments keep messages within a packet")
}
