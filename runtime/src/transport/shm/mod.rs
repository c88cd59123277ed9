//! Frames between the ranks of one host, and from a rank to itself, through shared memory.
//!
//! A ring is touched only once its pair talks, so silent neighbours cost no memory and no polling.

mod batons;
mod bell;
mod board;
mod callers;
#[cfg(all(test, loom))]
mod models;
mod pair;
mod partner;
mod restraint;
mod ring;
mod segment;
mod shape;
mod shuttles;
mod slot;

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::atomic::Ordering::{Acquire, Release};

pub use bell::News;
use board::Board;
pub use board::{Attendance, Meeting, POST_BYTES, Seat};
use callers::Callers;
pub use pair::Look;
use pair::Way;
use partner::Partner;
pub use restraint::fall_behind;
use restraint::{NEAR_POLLS, Restraint};
use segment::Segment;
pub use segment::{Door, Shared};
use shuttles::Shuttles;

use crate::frame::{Header, Inlet, Peer};
use crate::os::fence::Fences;

/// A rank with a core of its own takes the pages for its first so many partners all at once. Their
/// faults would add 0.1 ms to each pair's first few hundred messages.
const WARM_PAIRS: u32 = 8;

/// The large messages of so many ranks all fit the caches.
pub const FEW_RANKS: usize = 4;

/// One rank's ends of its rings.
pub struct Shm {
    segment: Segment,
    /// The ranks that share the memory, ascending, this one included.
    neighbours: Vec<Peer>,
    place: usize,
    door: Shared<Door>,
    fences: Fences,
    /// By rank in the job.
    partners: Vec<Option<Box<Partner>>>,
    /// The partners that can have sent a frame.
    polled: Vec<Peer>,
    callers: Callers,
    pairs_to_warm: u32,
    shuttles: Shuttles,
    /// Who was passed a baton since the last wait began.
    asked: Option<Peer>,
    /// For the posts of others. A delay that seldom changes keeps ranks in step, and saves a tenth.
    at_boards: Restraint<32>,
}

#[inline(always)]
fn partner(partners: &mut [Option<Box<Partner>>], peer: Peer) -> Option<&mut Partner> {
    partners.get_mut(peer.index())?.as_deref_mut()
}

impl Shm {
    /// Joins `neighbours`, of whom `me` is one, in `memory`.
    pub fn open(
        memory: BorrowedFd<'_>,
        me: Peer,
        neighbours: Vec<Peer>,
        fences: Fences,
        crowded: bool,
    ) -> io::Result<Self> {
        let place = neighbours.binary_search(&me).map_err(|_| io::ErrorKind::InvalidInput)?;
        let segment = Segment::map(memory, neighbours.len())?;
        if fences.are_lopsided() {
            segment.count_registered();
        }
        let mut shuttles = segment.shuttles(place);
        shuttles.is_thronged = crowded && neighbours.len() > FEW_RANKS;
        Ok(Self {
            door: segment.door(place),
            partners: Vec::new(),
            polled: Vec::new(),
            callers: Callers::new(&segment, place, crowded, fences),
            shuttles,
            pairs_to_warm: if crowded { 0 } else { WARM_PAIRS },
            asked: None,
            at_boards: Restraint::default(),
            segment,
            neighbours,
            place,
            fences: if crowded { Fences::FULL } else { fences },
        })
    }

    /// How much of the memory it takes, from the start.
    pub fn bytes(&self) -> usize {
        self.segment.bytes()
    }

    /// This rank's door.
    pub fn door(&self) -> Shared<Door> {
        self.segment.door(self.place)
    }

    /// Whether frames have gone between this rank and `peer` this way.
    #[inline(always)]
    pub fn is_open_to(&self, peer: Peer) -> bool {
        matches!(self.partners.get(peer.index()), Some(Some(_)))
    }

    /// Opens the rings to and from `peer`, unless they are open. False if it is no neighbour.
    pub fn open_to(&mut self, peer: Peer) -> bool {
        let Ok(place) = self.neighbours.binary_search(&peer) else { return false };
        self.partners.resize_with(self.partners.len().max(peer.index() + 1), || None);
        self.partners[peer.index()].get_or_insert_with(|| {
            if let Some(left) = self.pairs_to_warm.checked_sub(1) {
                self.pairs_to_warm = left;
                self.segment.warm(self.place, place);
            }
            Box::new(Partner::new(&self.segment, self.place, place, self.fences))
        });
        true
    }

    /// As [`Sink::put_tiny`](crate::frame::Sink::put_tiny).
    #[inline(always)]
    pub fn put_tiny(&mut self, to: Peer, header: &Header, payload: &[u8]) -> bool {
        let Some(partner) = partner(&mut self.partners, to) else { return false };
        let Some(way) = partner.put_tiny(header, payload) else { return false };
        if way == Way::Baton {
            self.asked = Some(to);
        }
        true
    }

    /// As [`Sink::put`](crate::frame::Sink::put), to a peer whose ring is open.
    #[inline(always)]
    pub fn put(&mut self, to: Peer, header: &Header, payload: &[u8]) -> Option<usize> {
        if payload.len() <= slot::INLINE_BYTES {
            return self.put_tiny(to, header, payload).then_some(payload.len());
        }
        partner(&mut self.partners, to)?.put_large(&mut self.shuttles, header, payload)
    }

