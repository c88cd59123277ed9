//! Which algorithm each collective runs, by the number of ranks, the size of the data, and where
//! the ranks are. Every rank must come to the same choice, so nothing else may enter into it.
//!
//! On a crowded host each step of an algorithm costs a turn of the scheduler, and only the total
//! of the copies counts, so flat algorithms win there.
//!
//! Teams that span hosts choose in [`network`].
//!
//! The thresholds for two ranks and for crowded hosts were measured, on two cores. Those for more
//! ranks with a core each come from counting steps and bytes.

mod network;

use pcdp_protocol::Transport;

pub use self::network::WIDE;
use super::{Blocks, Reduce as Operator, Team};
use crate::engine::FAR_EAGER_BYTES;
use crate::transport::shm::{FEW_RANKS, POST_BYTES};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// Blocks of this size are quicker one at a time: by a fifth among 16 ranks, and by half on sockets.
const PACED_BYTES: usize = 64 * KIB;

/// A chain's segment is four frames of a ring, beside which a message's own cost is small.
pub const CHAIN_BYTES: usize = 64 * KIB;

/// The same where each costs system calls: what a socket takes in one write.
const SOCKET_CHAIN_BYTES: usize = 255 * KIB;

/// Declares a collective's algorithms, in the order that `Placement::forced` counts them.
macro_rules! algorithms {
    ($($name:ident { $($algorithm:ident),* })*) => { $(
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($algorithm),* }

        impl $name {
            #[inline(always)]
            fn unless_forced(self, team: &Team<'_>) -> Self {
                const ALL: &[$name] = &[$($name::$algorithm),*];
                match team.placement.forced {
                    Some(index) if cfg!(test) => ALL[index % ALL.len()],
                    _ => self,
                }
            }
        }
    )* };
}

algorithms! {
    Barrier { Dissemination, ByHost, Direct, Wide }
    Bcast { Binomial, Direct, Chain, Wide, ByHost }
    Reduce { Tree, Sliced, Direct, Wide, ByHost }
    Allreduce { Doubling, Halving, Sliced, Tree, ByHost, Wide }
    ReduceScatter { Whole, Sliced }
    Rooted { Direct, Binomial }
    Allgather { Doubling, Direct, Ring, ByHost, ByRoot }
    Alltoall { Pairwise, Direct, Bruck, Paced, ByHost }
}

/// The number of ranks, and whether they are crowded.
#[inline(always)]
fn job(team: &Team<'_>) -> (usize, bool) {
    (team.size, team.placement.crowded)
}

/// Whether one rank had best hear from all. That halves the time of a small reduction on a crowded
/// host with up to 32 ranks, and triples it with 64.
#[inline(always)]
fn is_flat(team: &Team<'_>) -> bool {
    team.placement.crowded && (3..=32).contains(&team.size)
}

/// Whether one host's messages go through the kernel, where one costs what copying 20 KiB does.
#[inline(always)]
fn by_sockets(team: &Team<'_>) -> bool {
    team.rank.settings.transport != Transport::Auto
}

/// Whether the team's call may go to a board.
#[inline(always)]
fn may_meet(team: &Team<'_>) -> bool {
    team.size > 1 && team.task.is_none() && team.placement.forced.is_none()
}

/// Whether to try the board first, where each rank posts so many bytes, and reads so many of each post.
#[inline(always)]
pub fn board(team: &Team<'_>, posted: usize, read: usize) -> bool {
    let (ranks, crowded) = job(team);
    let pays = match crowded {
        true => ranks * read <= 64 * KIB,
        // Past this, reading from all takes longer than log₂ n steps.
        false => ranks * read.max(64) <= 2 * KIB,
    };
    pays && posted <= POST_BYTES && may_meet(team)
}

/// Whether the first rank to combine a board's posts does so for those whose turn on a core comes
/// later. A program's own function may have effects, so each rank calls its own.
#[inline(always)]
pub fn shares_result(team: &Team<'_>, operator: &dyn Operator) -> bool {
    team.placement.crowded && team.size > 4 && operator.kernel().is_some()
}

