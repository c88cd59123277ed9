//! Ranks with no launcher, for tests that drive them step by step.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

use pcdp_protocol::{FromRank, Settings};

use super::{Overseer, Rank, Start, Threading};
use crate::frame::Peer;
use crate::os::fence::Fences;

struct Nobody;

impl Overseer for Nobody {
    fn tell(&self, _: FromRank) {}

    fn patience(&self) -> Option<Duration> {
        None
    }
}

impl Rank {
    /// Rank `me` of a job on one host that has a core for each.
    pub fn unwatched(me: usize, settings: &Settings, memory: BorrowedFd<'_>) -> Arc<Self> {
        let start = Start {
            me: Peer(me as u32),
            settings: settings.clone(),
            memory: Some(memory.try_clone_to_owned().unwrap()),
            cores: settings.hosts.len(),
            overseer: Arc::new(Nobody),
            fences: Fences::register(),
            threading: Threading::Multiple,
        };
        Self::start(start).unwrap()
    }
}