    /// Delivers some frames from each neighbour that has sent any. True if there were any.
    #[inline(always)]
    pub fn poll(&mut self, inlet: &mut impl Inlet) -> bool {
        if self.callers.is_time_to_thin(self.polled.len()) {
            self.drop_quiet();
        }
        if self.callers.have_knocked() {
            self.admit();
        }
        let mut moved = false;
        for &peer in &self.polled {
            let Some(partner) = partner(&mut self.partners, peer) else { continue };
            moved |= partner.is_ready() && partner.deliver(&mut self.shuttles, peer, inlet);
        }
        moved
    }

    /// Polls for the next frame from a peer, `spins` times or until it is `called_away`, and shows
    /// it to `takes`, which says whether it does. `None` unless the rings to that peer are open.
    #[inline(always)]
    pub fn await_frame(
        &mut self,
        peer: Peer,
        spins: u32,
        called_away: impl Fn() -> bool,
        mut takes: impl FnMut(&Header, &[u8]) -> bool,
    ) -> Option<Look> {
        let partner = partner(&mut self.partners, peer)?;
        let restrained = self.asked.take().is_some() && spins > 0;
        if restrained {
            partner.restraint.wait();
        }
        let mut vain_polls = 0;
        let look = loop {
            let look = partner.look(
                &mut self.shuttles,
                #[inline(always)]
                |header, payload| takes(header, payload),
            );
            if look != Look::Nothing || vain_polls == spins || called_away() {
                break look;
            }
            vain_polls += 1;
            std::hint::spin_loop();
        };
        if restrained {
            partner.restraint.learn(vain_polls);
        }
        Some(look)
    }

    /// The fence between a post and the look at whether anyone sleeps.
    #[inline(always)]
    pub fn fence_after_post(&self, fences: Fences) {
        self.door.fence_after_news(fences);
    }

    /// Polls for as long as posts take that are on their way. True if all have come.
    #[inline(always)]
    pub fn await_posts(&mut self, meeting: &Meeting<'_>) -> bool {
        self.at_boards.wait();
        let mut vain_polls = 0;
        while vain_polls <= NEAR_POLLS && meeting.first_absent().is_some() {
            vain_polls += 1;
            std::hint::spin_loop();
        }
        self.at_boards.learn(vain_polls);
        vain_polls <= NEAR_POLLS
    }

    #[inline(never)]
    fn admit(&mut self) {
        for place in self.callers.newcomers() {
            let peer = self.neighbours[place];
            self.open_to(peer);
            partner(&mut self.partners, peer).into_iter().for_each(|it| it.heard = true);
            self.polled.push(peer);
        }
    }

    #[inline(never)]
    fn drop_quiet(&mut self) {
        let Self { polled, partners, callers, .. } = self;
        let all = polled.iter().filter_map(|peer| partners[peer.index()].as_deref());
        callers.dismiss(all.filter(|it| !it.heard).map(|it| it.place));
        polled.retain(|&peer| {
            let Some(partner) = partner(partners, peer) else { return false };
            let stays = std::mem::take(&mut partner.heard) || partner.is_ready();
            if !stays {
                callers.forget(partner.place);
            }
            stays
        });
    }

    /// If a baton has just been passed, lets the time go by that an answer takes, and says whose.
    /// A rank that `spins` for no polls may have the core that the answer needs.
    #[inline(always)]
    pub fn await_answer(&mut self, spins: u32) -> Option<Peer> {
        let peer = self.asked.take().filter(|_| spins > 0)?;
        partner(&mut self.partners, peer)?.restraint.wait();
        Some(peer)
    }

    /// Notes how many polls in vain followed [`await_answer`](Self::await_answer).
    #[inline(always)]
    pub fn note_answer(&mut self, asked: Option<Peer>, vain_polls: u32) {
        if let Some(partner) = asked.and_then(|peer| partner(&mut self.partners, peer)) {
            partner.restraint.learn(vain_polls);
        }
    }

    /// Whether a question costs a turn on a core, and the ranks are so few that all their large
    /// messages fit the caches. Then not asking takes a third off; among eight or more it can add half.
    pub fn is_slow_to_ask(&self) -> bool {
        self.callers.crowded && self.neighbours.len() <= FEW_RANKS
    }

    /// Whether `peer` shares this memory.
    #[inline]
    pub fn is_neighbour(&self, peer: Peer) -> bool {
        self.is_open_to(peer) || self.neighbours.binary_search(&peer).is_ok()
    }

    /// Wakes a neighbour, if it sleeps.
    pub fn rouse(&self, peer: Peer) {
        if let Ok(place) = self.neighbours.binary_search(&peer) {
            self.segment.door(place).bell.ring(News::Arrival);
        }
    }

    /// Reserves a board for so many ranks, and gives its number. `None` if all are in use.
    pub fn claim_board(&self, ranks: usize) -> Option<usize> {
        (0..).map_while(|number| self.board(number)).position(|board| board.claim(ranks))
    }

    /// The board with this number, if there is one.
    pub fn board(&self, number: usize) -> Option<Board> {
        self.segment.board(number)
    }

    /// Tells the neighbours that this rank will read no more.
    pub fn close(&mut self) {
        self.shuttles.leave();
        self.door.closed.store(true, Release);
    }

    /// Whether `peer` is a neighbour that will read no more.
    pub fn has_closed(&self, peer: Peer) -> bool {
        let place = self.neighbours.binary_search(&peer);
        place.is_ok_and(|place| self.segment.door(place).closed.load(Acquire))
    }
}
