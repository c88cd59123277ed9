//! Collectives in two levels, so that only one rank of each host uses the network: among a host's
//! ranks, among the hosts' leaders, and back. Each level chooses its own algorithm.

use super::placement::{Hosts, Levels};
use super::{Blocks, Reduce, Scratch, Team, gather_binomial};
use crate::error::Result;
use crate::kernel::Operand;

/// Returns once every rank has called it.
pub async fn barrier(team: &Team<'_>, hosts: &Hosts) -> Result<()> {
    let local = hosts.by_host.local.team(team);
    gather_binomial::gather(&local, Operand::Bytes(&[]), &mut [], 0, 0).await?;
    if let Some(leaders) = &hosts.by_host.leaders {
        super::barrier(&leaders.team(team)).await?;
    }
    gather_binomial::scatter(&local, &[], 0, None, 0).await
}

/// Gives every rank the root's `data`.
pub async fn bcast(team: &Team<'_>, hosts: &Hosts, data: &mut [u8], root: usize) -> Result<()> {
    let local = hosts.by_host.local.team(team);
    let local_root = team.members.peer(root).and_then(|root| local.members.rank(root)).unwrap_or(0);
    // A root that leads no host must first give the data to its leader.
    if local_root != 0 {
        super::bcast(&local, data, local_root).await?;
    }
    if let Some(leaders) = &hosts.by_host.leaders {
        super::bcast(&leaders.team(team), data, hosts.by_host.leader_of[root]).await?;
    }
    if local_root == 0 { super::bcast(&local, data, 0).await } else { Ok(()) }
}

/// As [`reduce_tree::reduce`](super::reduce_tree::reduce). The parts are subtrees of one width, so
/// the two levels together are the one tree.
pub async fn reduce(
    team: &Team<'_>,
    subtrees: &Levels,
    input: Operand<'_>,
    output: &mut [u8],
    operator: &dyn Reduce,
    root: usize,
) -> Result<()> {
    let (local, top) = (subtrees.local.team(team), subtrees.leader_of[root]);
    let Some(leaders) = &subtrees.leaders else {
        super::reduce(&local, Operand::Bytes(input.or(output)), &mut [], operator, 0).await?;
        return if team.me == root { local.receive_now(output, 0).await } else { Ok(()) };
    };
    let mut scratch = Scratch::new(if team.me == root { 0 } else { input.or(output).len() });
    let partial = if team.me == root { output } else { &mut scratch };
    super::reduce(&local, input, partial, operator, 0).await?;
    super::reduce(&leaders.team(team), Operand::Output, partial, operator, top).await?;
    match top == subtrees.leader_of[team.me] && team.me != root {
        true => team.send(partial, root).await,
        false => Ok(()),
    }
}

/// The same into every rank's `output`.
pub async fn allreduce(
    team: &Team<'_>,
    subtrees: &Levels,
    input: Operand<'_>,
    output: &mut [u8],
    operator: &dyn Reduce,
) -> Result<()> {
    let local = subtrees.local.team(team);
    super::reduce(&local, input, output, operator, 0).await?;
    if let Some(leaders) = &subtrees.leaders {
        super::allreduce(&leaders.team(team), Operand::Output, output, operator).await?;
    }
    super::bcast(&local, output, 0).await
}

/// As [`allgather_packed::allgather`](super::allgather_packed::allgather) asks of an algorithm, for
/// hosts that each hold a run of ranks.
pub async fn allgather(team: &Team<'_>, output: &mut [u8], blocks: Blocks<'_>) -> Result<()> {
    let (hosts, runs) = team.placement.runs().expect("it was chosen for them");
    let (local, run) = (hosts.local.team(team), runs[hosts.leader_of[team.me]].clone());
    let (ours, our_blocks) = match blocks {
        Blocks::Equal(_) => (blocks.span(run), blocks),
        Blocks::Ranges(ranges) => (0..output.len(), Blocks::Ranges(&ranges[run])),
    };
    if let Some(leaders) = &hosts.leaders {
        let spans: Vec<_> = runs.iter().map(|ranks| blocks.span(ranks.clone())).collect();
        super::gather(&local, Operand::Output, &mut output[ours], our_blocks, 0).await?;
        super::allgather(&leaders.team(team), Operand::Output, output, Blocks::Ranges(&spans))
            .await?;
    } else {
        let own = Operand::Bytes(&output[blocks.of(team.me)]);
        super::gather(&local, own, &mut [], our_blocks, 0).await?;
    }
    super::bcast(&local, &mut output[blocks.span(0..team.size)], 0).await
}