/// As [`board`], for an allreduce. On a crowded host one meeting takes a half to a third of the time
/// of the two that slices need, until combining everything on every core costs more than it saves.
#[inline(always)]
pub fn board_allreduce(team: &Team<'_>, bytes: usize, operator: &dyn Operator) -> bool {
    let (ranks, crowded) = job(team);
    let pays = || bytes * team.rank.cores <= if ranks < 16 { 64 * KIB } else { 128 * KIB };
    board(team, bytes, bytes)
        || crowded && ranks > 2 && pays() && operator.kernel().is_some() && may_meet(team)
}

/// The value of `Placement::forced` that sends all that can go there through the board.
pub const FORCED_BULK: usize = 6;

/// The size of the segments in which to go through the board, if that `pays` and can be done. Two
/// ranks are as quick or up to twice as quick by messages, which have shuttles.
#[inline(always)]
fn bulk(team: &Team<'_>, pays: bool) -> Option<usize> {
    // A crowded meeting costs each rank a turn. Otherwise it matters more to stay in the cache.
    let wanted = match (team.placement.crowded, team.size) {
        (true, ..=8) => MIB,
        (true, _) => 256 * KIB,
        (false, _) => 128 * KIB,
    };
    bulk_in(team, pays, wanted)
}

/// The same, in segments of the size that is `wanted`.
#[inline(always)]
fn bulk_in(team: &Team<'_>, pays: bool, wanted: usize) -> Option<usize> {
    let ranks = team.size;
    let segment = match team.placement.forced {
        Some(forced) if cfg!(test) => (forced == FORCED_BULK).then_some(8 * ranks + 3),
        _ => (pays && ranks > 2).then_some(wanted),
    };
    segment.filter(|_| ranks > 1 && team.task.is_none())
}

/// With less, the root gains more by not waiting for the others than by writing only once. Three or
/// four crowded ranks are up to a third quicker by messages, until those are no longer eager. Readers
/// wait for the first segment, so it is large only where a meeting takes many turns.
#[inline(always)]
pub fn bulk_bcast(team: &Team<'_>, bytes: usize) -> Option<usize> {
    let least = if team.placement.crowded && team.rank.on_host <= FEW_RANKS {
        FAR_EAGER_BYTES + 1
    } else {
        16 * KIB
    };
    let is_throng = team.placement.crowded && team.size >= 16;
    bulk(team, bytes >= least).map(|it| if is_throng { 2 * it } else { it.min(256 * KIB) })
}

/// Up the tree the data is copied no more often, so slices win only once its depth counts. With
/// four ranks they take a sixth off a megabyte, and nothing off 100 kB.
#[inline(always)]
pub fn bulk_reduce(team: &Team<'_>, bytes: usize) -> Option<usize> {
    bulk(team, team.size > 3 && bytes >= if team.size == 4 { 512 * KIB } else { 32 * KIB })
}

/// It takes two meetings, so less than this goes quicker in one or by messages.
#[inline(always)]
pub fn bulk_allreduce(team: &Team<'_>, bytes: usize) -> Option<usize> {
    bulk(team, bytes >= KIB)
}

/// By messages, blocks of so many `bytes` fill fresh shuttles in turn. Among 8 or 16 crowded ranks the
/// first such call of 1 MiB then takes two to four times as long, and later ones up to twice.
#[inline(always)]
fn would_spread(team: &Team<'_>, bytes: usize) -> bool {
    bytes >= 256 * KIB && team.placement.crowded && team.size > FEW_RANKS
}

/// Every rank takes pages for its posts, so segments are short.
#[inline(always)]
pub fn bulk_gather(team: &Team<'_>, bytes: usize) -> Option<usize> {
    bulk_in(team, would_spread(team, bytes), (bytes / 16).clamp(64 * KIB, 256 * KIB))
}

/// Only the root writes, while the others wait. So messages are as quick once their shuttles stay put.
#[inline(always)]
pub fn bulk_scatter(team: &Team<'_>, bytes: usize) -> Option<usize> {
    bulk_in(team, would_spread(team, bytes) && bytes <= 2 * MIB, team.size * 64 * KIB)
}

/// With 16 ranks it is up to six times quicker there.
#[inline(always)]
pub fn bulk_allgather(team: &Team<'_>) -> Option<usize> {
    bulk(team, true)
}

