//! Frames over Unix and TCP sockets. The rank's own thread reads and writes them; a background
//! thread makes the connections and watches them while the rank sleeps or computes.
//! Nothing here knows what a frame means.

mod alarm;
mod background;
mod call;
mod congestion;
mod handshake;
mod link;
mod listen;
mod switchboard;
mod tcp;
#[cfg(test)]
mod tests;
pub(crate) mod wire;

use std::io;
use std::sync::Arc;

use crossbeam_channel::Receiver;
use nix::sys::epoll::{EpollEvent, EpollFlags, EpollTimeout};
use pcdp_protocol::{Address, Settings};
use rustc_hash::FxHashMap;

use self::alarm::Alarm;
pub use self::background::Contacts;
use self::background::{News, Order};
use self::link::{Link, Received};
use self::wire::SCRATCH_BYTES;
use crate::frame::{Header, Inlet, Peer};

/// With up to this many connections, trying each is quicker than asking which is ready.
const DIRECT_CONNECTIONS: usize = 3;

/// What the sockets need from the rest of the rank. No method is called by `put`; all but
/// `broken` are called only by the background thread.
pub trait Directory: Send + Sync {
    /// Asks where `peer` listens. The answer comes later, through [`Contacts`].
    fn look_up(&self, peer: Peer);
    /// The rank cannot go on. May be called from within [`Sockets::poll`] or [`Sockets::arm`].
    fn broken(&self, reason: String);
    /// Something may have changed: call [`Sockets::poll`].
    fn wake(&self);
}

/// One rank's connections to its peers, each made on first use. No method blocks.
pub struct Sockets {
    links: Vec<Link>,
    index_of: FxHashMap<Peer, usize>,
    /// The links that can be read.
    connected: Vec<usize>,
    /// The links that hold output, and some that did at the last `poll`.
    backlog: Vec<usize>,
    scratch: Vec<u8>,
    polls: u64,
    /// Whether the alarm has been set since the last `poll`.
    armed: bool,
    alarm: Arc<Alarm>,
    news: Receiver<News>,
    contacts: Contacts,
    directory: Arc<dyn Directory>,
}

impl Sockets {
    /// Starts listening as rank `me`, and returns the address to give its peers.
    pub fn open(
        me: Peer,
        settings: &Settings,
        directory: Arc<dyn Directory>,
    ) -> io::Result<(Self, Contacts, Address)> {
        if settings.secret == [0; 32] {
            return Err(io::Error::other("the job has no secret to guard its sockets"));
        }
        let (listeners, address) = listen::open(settings)?;
        let (contacts, alarm, news) =
            background::start(me, settings, listeners, &address, directory.clone())?;
        let sockets = Self {
            links: Vec::new(),
            index_of: FxHashMap::default(),
            connected: Vec::new(),
            backlog: Vec::new(),
            scratch: vec![0; SCRATCH_BYTES],
            polls: 0,
            armed: false,
            alarm,
            news,
            contacts: contacts.clone(),
            directory,
        };
        Ok((sockets, contacts, address))
    }

    /// As [`Sink::put`](crate::frame::Sink::put). With `gather`, a frame of up to 96 KiB that
    /// follows another may wait for the next [`poll`](Self::poll), so that many share one write.
    pub fn put(
        &mut self,
        to: Peer,
        header: &Header,
        payload: &[u8],
        gather: bool,
    ) -> Option<usize> {
        let index = self.index_of.get(&to).copied().unwrap_or_else(|| {
            self.contacts.order(Order::Call(to));
            self.link_to(to)
        });
        let link = &mut self.links[index];
        // The first frame never waits: it may be the only one before a long computation.
        let follows_another = link.last_put.replace(self.polls) == Some(self.polls);
        let taken = link.put(header, payload, gather && follows_another);
        if link.holds_output() && !std::mem::replace(&mut link.in_backlog, true) {
            self.backlog.push(index);
        }
        taken
    }

