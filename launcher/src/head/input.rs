//! Reads the launcher's standard input, a piece each time that rank 0 is ready for one.

use std::collections::VecDeque;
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
    is_reading: bool,
    is_wanted: bool,
    /// The pieces read, and not yet given in this run.
    ahead: VecDeque<Vec<u8>>,
    /// Those given. `None` unless the job may run again.
    given: Option<Vec<Vec<u8>>>,
}

impl Input {
    pub fn new(postbox: Postbox, may_rewind: bool) -> Self {
        Self {
            postbox,
            requests: None,
            is_reading: false,
            is_wanted: false,
            ahead: VecDeque::new(),
            given: may_rewind.then(Vec::new),
        }
    }

    /// Starts again from the first byte, for another run.
    pub fn rewind(&mut self) {
        self.is_wanted = false;
        while let Some(piece) = self.given.as_mut().and_then(Vec::pop) {
            self.ahead.push_front(piece);
        }
    }

    /// Notes that the rank is ready for a piece, and returns it if it is here.
    pub fn want(&mut self) -> Option<Order> {
        self.is_wanted = self.ahead.is_empty();
        if self.is_wanted && !self.is_reading {
            self.is_reading = true;
            let reader = self.requests.get_or_insert_with(|| start_reader(self.postbox.clone()));
            let _ = reader.send(());
        }
        let piece = self.ahead.pop_front()?;
        if let Some(given) = &mut self.given {
            given.push(piece.clone());
        }
        Some(Order::Input(piece))
    }

    /// Takes a piece from the reading thread, and returns it if the rank is ready.
    pub fn arrived(&mut self, piece: Vec<u8>) -> Option<Order> {
        self.is_reading = false;
        self.ahead.push_back(piece);
        if self.is_wanted { self.want() } else { None }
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
            Err(_) if is_in_background(&input) => thread::sleep(FOREGROUND_CHECK),
            // nohup leaves an input that cannot be read.
            Err(error) if error.raw_os_error() == Some(Errno::EBADF as i32) => {
                return Ok(Vec::new());
            }
            Err(error) => return Err(error),
        }
    }
}

fn is_in_background(input: &File) -> bool {
    input.is_terminal() && tcgetpgrp(input).is_ok_and(|group| group != getpgrp())
}