/// The same for blocks of so many `bytes`, until many ranks cut them into small pieces.
#[inline(always)]
pub fn bulk_alltoall(team: &Team<'_>, bytes: usize) -> Option<usize> {
    bulk(team, team.size <= 4 || bytes < PACED_BYTES.max(MIB / team.size))
}

/// The size of a chain's segments, for so many `bytes` in all.
#[inline(always)]
pub fn chain_segment(team: &Team<'_>, bytes: usize) -> usize {
    match () {
        _ if team.placement.remote => network::chain_segment(team, bytes),
        _ if team.placement.crowded && by_sockets(team) => SOCKET_CHAIN_BYTES,
        _ => CHAIN_BYTES,
    }
}

/// Whether blocks of so many `bytes` from all ranks would flood a root that is late. It would keep
/// them in fresh memory, and 16 ranks would take twice as long or more. Each sender decides alone.
#[inline(always)]
pub fn would_flood(team: &Team<'_>, bytes: usize) -> bool {
    match team.placement.forced {
        Some(forced) if cfg!(test) => forced % 4 == 2,
        _ => bytes >= PACED_BYTES && bytes.saturating_mul(team.size - 1) >= 4 * MIB,
    }
}

/// How many blocks of so many `bytes` a paced alltoall sends before it waits for the first.
pub fn blocks_in_flight(team: &Team<'_>, bytes: usize) -> usize {
    if team.placement.remote { (network::FLIGHT_BYTES / bytes.max(1)).max(2) } else { 1 }
}

/// Whether an output of so many `bytes` will have left the caches before it is read. Writing it past
/// them then takes a sixth to a third off the call. Hosts may differ on this, so it chooses only
/// between algorithms that send the same messages.
#[inline(always)]
pub fn is_cold(team: &Team<'_>, bytes: usize) -> bool {
    match team.placement.forced {
        Some(forced) if cfg!(test) => forced % 2 == 1,
        _ => bytes >= 8 * MIB && bytes.saturating_mul(team.rank.on_host) >= 32 * MIB,
    }
}

#[inline(always)]
pub fn barrier(team: &Team<'_>) -> Barrier {
    match () {
        _ if team.placement.remote => network::barrier(team),
        _ if is_flat(team) => Barrier::Direct,
        _ => Barrier::Dissemination,
    }
    .unless_forced(team)
}

#[inline(always)]
pub fn bcast(team: &Team<'_>, bytes: usize) -> Bcast {
    let (ranks, crowded) = job(team);
    match () {
        _ if ranks <= 2 => Bcast::Binomial,
        _ if team.placement.remote => network::bcast(team, bytes),
        // Segments are passed on while they are in the caches, which takes a third off.
        _ if crowded && ranks > 4 && by_sockets(team) && bytes > MIB => Bcast::Chain,
        // The root's core would make all the copies, while the other waits.
        _ if crowded && bytes >= 32 * KIB && (ranks == 4 || ranks > 4 && by_sockets(team)) => {
            Bcast::Binomial
        }
        // Among 32 ranks the tree takes 40% less time, and needs fewer connections.
        _ if crowded && ranks > 16 && by_sockets(team) => Bcast::Binomial,
        // Among 64 it takes 40% off 900 bytes, since it needs the pages of fewer rings.
        _ if crowded && ranks > 32 && bytes > 64 => Bcast::Binomial,
        _ if crowded => Bcast::Direct,
        // Filling the chain takes a segment's time for each rank.
        _ if bytes >= ranks * CHAIN_BYTES => Bcast::Chain,
        _ => Bcast::Binomial,
    }
    .unless_forced(team)
}

#[inline(always)]
pub fn reduce(team: &Team<'_>, bytes: usize) -> Reduce {
    let (ranks, crowded) = job(team);
    match () {
        _ if team.placement.remote => network::reduce(team, bytes),
        // The tree's root takes in the data log₂ n times, and with slices twice.
        _ if ranks > 4 && !crowded && bytes >= ranks * 16 * KIB => Reduce::Sliced,
        _ if is_flat(team) && bytes <= 16 * KIB => Reduce::Direct,
        _ => Reduce::Tree,
    }
    .unless_forced(team)
}

