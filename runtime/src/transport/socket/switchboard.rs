//! Makes exactly one connection for each pair of ranks that talk, whichever calls first, and keeps
//! strangers from using up descriptors. No frame is sent before both ends have chosen the socket.

use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::Sender;
use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use nix::libc::{EMFILE, ENFILE, ENOBUFS, ENOMEM};
use pcdp_protocol::{Address, Settings};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Directory;
use super::background::News;
use super::call::{Call, Next};
use super::handshake::{Handshake, Identity, Stage, Step};
use super::listen::{Listener, Route};
use crate::frame::Peer;

/// The most callers kept that have not said who they are, or that claim to be the same rank.
/// The oldest goes first; if it was a real peer, it calls again.
pub const MAX_UNPROVEN: usize = 64;

/// Few enough that a peer's hello is read before those who called after it can push it out.
const CALLERS_PER_TURN: usize = MAX_UNPROVEN / 4;

/// A socket that is not yet a connection, and its route if this end made it.
struct Attempt {
    handshake: Handshake,
    route: Option<Route>,
}

pub struct Switchboard {
    identity: Identity,
    hosts: Vec<u32>,
    address: Address,
    registry: Registry,
    directory: Arc<dyn Directory>,
    news: Sender<News>,
    calls: FxHashMap<Peer, Call>,
    /// The oldest has the lowest token.
    attempts: FxHashMap<Token, Attempt>,
    next_token: usize,
    connected: FxHashSet<Peer>,
    /// Whether news has been sent since the rank was last woken.
    pub has_news: bool,
}

impl Switchboard {
    /// Tokens from `first_token` up are the switchboard's.
    pub fn new(
        me: Peer,
        settings: &Settings,
        address: &Address,
        registry: Registry,
        first_token: usize,
        directory: Arc<dyn Directory>,
        news: Sender<News>,
    ) -> Self {
        Self {
            identity: Identity { me, secret: settings.secret },
            hosts: settings.hosts.clone(),
            address: address.clone(),
            registry,
            directory,
            news,
            calls: FxHashMap::default(),
            attempts: FxHashMap::default(),
            next_token: first_token,
            connected: FxHashSet::default(),
            has_news: false,
        }
    }

    pub fn call(&mut self, peer: Peer) {
        if !self.connected.contains(&peer) {
            self.calls.insert(peer, Call::default());
            self.directory.look_up(peer);
        }
    }

    /// Tries all of the peer's addresses at once. The first to prove itself is used.
    pub fn found(&mut self, peer: Peer, address: Address) -> io::Result<()> {
        let Some(call) = self.calls.get_mut(&peer) else { return Ok(()) };
        call.dial(Instant::now());
        let same_host = self.hosts[peer.index()] == self.hosts[self.identity.me.index()];
        for route in Route::all(address, &self.address, same_host) {
            let tried = self.dialled(peer).any(|(_, other)| other.route.as_ref() == Some(&route));
            if tried || !self.calls.contains_key(&peer) {
                continue;
            }
            match route.dial() {
                Ok(socket) => {
                    self.begin(Handshake::call(socket, self.identity.me, peer), Some(route))?
                }
                Err(error) => self.failed(peer, &route, &error),
            }
        }
        Ok(())
    }

    pub fn gone(&mut self, peer: Peer) {
        self.calls.remove(&peer);
        // The peer may have chosen a socket, and sent on it, just before it went.
        self.hang_up(peer, Stage::Challenge);
        self.tell(News::Gone(peer));
    }

    /// The connection to `peer` has ended. If the peer has finished or died, that is for the
    /// launcher to say. But if it still answers, the network did it, and frames may be lost.
    pub fn ended(&mut self, peer: Peer) {
        self.calls.insert(peer, Call::check(Instant::now()));
    }

    /// Takes some of the callers that wait at `listener`, whose `token` is reported again if there
    /// are more. So a flood of them cannot keep the thread from its other work.
    pub fn accept(&mut self, listener: &Listener, token: Token) -> io::Result<()> {
        for _ in 0..CALLERS_PER_TURN {
            match listener.accept() {
                Ok(Some(socket)) => self.begin(Handshake::answer(socket), None)?,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                Err(error)
                    if matches!(error.raw_os_error(), Some(EMFILE | ENFILE | ENOBUFS | ENOMEM)) =>
                {
                    if !self.evict(None, 0) {
                        return Err(error);
                    }
                }
                // The caller's own trouble, such as having hung up already.
                Ok(None) | Err(_) => {}
            }
        }
        self.registry.reregister(&mut SourceFd(&listener.as_raw_fd()), token, Interest::READABLE)
    }

