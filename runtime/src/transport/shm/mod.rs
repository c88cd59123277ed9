//! Frames between the ranks of one host, and from a rank to itself, through shared memory.
//!
//! A ring is touched only once its pair talks, so silent neighbours cost no memory and no polling.

mod bell;
mod board;
mod inlets;
#[cfg(all(test, loom))]
mod models;
mod ring;
mod segment;
mod shuttles;

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

pub use bell::News;
use board::Board;
pub use board::{Attendance, Meeting, POST_BYTES, Seat};
use inlets::{Inlet, Inlets, bit_of};
use ring::Writer;
use segment::Segment;
pub use segment::{Door, Shared};

use crate::frame::{Header, Peer};
use crate::os::fence::Fences;
use crate::os::sync::AtomicU64;

struct Outlet {
    ring: Writer,
    door: Shared<Door>,
    callers: Shared<[AtomicU64]>,
    /// Whether a frame has gone out since one last came in from the same peer.
    spoke_last: bool,
}

/// One rank's ends of its rings.
pub struct Shm {
    segment: Segment,
    /// The ranks that share the memory, ascending, this one included.
    neighbours: Vec<Peer>,
    place: usize,
    door: Shared<Door>,
    fences: Fences,
    /// By rank in the job.
    outlets: Vec<Option<Box<Outlet>>>,
    inlets: Inlets,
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
        Ok(Self {
            door: segment.door(place),

            outlets: Vec::new(),
            inlets: Inlets::new(&segment, place, crowded, fences),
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

    /// Whether frames have gone to `peer` this way.
    #[inline(always)]
    pub fn is_open_to(&self, peer: Peer) -> bool {
        matches!(self.outlets.get(peer.index()), Some(Some(_)))
    }

    /// Opens the ring to `peer`. False if it is no neighbour.
    pub fn open_to(&mut self, peer: Peer) -> bool {
        let Ok(place) = self.neighbours.binary_search(&peer) else { return false };
        let (ring, door) = (self.segment.writer(self.place, place), self.segment.door(place));
        let callers = self.segment.callers(place);
        self.outlets.resize_with(self.outlets.len().max(peer.index() + 1), || None);
        self.outlets[peer.index()] =
            Some(Box::new(Outlet { ring, door, callers, spoke_last: false }));
        true
    }

    /// As [`Sink::put`](crate::frame::Sink::put), to a peer whose ring is open.
    #[inline(always)]
    pub fn put(&mut self, to: Peer, header: &Header, payload: &[u8]) -> Option<usize> {
        let outlet = self.outlets.get_mut(to.index())?.as_mut()?;
        let taken = outlet.ring.put(header, payload)?;
        outlet.spoke_last = true;
        self.fences.light();
        let (word, bit) = bit_of(self.place);
        if outlet.callers[word].load(Relaxed) & bit == 0 {
            outlet.callers[word].fetch_or(bit, SeqCst);
            outlet.door.knocks.fetch_add(1, SeqCst);
            self.fences.light();
        }
        outlet.door.bell.ring(News::Arrival);
        Some(taken)
    }

    /// Delivers at most one frame from each ring, so that a waiter can stop at the one it needs
    /// and leave the next for a receive that is not posted yet. True if there was any.
    #[inline(always)]
    pub fn poll(&mut self, mut deliver: impl FnMut(Peer, &Header, &[u8])) -> bool {
        let mut moved = false;
        for Inlet { ring, peer, door, heard, .. } in
            self.inlets.worth_polling(&self.segment, &self.neighbours)
        {
            if ring.is_ready() {
                // Ranks that take turns will answer. Fetching the lines for that now hides all
                // the work in between, which is a third of a small message's time.
                if let Some(Some(outlet)) = self.outlets.get_mut(peer.index())
                    && std::mem::take(&mut outlet.spoke_last)
                {
                    outlet.ring.expect_to_write();
                }
                if ring.take(|header, payload| deliver(*peer, header, payload)) {
                    self.fences.light();
                    door.bell.ring(News::Room);
                }
                if ring.has_shuttles()
                    && let Some(Some(outlet)) = self.outlets.get_mut(peer.index())
                {
                    outlet.ring.take_shuttles(ring);
                }
                (moved, *heard) = (true, true);
            }
        }
        moved
    }

    /// Whether `peer` shares this memory.
    pub fn is_neighbour(&self, peer: Peer) -> bool {
        self.neighbours.binary_search(&peer).is_ok()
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
    pub fn close(&self) {
        self.door.closed.store(true, Release);
    }

    /// Whether `peer` is a neighbour that will read no more.
    pub fn has_closed(&self, peer: Peer) -> bool {
        let place = self.neighbours.binary_search(&peer);
        place.is_ok_and(|place| self.segment.door(place).closed.load(Acquire))
    }
}
