//! The links from the head or an agent to those below it: routes orders down by rank, gathers
//! events, and notices a member that has gone or fallen silent.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Read};
use std::time::{Duration, Instant};

use mio::{Registry, Token};

use crate::agent::BANNER;
use crate::link::Link;
use crate::wire::{Event, Order, Seat};

/// How many signs of life are sent within one link time-out.
pub const BEATS_PER_TIMEOUT: u32 = 4;

struct Member {
    host: String,
    /// `None` before an agent has called back, and once the member is lost.
    link: Option<Link>,
    seats: usize,
    /// The seats that owe an [`Event::Idle`].
    busy: usize,
    /// When an agent was last heard. Shards are not timed: their links cannot fall silent.
    heard: Option<Instant>,
    /// How much of an agent's banner has still to come.
    banner_left: usize,
    lost: bool,
}

/// A member that has gone.
pub struct Loss {
    pub member: usize,
    pub host: String,
    /// Whether it was ever in touch.
    pub started: bool,
    /// Whether it fell silent, rather than closing its link.
    pub silent: bool,
    /// The seats that it will never report idle.
    pub busy: usize,
}

/// Member `n` is registered as `Token(n)`.
#[derive(Default)]
pub struct Crew {
    members: Vec<Member>,
    member_of_rank: HashMap<usize, usize>,
    unflushed: Vec<usize>,
    busy: usize,
}

impl Crew {
    pub fn add_shard(&mut self, host: &str, seats: &[Seat]) -> usize {
        let index = self.members.len();
        self.member_of_rank.extend(seats.iter().map(|seat| (seat.rank, index)));
        let (host, seats) = (host.to_owned(), seats.len());
        let member =
            Member { host, link: None, seats, busy: 0, heard: None, banner_left: 0, lost: false };
        self.members.push(member);
        index
    }

    /// Adds an agent, which is busy until it has forked its shards.
    pub fn add_agent(&mut self, host: &str, seats: &[Seat]) -> usize {
        let index = self.add_shard(host, seats);
        let member = &mut self.members[index];
        (member.busy, member.heard) = (seats.len(), Some(Instant::now()));
        member.banner_left = BANNER.len();
        self.busy += seats.len();
        index
    }

    pub fn attach(&mut self, index: usize, mut link: Link, registry: &Registry) -> io::Result<()> {
        link.register(registry, Token(index))?;
        self.members[index].link = Some(link);
        self.unflushed.push(index);
        Ok(())
    }

    pub fn host(&self, index: usize) -> &str {
        &self.members[index].host
    }

    /// Whether any member has yet to report its seats idle.
    pub fn is_busy(&self) -> bool {
        self.busy > 0
    }

    pub fn send(&mut self, order: &Order) {
        let members = match order.rank().map(|rank| self.member_of_rank.get(&rank)) {
            Some(Some(&index)) => index..index + 1,
            Some(None) => return,
            None => 0..self.members.len(),
        };
        for index in members {
            let member = &mut self.members[index];
            let Some(link) = &mut member.link else { continue };
            link.send(order);
            self.unflushed.push(index);
            if matches!(order, Order::Start(_) | Order::Reset | Order::Clock(_)) {
                member.busy += member.seats;
                self.busy += member.seats;
            }
        }
    }

    pub fn flush(&mut self, registry: &Registry) {
        for index in self.unflushed.drain(..) {
            if let Some(link) = &mut self.members[index].link {
                link.flush(registry);
            }
        }
    }

    /// Takes in what a member whose token was woken has sent.
    pub fn receive(&mut self, index: usize, events: &mut VecDeque<Event>) -> Option<Loss> {
        self.unflushed.push(index);
        let member = &mut self.members[index];
        let busy = member.busy;
        let result = member.receive(events);
        self.busy -= busy - member.busy;
        result.is_err().then(|| self.lose(index, false))
    }

    /// Gives up on the agents that have said nothing for `limit`.
    pub fn silent(&mut self, limit: Duration) -> Vec<Loss> {
        let is_silent = |member: &Member| member.heard.is_some_and(|at| at.elapsed() >= limit);
        let indices = (0..self.members.len()).filter(|&index| is_silent(&self.members[index]));
        indices.collect::<Vec<_>>().into_iter().map(|index| self.lose(index, true)).collect()
    }

    /// When [`silent`](Self::silent) could next find one.
    pub fn silent_at(&self, limit: Duration) -> Option<Instant> {
        self.members.iter().filter_map(|member| member.heard).min().map(|at| at + limit)
    }

    /// Forgets the silence so far, after this process was itself stopped.
    pub fn forgive_silence(&mut self) {
        for heard in self.members.iter_mut().filter_map(|member| member.heard.as_mut()) {
            *heard = Instant::now();
        }
    }

    /// Whether a member is in touch, and so will end by itself when its link closes.
    pub fn is_in_touch(&self, index: usize) -> bool {
        !self.members[index].lost && self.members[index].banner_left == 0
    }

    /// Stops waiting for the agents that have not been in touch yet.
    pub fn abandon_absent(&mut self) {
        for index in 0..self.members.len() {
            if self.members[index].banner_left > 0 {
                self.lose(index, true);
            }
        }
    }

    /// Closes every link, at which each member kills what it has started, and exits.
    pub fn dismiss(&mut self) {
        for member in &mut self.members {
            (member.link, member.heard, member.busy) = (None, None, 0);
        }
        self.busy = 0;
    }

    fn lose(&mut self, index: usize, silent: bool) -> Loss {
        let member = &mut self.members[index];
        (member.link, member.heard, member.lost) = (None, None, true);
        let busy = std::mem::take(&mut member.busy);
        self.busy -= busy;
        let (host, started) = (member.host.clone(), member.banner_left == 0);
        Loss { member: index, host, started, silent, busy }
    }
}

impl Member {
    fn receive(&mut self, events: &mut VecDeque<Event>) -> io::Result<()> {
        let Some(link) = &mut self.link else { return Ok(()) };
        // A login script may print before the agent starts.
        while self.banner_left > 0 {
            let mut byte = [0];
            match link.raw().read_exact(&mut byte) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
                result => result?,
            }
            self.banner_left = match byte[0] {
                byte if byte == BANNER[BANNER.len() - self.banner_left] => self.banner_left - 1,
                byte => BANNER.len() - usize::from(byte == BANNER[0]),
            };
        }
        while let Some(event) = link.receive()? {
            self.heard = self.heard.map(|_| Instant::now());
            if let Event::Idle(seats) = event {
                self.busy = self.busy.saturating_sub(seats);
            }
            events.push_back(event);
        }
        Ok(())
    }
}