    /// Writes held output, and delivers each peer's frames in order. Returns whether anything
    /// moved. Undoes [`arm`](Self::arm).
    #[inline(never)]
    pub fn poll(&mut self, inlet: &mut dyn Inlet) -> bool {
        self.polls += 1;
        let mut moved = self.take_news();
        if self.armed {
            self.set_alarm(false);
        }
        self.backlog.retain(|&index| {
            let link = &mut self.links[index];
            moved |= link.flush();
            link.in_backlog = link.holds_output();
            link.in_backlog
        });
        if self.connected.len() <= DIRECT_CONNECTIONS {
            // Backwards, because a link that has ended leaves the list.
            for place in (0..self.connected.len()).rev() {
                moved |= self.receive(self.connected[place], inlet);
            }
        } else {
            let mut events = [EpollEvent::empty(); 32];
            let ready = self.alarm.sockets.wait(&mut events, EpollTimeout::ZERO).unwrap_or(0);
            for event in &events[..ready] {
                moved |= self.receive(event.data() as usize, inlet);
            }
        }
        moved
    }

    /// Asks for one [`Directory::wake`] when `poll` has something to do. False if it has now.
    pub fn arm(&mut self) -> bool {
        if !self.news.is_empty() {
            return false;
        }
        self.set_alarm(true);
        true
    }

    /// Whether some output has yet to be written to its socket.
    pub fn holds_output(&self) -> bool {
        self.backlog.iter().any(|&index| self.links[index].holds_output())
    }

    /// The peers whose hosts do not yet have all that was put. Closing before then could lose it:
    /// a closed TCP socket answers anything that arrives with a reset, and stops sending.
    /// No wake comes when a host confirms, so ask again after a time.
    pub fn undelivered(&self) -> Vec<Peer> {
        let waiting = self.links.iter().filter(|it| it.is_unacknowledged() || it.holds_output());
        waiting.map(|link| link.peer).collect()
    }

    fn link_to(&mut self, peer: Peer) -> usize {
        *self.index_of.entry(peer).or_insert_with(|| {
            self.links.push(Link::new(peer));
            self.links.len() - 1
        })
    }

    fn take_news(&mut self) -> bool {
        if self.news.is_empty() {
            return false;
        }
        while let Ok(news) = self.news.try_recv() {
            match news {
                News::Connected(peer, socket) => {
                    let index = self.link_to(peer);
                    self.links[index].connect(socket);
                    self.connected.push(index);
                }
                News::Gone(peer) => {
                    let index = self.link_to(peer);
                    self.links[index].stop_sending();
                }
            }
        }
        self.set_alarm(false);
        true
    }

    fn receive(&mut self, index: usize, inlet: &mut dyn Inlet) -> bool {
        let link = &mut self.links[index];
        match link.receive(&mut self.scratch, inlet) {
            Ok(Received::Nothing) => return false,
            Ok(Received::Bytes) => return true,
            Ok(Received::End) => self.contacts.order(Order::Ended(link.peer)),
            Err(error) => {
                let peer = link.peer.0;
                self.directory.broken(format!("the connection to rank {peer} failed: {error}"));
            }
        }
        // Closing is not enough if a forked child shares the socket.
        let unwatched = link.watch(&self.alarm.sockets, index, EpollFlags::empty());
        link.disconnect();
        self.report(unwatched.map_err(Into::into));
        self.connected.retain(|&other| other != index);
        true
    }

    /// Watches a socket only while that is needed, since it adds 0.2 µs to each arrival.
    fn set_alarm(&mut self, armed: bool) {
        self.armed = armed;
        let many = self.connected.len() > DIRECT_CONNECTIONS;
        let watched = self.connected.iter().try_for_each(|&index| {
            let (link, mut events) = (&mut self.links[index], EpollFlags::empty());
            events.set(EpollFlags::EPOLLIN, armed || many);
            events.set(EpollFlags::EPOLLOUT, armed && link.holds_output());
            link.watch(&self.alarm.sockets, index, events)
        });
        self.report(watched.map_err(Into::into).and_then(|()| self.alarm.set(armed)));
    }

    fn report(&self, outcome: io::Result<()>) {
        if let Err(error) = outcome {
            self.directory.broken(format!("cannot watch its sockets: {error}"));
        }
    }
}

impl Drop for Sockets {
    /// Does not wait for the background thread, which may be waiting for the caller's lock.
    fn drop(&mut self) {
        self.contacts.order(Order::Stop);
    }
}
