//! The socket on which a shard's ranks call it: admits each rank once, turns everyone else away,
//! and passes messages between the ranks and the head.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::time::{Duration, Instant};

use mio::{Interest, Registry, Token};
use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::{Pid, geteuid};
use pcdp_protocol::codec::GREETING;
use pcdp_protocol::{Admission, FromRank, ToRank};
use slab::Slab;

use super::journals::Journals;
use crate::failure::Failure;
use crate::link::{Link, packet_of};
use crate::os;
use crate::polling;
use crate::wire::Event;

/// The tokens from here up are the switchboard's: the listener, and then the callers.
pub const FIRST_TOKEN: usize = 1 << 24;

/// How many callers may stay without joining, beyond one for each rank.
const SPARE_CALLERS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Connected,
    Greeted,
    Joined(usize),
}

struct Caller {
    link: Link,
    pid: Pid,
    stage: Stage,
}

#[derive(Clone, Copy)]
enum Place {
    Vacant,
    /// `caller` is `None` once the process has hung up.
    Taken {
        pid: Pid,
        caller: Option<usize>,
    },
    Ended,
}

pub struct Switchboard<'a> {
    name: String,
    host: &'a str,
    listener: UnixListener,
    memory: &'a File,
    welcome: Vec<u8>,
    places: HashMap<usize, Place>,
    callers: Slab<Caller>,
    /// The callers that have not joined, oldest first.
    strangers: VecDeque<usize>,
    /// Ranks whose welcome waits, because the user has too many descriptors in flight.
    unwelcomed: Vec<usize>,
    pub retry_at: Option<Instant>,
    /// `None` unless the job is recorded.
    pub journals: Option<Journals>,
}

impl<'a> Switchboard<'a> {
    pub fn open(
        host: &'a super::Host,
        ranks: impl Iterator<Item = usize>,
        welcome: &Admission,
        registry: &Registry,
    ) -> io::Result<Self> {
        let name = format!("pcdp-{:032x}", u128::from_le_bytes(os::random()?));
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        polling::watch(registry, &listener, Token(FIRST_TOKEN), Interest::READABLE)?;
        Ok(Self {
            name,
            host: &host.assignment.host,
            listener,
            memory: &host.memory,
            welcome: packet_of(welcome),
            places: ranks.map(|rank| (rank, Place::Vacant)).collect(),
            callers: Slab::new(),
            strangers: VecDeque::new(),
            unwelcomed: Vec::new(),
            retry_at: None,
            journals: None,
        })
    }

    /// The abstract name of the socket.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The process that is this rank and is still connected. Behind a wrapper, it is not the child.
    pub fn process_of(&self, rank: usize) -> Option<Pid> {
        self.caller_of(rank).map(|caller| self.callers[caller].pid)
    }

    pub fn wake(&mut self, token: Token, head: &mut Link, registry: &Registry) -> io::Result<()> {
        match token.0 - FIRST_TOKEN {
            0 => return self.accept(head, registry),
            caller => self.listen_to(caller - 1, head, registry),
        }
        Ok(())
    }

    pub fn tell(&mut self, rank: usize, message: &ToRank, registry: &Registry) {
        if let Some(caller) = self.caller_of(rank) {
            self.callers[caller].link.send(message);
            self.callers[caller].link.flush(registry);
        }
    }

    /// Passes on the last words of a rank whose process has ended, and hangs up.
    pub fn end(&mut self, rank: usize, head: &mut Link, registry: &Registry) {
        if let Some(caller) = self.caller_of(rank) {
            self.listen_to(caller, head, registry);
            self.hang_up(caller);
        }
        self.places.insert(rank, Place::Ended);
        self.journals.iter_mut().for_each(|journals| journals.end(rank));
    }

    /// Sends the welcomes that wait. The head hears of a rank only after its welcome, so that
    /// nothing it says to the rank can come first.
    pub fn welcome(&mut self, head: &mut Link, registry: &Registry) {
        while let Some(&rank) = self.unwelcomed.last() {
            if let Some(caller) = self.caller_of(rank) {
                let link = &mut self.callers[caller].link;
                let journal = self.journals.as_ref().and_then(|journals| journals.of(rank));
                let files: Vec<_> =
                    [self.memory].into_iter().chain(journal).map(File::as_raw_fd).collect();
                if link.send_with(&self.welcome, &files) == Err(Errno::ETOOMANYREFS) {
                    self.retry_at = Some(Instant::now() + Duration::from_millis(1));
                    return;
                }
                link.flush(registry);
                head.send(&Event::Said(rank, Box::new(FromRank::Join(rank))));
            }
            self.unwelcomed.pop();
        }
    }

