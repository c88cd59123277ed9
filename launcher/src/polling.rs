//! Waiting for descriptors and deadlines, and reading what is ready: the steps that every event
//! loop here takes. It knows nothing of what the descriptors carry.

use std::cell::RefCell;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::time::Instant;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Registry, Token};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout};

const READ_BYTES: usize = 256 << 10;

/// Makes a descriptor non-blocking, and registers it.
pub fn watch(registry: &Registry, fd: impl AsFd, token: Token, wish: Interest) -> io::Result<()> {
    fcntl(&fd, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    registry.register(&mut SourceFd(&fd.as_fd().as_raw_fd()), token, wish)
}

pub fn unwatch(registry: &Registry, fd: impl AsFd) -> io::Result<()> {
    registry.deregister(&mut SourceFd(&fd.as_fd().as_raw_fd()))
}

/// Waits for events, a signal, or the earliest of the deadlines.
pub fn wait(
    poll: &mut Poll,
    events: &mut Events,
    deadlines: impl IntoIterator<Item = Option<Instant>>,
) -> io::Result<()> {
    let deadline = deadlines.into_iter().flatten().min();
    match poll.poll(events, deadline.map(|at| at.saturating_duration_since(Instant::now()))) {
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
        result => result,
    }
}

/// Whether a deadline has passed, in which case it is cleared.
pub fn due(deadline: &mut Option<Instant>) -> bool {
    deadline.take_if(|at| *at <= Instant::now()).is_some()
}

/// Waits for one descriptor, outside any loop. The caller finds out by trying whether it is ready.
pub fn wait_for(fd: impl AsFd, wish: PollFlags, deadline: Option<Instant>) {
    let left = deadline.map(|at| at.saturating_duration_since(Instant::now()));
    let timeout = left.and_then(|left| left.try_into().ok()).unwrap_or(PollTimeout::NONE);
    let _ = nix::poll::poll(&mut [PollFd::new(fd.as_fd(), wish)], timeout);
}

/// Hands `take` the bytes of one read of at most `limit`; `None` if the read would block.
pub fn read_with<T>(
    mut source: impl Read,
    limit: usize,
    take: impl FnOnce(&[u8]) -> T,
) -> io::Result<Option<T>> {
    thread_local!(static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; READ_BYTES]));
    SCRATCH.with_borrow_mut(|scratch| match source.read(&mut scratch[..limit.min(READ_BYTES)]) {
        Ok(count) => Ok(Some(take(&scratch[..count]))),
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        Err(error) => Err(error),
    })
}
