//! How a rank that stops polling gets the background thread to wake it when a socket is ready.
//! While the alarm is not set, data wakes no thread.

use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token, Waker};
use nix::sys::epoll::{Epoll, EpollCreateFlags};

/// The background thread's token for an order.
pub const NUDGED: Token = Token(usize::MAX);
/// Its token for a watched socket being ready.
pub const SOCKET_READY: Token = Token(usize::MAX - 1);

/// An epoll descriptor is never writable.
const NEVER: Interest = Interest::WRITABLE;

pub struct Alarm {
    /// The sockets that are watched, level-triggered.
    pub sockets: Epoll,
    registry: Registry,
    waker: Waker,
    watching: AtomicBool,
}

impl Alarm {
    /// An alarm for the thread that waits on `registry`.
    pub fn new(registry: &Registry) -> io::Result<Self> {
        let sockets = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        registry.register(&mut SourceFd(&sockets.0.as_raw_fd()), SOCKET_READY, NEVER)?;
        Ok(Self {
            sockets,
            registry: registry.try_clone()?,
            waker: Waker::new(registry, NUDGED)?,
            watching: AtomicBool::new(false),
        })
    }

    /// Makes the background thread go round its loop.
    pub fn nudge(&self) {
        self.waker.wake().expect("an open eventfd can be written");
    }

    /// If `on`, rings once when a socket is ready, which may be already.
    pub fn set(&self, on: bool) -> io::Result<()> {
        self.watching.store(on, SeqCst);
        let interest = if on { Interest::READABLE } else { NEVER };
        self.registry.reregister(&mut SourceFd(&self.sockets.0.as_raw_fd()), SOCKET_READY, interest)
    }

    /// For the background thread: whether a ready socket rings.
    pub fn rings(&self) -> bool {
        self.watching.swap(false, SeqCst)
    }
}