    fn caller_of(&self, rank: usize) -> Option<usize> {
        match self.places.get(&rank)? {
            Place::Taken { caller, .. } => *caller,
            Place::Vacant | Place::Ended => None,
        }
    }

    fn accept(&mut self, head: &mut Link, registry: &Registry) -> io::Result<()> {
        loop {
            let socket = match self.listener.accept() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                accepted => accepted?.0,
            };
            // An abstract socket has no permissions, so the kernel's word is the only check.
            let peer = getsockopt(&socket, PeerCredentials)?;
            if ![geteuid().as_raw(), 0].contains(&peer.uid()) {
                continue;
            }
            let mut link = Link::new(socket);
            link.register(registry, Token(FIRST_TOKEN + 1 + self.callers.vacant_key()))?;
            link.send_greeting();
            let pid = Pid::from_raw(peer.pid());
            let caller = self.callers.insert(Caller { link, pid, stage: Stage::Connected });
            self.strangers.push_back(caller);
            self.listen_to(caller, head, registry);
            if self.strangers.len() > self.places.len() + SPARE_CALLERS {
                self.hang_up(self.strangers[0]);
            }
        }
    }

    fn listen_to(&mut self, caller: usize, head: &mut Link, registry: &Registry) {
        if self.callers.contains(caller) {
            let result = self.hear(caller, head, registry);
            self.callers[caller].link.flush(registry);
            if result.is_err() {
                self.hang_up(caller);
            }
        }
    }

    /// Handles all that a caller has sent. An error ends the call.
    fn hear(&mut self, index: usize, head: &mut Link, registry: &Registry) -> io::Result<()> {
        let over = || Err(ErrorKind::ConnectionAborted.into());
        loop {
            let caller = &mut self.callers[index];
            if caller.stage == Stage::Connected {
                let Some(greeting) = caller.link.receive_greeting()? else { return Ok(()) };
                if greeting != GREETING {
                    if greeting.starts_with("pcdp ") {
                        head.send(&Event::Failed(other_version(&greeting, self.host)));
                    }
                    return over();
                }
                caller.stage = Stage::Greeted;
            }
            match (caller.stage, caller.link.receive()?) {
                (_, None) => return Ok(()),
                (Stage::Joined(rank), Some(message)) => {
                    head.send(&Event::Said(rank, Box::new(message)))
                }
                (_, Some(FromRank::Join(rank))) => match self.admit(index, rank) {
                    Ok(()) => self.welcome(head, registry),
                    Err(answer) => {
                        self.callers[index].link.send(&answer);
                        return over();
                    }
                },
                _ => return over(),
            }
        }
    }

    fn admit(&mut self, index: usize, rank: usize) -> Result<(), Admission> {
        let refuse = |reason| Err(Admission::Refused(format!("rank {rank} {reason}")));
        let caller = &mut self.callers[index];
        match self.places.get(&rank) {
            None => return refuse("was not started by this launcher"),
            Some(Place::Vacant) => {}
            Some(&Place::Taken { pid, .. }) if pid != caller.pid && kill(pid, None).is_ok() => {
                return Err(Admission::Child);
            }
            Some(Place::Taken { .. }) => {
                return refuse("has run a program already, and can run only one");
            }
            Some(Place::Ended) => return refuse("has exited, and left this process behind"),
        }
        if let Some(Err(error)) = self.journals.as_mut().map(|journals| journals.open(rank)) {
            return Err(Admission::Refused(format!("rank {rank} cannot be recorded: {error}")));
        }
        caller.stage = Stage::Joined(rank);
        self.places.insert(rank, Place::Taken { pid: caller.pid, caller: Some(index) });
        self.strangers.retain(|&stranger| stranger != index);
        self.unwelcomed.push(rank);
        Ok(())
    }

    fn hang_up(&mut self, index: usize) {
        match self.callers.try_remove(index) {
            Some(Caller { stage: Stage::Joined(rank), pid, .. }) => {
                self.places.insert(rank, Place::Taken { pid, caller: None });
            }
            _ => self.strangers.retain(|&stranger| stranger != index),
        }
    }
}

fn other_version(theirs: &str, host: &str) -> Failure {
    Failure::fault(format!(
        "the program on {host} was built with {theirs}, but this launcher is {GREETING}: \
         rebuild the one or install the other"
    ))
}
