//! Tells ranks where their peers listen, and which of them have gone.

use std::collections::HashMap;

use pcdp_protocol::{Address, ToRank};

#[derive(Clone, Default)]
enum Listing {
    #[default]
    Absent,
    Joined,
    Listening(Address),
    Gone,
}

/// Each method returns the messages to send, with the ranks to send them to.
pub struct Directory {
    listings: Vec<Listing>,
    /// For a rank with no address yet, the ranks that have asked for it.
    askers: HashMap<usize, Vec<usize>>,
}

impl Directory {
    pub fn new(size: usize) -> Self {
        Self { listings: vec![Listing::Absent; size], askers: HashMap::new() }
    }

    pub fn joined(&mut self, rank: usize) {
        self.listings[rank] = Listing::Joined;
    }

    pub fn listening(&mut self, rank: usize, address: Address) -> Vec<(usize, ToRank)> {
        self.list(rank, Listing::Listening(address))
    }

    pub fn gone(&mut self, rank: usize) -> Vec<(usize, ToRank)> {
        self.list(rank, Listing::Gone)
    }

    pub fn look_up(&mut self, asker: usize, rank: usize) -> Vec<(usize, ToRank)> {
        match self.listings.get(rank) {
            Some(Listing::Listening(address)) => {
                vec![(asker, ToRank::Address(rank, address.clone()))]
            }
            Some(Listing::Gone) | None => vec![(asker, ToRank::Gone(rank))],
            Some(Listing::Absent | Listing::Joined) => {
                self.askers.entry(rank).or_default().push(asker);
                Vec::new()
            }
        }
    }

    /// A rank that has not joined is not told to drain: the sender asks again.
    pub fn deliver(&self, sender: usize, rank: usize) -> Vec<(usize, ToRank)> {
        match self.listings.get(rank) {
            Some(Listing::Gone) | None => vec![(sender, ToRank::Gone(rank))],
            Some(Listing::Joined | Listing::Listening(_)) => vec![(rank, ToRank::Drain)],
            Some(Listing::Absent) => Vec::new(),
        }
    }

    fn list(&mut self, rank: usize, listing: Listing) -> Vec<(usize, ToRank)> {
        self.listings[rank] = listing;
        let askers = self.askers.remove(&rank).unwrap_or_default();
        askers.into_iter().flat_map(|asker| self.look_up(asker, rank)).collect()
    }
}
