//! A shard's ends of the ranks' standard streams. Neither direction reads more than it can pass on.

use std::fs::File;
use std::io::{ErrorKind, Write};

use nix::fcntl::{FcntlArg, fcntl};

use crate::link::Link;
use crate::polling::read_with;
use crate::wire::{Event, Stream};

const DEFAULT_PIPE_BYTES: usize = 64 << 10;

/// A rank's standard output or standard error.
pub struct Outlet {
    stream: Stream,
    pipe: Option<File>,
    /// How many more bytes the head has room for.
    credit: usize,
    mid_line: bool,
    /// The size to give the pipe if the rank fills it, so that the two take turns less often.
    grows_to: Option<usize>,
}

impl Outlet {
    pub fn new(stream: Stream, pipe: File, window: usize) -> Self {
        let grows_to = Some(window / 4).filter(|&bytes| bytes > DEFAULT_PIPE_BYTES);
        Self { stream, pipe: Some(pipe), credit: window, mid_line: false, grows_to }
    }

    /// Sends what the rank has written, as far as the credit goes after adding `credit`.
    pub fn pump(&mut self, credit: usize, head: &mut Link) {
        self.credit += credit;
        while let (Some(pipe), 1..) = (&self.pipe, self.credit) {
            match read_with(pipe, self.credit, <[u8]>::to_vec) {
                Ok(None) => return,
                Ok(Some(bytes)) if !bytes.is_empty() => {
                    if let Some(size) = self.grows_to.take_if(|_| bytes.len() >= DEFAULT_PIPE_BYTES)
                    {
                        let _ = fcntl(pipe, FcntlArg::F_SETPIPE_SZ(size as i32));
                    }
                    self.credit -= bytes.len();
                    self.mid_line = !bytes.ends_with(b"\n");
                    head.send(&Event::Output(self.stream, bytes));
                }
                _ => self.close(head),
            }
        }
    }

    /// Sends what is left once the writers are dead, which is no more than a pipe holds.
    pub fn drain(&mut self, head: &mut Link) {
        const LARGEST_PIPE: usize = 1 << 20;
        self.pump(LARGEST_PIPE, head);
        self.close(head);
    }

    fn close(&mut self, head: &mut Link) {
        if self.pipe.take().is_some() && self.mid_line {
            head.send(&Event::Output(self.stream, Vec::new()));
        }
    }
}

/// The standard input of the rank that has one.
#[derive(Default)]
pub struct Inlet {
    pipe: Option<File>,
    bytes: Vec<u8>,
    written: usize,
}

impl Inlet {
    pub fn new(pipe: File, head: &mut Link) -> Self {
        head.send(&Event::InputWanted);
        Self { pipe: Some(pipe), ..Self::default() }
    }

    /// Takes the input that was asked for; none at its end.
    pub fn supply(&mut self, bytes: Vec<u8>, head: &mut Link) {
        self.pipe.take_if(|_| bytes.is_empty());
        (self.bytes, self.written) = (bytes, 0);
        self.pump(head);
    }

    /// Writes what the pipe has room for, and asks for more once all has gone.
    pub fn pump(&mut self, head: &mut Link) {
        while let Some(pipe) = self.pipe.as_mut().filter(|_| self.written < self.bytes.len()) {
            match pipe.write(&self.bytes[self.written..]) {
                Ok(count) => self.written += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(_) => self.pipe = None,
            }
            if self.written == self.bytes.len() {
                head.send(&Event::InputWanted);
            }
        }
    }
}
