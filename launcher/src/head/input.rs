//! Reads the launcher's standard input, a piece each time that rank 0 is ready for one.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal};
use std::os::fd::AsFd;
use std::sync::mpsc::{Sender, channel};
use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::PollFlags;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{getpgrp, tcgetpgrp};

use super::{Note, Postbox};
use crate::polling::{self, read_with};
use crate::wire::Order;

/// The kernel does not tell a job when it is brought to the foreground.
const FOREGROUND_CHECK: Duration = Duration::from_millis(200);

pub struct Input {
    postbox: Postbox,
    /// Asks the reading thread for one piece.
    requests: Option<Sender<()>>,
    reading: bool,
    wanted: bool,
    /// The pieces read so far. They are kept only if the job may run again.
    pieces: Vec<Vec<u8>>,
    given: usize,
    keeps: bool,
}

impl Input {
    pub fn new(postbox: Postbox, keeps: bool) -> Self {
        Self {
            postbox,
            requests: None,
            reading: false,
            wanted: false,
            pieces: Vec::new(),
            given: 0,
            keeps,
        }
    }

    /// Starts again from the first byte, for another run.
    pub fn rewind(&mut self) {
        (self.given, self.wanted) = (0, false);
    }

    /// Notes that the rank is ready for a piece, and returns it if it is here.
    pub fn want(&mut self) -> Option<Order> {
        self.wanted = self.given == self.pieces.len();
        if !self.wanted {
            self.given += usize::from(self.keeps);
            let piece = if self.keeps {
                self.pieces[self.given - 1].clone()
            } else {
                self.pieces.remove(0)
            };
            return Some(Order::Input(piece));
        }
        if !std::mem::replace(&mut self.reading, true) {
            let _ =
                self.requests.get_or_insert_with(|| start_reader(self.postbox.clone())).send(());
        }
        None
    }

    /// Takes a piece from the reading thread, and returns it if the rank is ready.
    pub fn arrived(&mut self, piece: Vec<u8>) -> Option<Order> {
        self.reading = false;
        self.pieces.push(piece);
        if self.wanted { self.want() } else { None }
    }
}

fn start_reader(postbox: Postbox) -> Sender<()> {
    let (sender, requests) = channel();
    thread::spawn(move || {
        // With this blocked, reading the terminal from the background fails instead of stopping us.
        let _ = SigSet::from(Signal::SIGTTIN).thread_block();
        requests.into_iter().for_each(|()| postbox.post(Note::Read(read_piece())));
    });
    sender
}

fn read_piece() -> io::Result<Vec<u8>> {
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    loop {
        match read_with(&input, usize::MAX, <[u8]>::to_vec) {
            Ok(Some(piece)) => return Ok(piece),
            // Another program has left the descriptor non-blocking.
            Ok(None) => polling::wait_for(&input, PollFlags::POLLIN, None),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(_)
                if input.is_terminal()
                    && tcgetpgrp(&input).is_ok_and(|group| group != getpgrp()) =>
            {
                thread::sleep(FOREGROUND_CHECK);
            }
            // nohup leaves an input that cannot be read.
            Err(error) if error.raw_os_error() == Some(Errno::EBADF as i32) => {
                return Ok(Vec::new());
            }
            Err(error) => return Err(error),
        }
    }
}
