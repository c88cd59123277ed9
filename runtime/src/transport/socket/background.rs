//! The thread that answers and makes calls, and rings the alarm. It never touches a frame, and
//! holds no lock when it calls the [`Directory`].

use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, unbounded};
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use pcdp_protocol::{Address, Settings};

use super::Directory;
use super::alarm::{Alarm, NUDGED, SOCKET_READY};
use super::listen::Listener;
use super::switchboard::Switchboard;
use crate::frame::Peer;

/// What the thread is told.
pub enum Order {
    Call(Peer),
    Found(Peer, Address),
    Gone(Peer),
    Ended(Peer),
    Stop,
}

/// What it tells the rank.
pub enum News {
    Connected(Peer, OwnedFd),
    Gone(Peer),
}

/// Takes the answers to [`Directory::look_up`], from any thread.
#[derive(Clone)]
pub struct Contacts {
    orders: Sender<Order>,
    alarm: Arc<Alarm>,
    thread_id: Arc<OnceLock<i32>>,
}

impl Contacts {
    /// `peer` listens at `address`.
    pub fn found(&self, peer: Peer, address: Address) {
        self.order(Order::Found(peer, address));
    }

    /// `peer` takes no more, so output to it is dropped. What it sent is still delivered.
    pub fn gone(&self, peer: Peer) {
        self.order(Order::Gone(peer));
    }

    /// The kernel's id for the background thread.
    pub fn thread_id(&self) -> i32 {
        *self.thread_id.wait()
    }

    pub(super) fn order(&self, order: Order) {
        if self.orders.send(order).is_ok() {
            self.alarm.nudge();
        }
    }
}

struct Background {
    poll: Poll,
    /// A listener's token is its index.
    listeners: Vec<Listener>,
    switchboard: Switchboard,
    orders: Receiver<Order>,
    alarm: Arc<Alarm>,
    directory: Arc<dyn Directory>,
}

/// Starts the thread, which runs until [`Order::Stop`].
pub fn start(
    me: Peer,
    settings: &Settings,
    listeners: Vec<Listener>,
    address: &Address,
    directory: Arc<dyn Directory>,
) -> io::Result<(Contacts, Arc<Alarm>, Receiver<News>)> {
    let poll = Poll::new()?;
    for (index, listener) in listeners.iter().enumerate() {
        let source = &mut SourceFd(&listener.as_raw_fd());
        poll.registry().register(source, Token(index), Interest::READABLE)?;
    }
    let alarm = Arc::new(Alarm::new(poll.registry())?);
    let ((order, orders), (tell, news)) = (unbounded(), unbounded());
    let (registry, first_token) = (poll.registry().try_clone()?, listeners.len());
    let switchboard =
        Switchboard::new(me, settings, address, registry, first_token, directory.clone(), tell);
    let contacts = Contacts { orders: order, alarm: alarm.clone(), thread_id: Arc::default() };
    let thread_id = contacts.thread_id.clone();
    let mut background =
        Background { poll, listeners, switchboard, orders, alarm: alarm.clone(), directory };
    std::thread::Builder::new().name("pcdp-sockets".into()).spawn(move || {
        thread_id.get_or_init(|| nix::unistd::gettid().as_raw());
        if let Err(error) = background.run() {
            background.directory.broken(format!("cannot make more connections: {error}"));
        }
    })?;
    Ok((contacts, alarm, news))
}

impl Background {
    fn run(&mut self) -> io::Result<()> {
        let mut events = Events::with_capacity(64);
        loop {
            let limit = self.switchboard.deadline().map(|at| at.duration_since(Instant::now()));
            match self.poll.poll(&mut events, limit) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                outcome => outcome?,
            }
            let mut rings = false;
            for event in &events {
                match event.token() {
                    NUDGED => {}
                    SOCKET_READY => rings |= self.alarm.rings(),
                    token => match self.listeners.get(token.0) {
                        Some(listener) => self.switchboard.accept(listener, token)?,
                        None => self.switchboard.advance(token),
                    },
                }
            }
            for order in self.orders.try_iter() {
                match order {
                    Order::Call(peer) => self.switchboard.call(peer),
                    Order::Found(peer, address) => self.switchboard.found(peer, address)?,
                    Order::Gone(peer) => self.switchboard.gone(peer),
                    Order::Ended(peer) => self.switchboard.ended(peer),
                    Order::Stop => return Ok(()),
                }
            }
            self.switchboard.retry(Instant::now());
            if std::mem::take(&mut self.switchboard.has_news) || rings {
                self.directory.wake();
            }
        }
    }
}