    /// Goes on with the handshake on a socket that is ready.
    pub fn advance(&mut self, token: Token) {
        let Some(mut attempt) = self.attempts.remove(&token) else { return };
        let step = attempt.handshake.advance(&self.identity);
        let step = step.and_then(|step| self.settle(&mut attempt.handshake, step));
        match (step, attempt.handshake.peer()) {
            (Ok(Step::Chosen), Some(peer)) => {
                self.forget(&attempt);
                self.calls.remove(&peer);
                self.hang_up(peer, Stage::Verdict);
                self.connected.insert(peer);
                self.tell(News::Connected(peer, attempt.handshake.socket));
            }
            (Ok(_), peer) => {
                self.attempts.insert(token, attempt);
                self.evict(peer, MAX_UNPROVEN);
            }
            (Err(error), peer) => {
                self.forget(&attempt);
                if let Some((peer, route)) = peer.zip(attempt.route) {
                    self.failed(peer, &route, &error);
                }
            }
        }
    }

    /// Decides whether a proven socket is to be the pair's connection. A caller chooses one at a
    /// time, and when both ends have chosen their own, the lower rank's stands.
    fn settle(&mut self, handshake: &mut Handshake, step: Step) -> io::Result<Step> {
        let (Step::Proven, Some(peer)) = (&step, handshake.peer()) else { return Ok(step) };
        let answering = handshake.stage == Stage::Proof;
        if !answering && self.calls.get(&peer).is_some_and(|call| call.checks) {
            self.directory.broken(format!("the network has cut the connection to rank {}", peer.0));
        }
        let chose_own = self.dialled(peer).any(|(_, own)| own.handshake.stage == Stage::Verdict);
        let yields = answering && peer < self.identity.me;
        if self.connected.contains(&peer) || chose_own && !yields {
            return Err(io::Error::other("another route was chosen"));
        }
        handshake.choose(&self.identity)?;
        Ok(if answering { Step::Chosen } else { Step::Waiting })
    }

    /// When `retry` next has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        self.calls.values().filter_map(|call| call.next_round).min()
    }

    /// Starts another round of the calls that are due.
    pub fn retry(&mut self, now: Instant) {
        let is_due = |call: &Call| call.next_round.is_some_and(|at| at <= now);
        let due: Vec<Peer> =
            self.calls.keys().copied().filter(|p| is_due(&self.calls[p])).collect();
        for peer in due {
            let picked_up =
                self.dialled(peer).any(|(_, own)| own.handshake.stage > Stage::Connection);
            let Some(call) = self.calls.get_mut(&peer) else { continue };
            match call.end_round(now, picked_up) {
                Next::Wait => {}
                Next::LookUp => self.directory.look_up(peer),
                Next::GiveUp => self.give_up(peer),
            }
        }
    }

    fn give_up(&mut self, peer: Peer) {
        let mut reasons = self.calls.remove(&peer).unwrap_or_default().failures;
        let silent = self.dialled(peer).filter_map(|(_, own)| own.route.as_ref());
        reasons.extend(silent.map(|route| format!("{route}: no answer")));
        self.hang_up(peer, Stage::Verdict);
        self.directory.broken(format!(
            "cannot connect to rank {} ({})",
            peer.0,
            reasons.join("; ")
        ));
    }

    fn begin(&mut self, handshake: Handshake, route: Option<Route>) -> io::Result<()> {
        let token = Token(self.next_token);
        self.next_token += 1;
        let interest = Interest::READABLE | Interest::WRITABLE;
        self.registry.register(&mut SourceFd(&handshake.socket.as_raw_fd()), token, interest)?;
        self.attempts.insert(token, Attempt { handshake, route });
        self.advance(token);
        Ok(())
    }

    fn failed(&mut self, peer: Peer, route: &Route, error: &io::Error) {
        if let Some(call) = self.calls.get_mut(&peer) {
            call.failures.push(format!("{route}: {error}"));
            call.was_busy |= error.kind() == ErrorKind::WouldBlock;
        }
    }

    /// This end's own attempts to reach `peer`.
    fn dialled(&self, peer: Peer) -> impl Iterator<Item = (&Token, &Attempt)> {
        (self.attempts.iter())
            .filter(move |(_, it)| it.route.is_some() && it.handshake.peer() == Some(peer))
    }

    /// Drops those of them that have got no further than `stage`.
    fn hang_up(&mut self, peer: Peer, stage: Stage) {
        let early = self.dialled(peer).filter(|(_, own)| own.handshake.stage <= stage);
        for token in early.map(|(&token, _)| token).collect::<Vec<_>>() {
            self.attempts.remove(&token);
        }
    }

    /// Drops the oldest caller that claims to be `peer`, if there are more than `limit`.
    fn evict(&mut self, peer: Option<Peer>, limit: usize) -> bool {
        let claims = |it: &Attempt| it.route.is_none() && it.handshake.peer() == peer;
        let callers = self.attempts.iter().filter(|(_, it)| claims(it)).map(|(&token, _)| token);
        let oldest = callers.clone().nth(limit).and_then(|_| callers.min());
        oldest.and_then(|token| self.attempts.remove(&token)).is_some()
    }

    fn forget(&self, attempt: &Attempt) {
        // It was registered, so this cannot fail.
        _ = self.registry.deregister(&mut SourceFd(&attempt.handshake.socket.as_raw_fd()));
    }

    fn tell(&mut self, news: News) {
        self.has_news |= self.news.send(news).is_ok();
    }
}