#[inline(always)]
pub fn allreduce(team: &Team<'_>, bytes: usize) -> Allreduce {
    let (ranks, crowded) = job(team);
    match () {
        _ if team.placement.remote => network::allreduce(team, bytes),
        _ if bytes <= 16 * KIB && crowded && ranks > 2 => Allreduce::Tree,
        // Halving takes twice the steps, each a system call and a turn.
        _ if crowded
            && ranks > 2
            && by_sockets(team)
            && (bytes <= ranks.min(16) * 16 * KIB || ranks == 3) =>
        {
            Allreduce::Tree
        }
        _ if bytes <= 16 * KIB => Allreduce::Doubling,
        // One step takes 40% off 30 kB, and nothing off 600 kB.
        _ if ranks == 2 && by_sockets(team) && bytes < 512 * KIB => Allreduce::Doubling,
        _ if ranks.is_power_of_two() || crowded => Allreduce::Halving,
        _ if bytes >= ranks * 8 * KIB => Allreduce::Sliced,
        _ => Allreduce::Halving,
    }
    .unless_forced(team)
}

/// `bytes` is the size of the whole input.
#[inline(always)]
pub fn reduce_scatter(team: &Team<'_>, bytes: usize) -> ReduceScatter {
    let ranks = team.size;
    let has_board = may_meet(team) && !by_sockets(team) && !team.rank.settings.keep_going;
    match () {
        _ if team.placement.remote => network::reduce_scatter(team, bytes),
        // Through the board, 8 or 16 ranks take a half to a quarter of the time of slices by message.
        _ if ranks > 4 && team.placement.crowded && has_board => ReduceScatter::Whole,
        _ if ranks > 4 && bytes <= ranks * KIB => ReduceScatter::Whole,
        _ => ReduceScatter::Sliced,
    }
    .unless_forced(team)
}

/// For gather and scatter. Blocks that vary are known only to the root, so they go directly.
#[inline(always)]
pub fn rooted(team: &Team<'_>, blocks: Blocks<'_>) -> Rooted {
    let (ranks, crowded) = job(team);
    match blocks {
        _ if team.placement.remote => network::rooted(team, blocks),
        Blocks::Equal(bytes) if ranks > 8 && !crowded && bytes <= KIB => Rooted::Binomial,
        _ => Rooted::Direct,
    }
    .unless_forced(team)
}

#[inline(always)]
pub fn allgather(team: &Team<'_>, blocks: Blocks<'_>) -> Allgather {
    let ((ranks, crowded), bytes) = (job(team), blocks.total(team.size));
    match () {
        _ if team.placement.remote => network::allgather(team, blocks),
        _ if ranks <= 2 && is_cold(team, bytes) => Allgather::Direct,
        _ if ranks <= 2 => Allgather::Ring,
        _ if crowded && !by_sockets(team) => Allgather::Direct,
        // The fewest messages take up to a third less time, and then the fewest steps.
        _ if crowded && bytes <= ranks * 16 * KIB => Allgather::ByRoot,
        // Three ranks save a step, and a twentieth.
        _ if crowded && ranks == 3 && bytes <= ranks * 256 * KIB => Allgather::Direct,
        _ if crowded && bytes <= ranks * 256 * KIB => Allgather::Doubling,
        _ if bytes > ranks * 16 * KIB => Allgather::Ring,
        _ => Allgather::Doubling,
    }
    .unless_forced(team)
}

#[inline(always)]
pub fn alltoall(team: &Team<'_>, blocks: Blocks<'_>) -> Alltoall {
    let (ranks, crowded) = job(team);
    // Where ranks run at once their messages overlap, so Bruck's extra bytes are repaid less soon.
    let few = if crowded { 8 * KIB } else { KIB };
    match blocks {
        _ if team.placement.remote => network::alltoall(team, blocks),
        Blocks::Equal(bytes) if ranks <= 2 && is_cold(team, ranks * bytes) => Alltoall::Paced,
        _ if ranks <= 2 => Alltoall::Pairwise,
        Blocks::Equal(bytes) if ranks >= 8 && bytes <= few && by_sockets(team) => Alltoall::Bruck,
        Blocks::Equal(bytes) if ranks > 16 && bytes <= 256 => Alltoall::Bruck,
        // With counts that vary, ranks may differ on this. The two send the same messages.
        _ if blocks.total(ranks) >= ranks * PACED_BYTES => Alltoall::Paced,
        _ => Alltoall::Direct,
    }
    .unless_forced(team)
}
