//! Jobs whose ranks are threads, for plain `cargo test`.

use std::sync::Arc;
use std::time::Duration;

use pcdp_protocol::{FromRank, Settings};

use crate::frame::Peer;
use crate::group::Group;
use crate::os::fence::Fences;
use crate::os::mapping::new_memory;
use crate::progress::{Overseer, Rank, Start};
use crate::{Comm, Result, Threading};

struct Unwatched;

impl Overseer for Unwatched {
    fn tell(&self, _: FromRank) {}

    fn patience(&self) -> Option<Duration> {
        None
    }

    fn is_process(&self) -> bool {
        false
    }
}

/// Runs `program` on `size` ranks, and returns their results by rank.
pub fn run<T: Send>(size: usize, program: impl Fn(Comm) -> Result<T> + Sync) -> Result<Vec<T>> {
    let memory = new_memory()?;
    let run_rank = |me| {
        let rank = Rank::start(Start {
            me: Peer(me as u32),
            settings: Settings::on_one_host(size),
            memory: Some(memory.try_clone()?),
            cores: 0,
            overseer: Arc::new(Unwatched),
            fences: Fences::FULL,
            threading: Threading::Funneled,
        })?;
        let outcome = program(Comm::new(Group::world(rank.clone())));
        rank.finish();
        outcome
    };
    std::thread::scope(|scope| {
        let ranks: Vec<_> = (0..size).map(|me| scope.spawn(move || run_rank(me))).collect();
        let join = |rank: std::thread::ScopedJoinHandle<'_, _>| {
            rank.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        ranks.into_iter().map(join).collect()
    })
}
