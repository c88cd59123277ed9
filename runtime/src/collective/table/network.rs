//! The choices of teams that span hosts. A step across the network costs as much as several
//! messages, or as tens of kilobytes, and a host's ranks share one link. So these take the fewest
//! such steps for small data, and carry large data into each host as few times as they can.

use super::{
    Allgather, Allreduce, Alltoall, Barrier, Bcast, KIB, MIB, PACED_BYTES, Reduce, ReduceScatter,
    Rooted, SOCKET_CHAIN_BYTES,
};
use crate::collective::{Blocks, Team};

/// The radix of wide trees. Three sends take as long as a step does on the quickest network.
pub const WIDE: usize = 4;

/// What keeps a link busy for a round trip of a few milliseconds.
pub const FLIGHT_BYTES: usize = 4 * MIB;

/// Sending this much more takes as long as another step, at 10 Gb/s and 50 µs.
const STEP_BYTES: usize = 64 * KIB;

/// Up to so many ranks, each had best send to all others at once.
const DIRECT_RANKS: usize = 2 * WIDE;

/// Whether a wide tree's extra copies of the data cost less than the steps that it saves.
fn is_light(bytes: usize) -> bool {
    bytes <= STEP_BYTES / 2
}

#[inline(never)]
pub fn barrier(team: &Team<'_>) -> Barrier {
    if team.placement.hosts.is_some() { Barrier::ByHost } else { Barrier::Wide }
}

#[inline(never)]
pub fn bcast(team: &Team<'_>, bytes: usize) -> Bcast {
    match () {
        _ if team.placement.hosts.is_some() => Bcast::ByHost,
        _ if is_light(bytes) => Bcast::Wide,
        // Filling the chain takes a step and a segment's time for each rank.
        _ if bytes >= team.size * 2 * STEP_BYTES => Bcast::Chain,
        _ => Bcast::Binomial,
    }
}

/// The size of a chain's segments: small enough to fill it in half the time that the data takes.
pub fn chain_segment(team: &Team<'_>, bytes: usize) -> usize {
    (bytes / (2 * team.size)).clamp(STEP_BYTES, SOCKET_CHAIN_BYTES)
}

#[inline(never)]
pub fn reduce(team: &Team<'_>, bytes: usize) -> Reduce {
    let (ranks, shared) = (team.size, team.placement.hosts.is_some());
    match () {
        _ if ranks == 2 => Reduce::Tree,
        _ if is_light(bytes) => Reduce::Wide,
        _ if team.placement.subtrees().is_some() => Reduce::ByHost,
        // Slices would take the data across a host's link once for each of its ranks.
        _ if !shared && bytes >= ranks * STEP_BYTES => Reduce::Sliced,
        _ => Reduce::Tree,
    }
}

#[inline(never)]
pub fn allreduce(team: &Team<'_>, bytes: usize) -> Allreduce {
    let (ranks, shared) = (team.size, team.placement.hosts.is_some());
    match () {
        // Halving sends as much, in two steps, and repays the second only by combining half.
        _ if ranks == 2 && bytes < MIB => Allreduce::Doubling,
        _ if team.placement.subtrees().is_some() => Allreduce::ByHost,
        _ if is_light(bytes) => Allreduce::Wide,
        // The same bytes as slices, and a sixth quicker for needing no scratch memory.
        _ if ranks.is_power_of_two() && bytes >= ranks * MIB / 2 => Allreduce::Halving,
        _ if !shared && (ranks <= DIRECT_RANKS || bytes >= ranks * 16 * KIB) => Allreduce::Sliced,
        _ => Allreduce::Halving,
    }
}

#[inline(never)]
pub fn reduce_scatter(team: &Team<'_>, bytes: usize) -> ReduceScatter {
    let (ranks, subtrees) = (team.size, team.placement.subtrees());
    match subtrees.map(|it| ranks / (it.leader_of[ranks - 1] + 1)) {
        // Slices cross a host's link once for each of its ranks, and the whole up to three times.
        Some(together) if together > 2 || bytes <= ranks * STEP_BYTES => ReduceScatter::Whole,
        _ if ranks > WIDE && bytes <= ranks * KIB => ReduceScatter::Whole,
        _ => ReduceScatter::Sliced,
    }
}

#[inline(never)]
pub fn rooted(team: &Team<'_>, blocks: Blocks<'_>) -> Rooted {
    // Where hosts hold several ranks, the tree's lower levels stay within them.
    let most = if team.placement.hosts.is_some() { 16 * KIB } else { KIB };
    match blocks {
        Blocks::Equal(bytes) if team.size > DIRECT_RANKS && bytes <= most => Rooted::Binomial,
        _ => Rooted::Direct,
    }
}

#[inline(never)]
pub fn allgather(team: &Team<'_>, blocks: Blocks<'_>) -> Allgather {
    let (ranks, shared) = (team.size, team.placement.hosts.is_some());
    let block = blocks.total(ranks) / ranks;
    match () {
        _ if team.placement.runs().is_some() => Allgather::ByHost,
        _ if ranks <= DIRECT_RANKS && (!shared || is_light(block * ranks)) => Allgather::Direct,
        _ if block <= STEP_BYTES => Allgather::Doubling,
        _ => Allgather::Ring,
    }
}

#[inline(never)]
pub fn alltoall(team: &Team<'_>, blocks: Blocks<'_>) -> Alltoall {
    let (ranks, Blocks::Equal(block)) = (team.size, blocks) else { return Alltoall::Direct };
    let widest = team.placement.runs().and_then(|(_, runs)| runs.iter().map(|it| it.len()).max());
    match widest {
        // With 16 ranks on two or four hosts that is 2 to 11 times quicker. Leaders hold it twice,
        // and with blocks of 50 kB their copies double the time.
        Some(widest) if block <= 16 * KIB && widest * ranks * block <= 8 * MIB => Alltoall::ByHost,
        _ if ranks > DIRECT_RANKS && block <= 2 * KIB => Alltoall::Bruck,
        _ if block >= PACED_BYTES && (ranks - 1) * block > FLIGHT_BYTES => Alltoall::Paced,
        _ => Alltoall::Direct,
    }
}
