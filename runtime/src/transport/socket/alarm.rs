//! How a rank that stops polling gets the background thread to wake it: when a socket is ready,
//! or after a short time. While the alarm is not set, data wakes no thread.

use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token, Waker};
use nix::sys::epoll::{Epoll, EpollCreateFlags};

/// The background thread's token for an order, or for the timer being started.
pub const NUDGED: Token = Token(usize::MAX);
/// Its token for a watched socket being ready.
pub const SOCKET_READY: Token = Token(usize::MAX - 1);

/// The period of the timer, which is the shortest that `epoll_wait` offers.
pub const TICK: Duration = Duration::from_millis(1);

/// The timer counts down from `DUE`, which rings, so that it goes on for a few ticks after its last
/// use: a rank that sets it again and again then never has to wake the thread.
const DUE: u8 = 4;
const STOPPED: u8 = 0;

/// An epoll descriptor is never writable.
const NEVER: Interest = Interest::WRITABLE;

pub struct Alarm {
    /// Every connected socket, level-triggered.
    pub sockets: Epoll,
    registry: Registry,
    waker: Waker,
    watching: AtomicBool,
    timer: AtomicU8,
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
            timer: AtomicU8::new(STOPPED),
        })
    }

    /// Makes the background thread go round its loop.
    pub fn nudge(&self) {
        self.waker.wake().expect("an open eventfd can be written");
    }

    /// Rings once when a socket is ready, which may be already.
    pub fn watch(&self) -> io::Result<()> {
        self.watching.store(true, SeqCst);
        self.wait_for(Interest::READABLE)
    }

    /// Whether `watch` has yet to ring.
    pub fn is_watching(&self) -> bool {
        self.watching.load(SeqCst)
    }

    pub fn stop_watching(&self) -> io::Result<()> {
        self.watching.store(false, SeqCst);
        self.wait_for(NEVER)
    }

    fn wait_for(&self, interest: Interest) -> io::Result<()> {
        self.registry.reregister(&mut SourceFd(&self.sockets.0.as_raw_fd()), SOCKET_READY, interest)
    }

    /// Rings once at the next tick.
    pub fn ring_soon(&self) {
        if self.timer.swap(DUE, SeqCst) == STOPPED {
            self.nudge();
        }
    }

    /// Undoes `ring_soon`.
    pub fn withdraw(&self) {
        _ = self.timer.compare_exchange(DUE, DUE - 1, Relaxed, Relaxed);
    }

    /// For the background thread: whether a ready socket rings.
    pub fn rings_for_socket(&self) -> bool {
        self.watching.swap(false, SeqCst)
    }

    /// For the background thread: whether it should call `rings_for_tick` after a [`TICK`].
    pub fn is_ticking(&self) -> bool {
        self.timer.load(SeqCst) != STOPPED
    }

    /// For the background thread: counts a tick, and returns whether it rings.
    pub fn rings_for_tick(&self) -> bool {
        self.timer.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)) == Ok(DUE)
    }
}
