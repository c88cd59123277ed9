//! Collectives in one step: every block goes straight to the rank that needs it, all at once.
//! No byte is sent that need not be, but a rank handles up to n − 1 messages each way.

use super::team::{Transfer, finish};
use super::{Blocks, Team};
use crate::error::Result;
use crate::kernel::Operand;

/// Starts receiving every other rank's block of `output`. Also gives this rank's own.
fn receive_all<'t>(
    team: &'t Team<'_>,
    output: &'t mut [u8],
    blocks: Blocks<'_>,
) -> (Vec<Transfer<'t>>, &'t mut [u8]) {
    let mut parts = blocks.split(output, team.size);
    let mut part = |rank: usize| std::mem::take(&mut parts[rank]);
    let mut transfers = Vec::with_capacity(2 * team.size);
    transfers.extend(team.others().rev().map(|from| team.receive(part(from), from)));
    (transfers, part(team.me))
}

/// Gives every rank the root's `data`.
pub async fn bcast(team: &Team<'_>, data: &mut [u8], root: usize) -> Result<()> {
    if team.me != root {
        return team.receive(data, root).await;
    }
    finish(team.others().map(|to| team.send(data, to)).filter(Transfer::is_pending).collect()).await
}

/// As [`gather`](super::gather).
pub async fn gather(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    blocks: Blocks<'_>,
    root: usize,
) -> Result<()> {
    if team.me != root {
        return team.send(input.or(output), root).await;
    }
    let (transfers, own) = receive_all(team, output, blocks);
    input.copy_to(own);
    finish(transfers).await
}

/// As [`scatter`](super::scatter).
pub async fn scatter(
    team: &Team<'_>,
    input: &[u8],
    blocks: Blocks<'_>,
    output: Option<&mut [u8]>,
    root: usize,
) -> Result<()> {
    if team.me != root {
        return team.receive(output.unwrap_or_default(), root).await;
    }
    let sends = team.others().map(|to| team.send(&input[blocks.of(to)], to));
    let sends = sends.filter(Transfer::is_pending).collect();
    // The others' blocks move only while this rank drives them, so they go first.
    finish(sends).await?;
    if let Some(output) = output {
        output.copy_from_slice(&input[blocks.of(root)]);
    }
    Ok(())
}

/// As [`allgather`](super::allgather).
pub async fn allgather(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    blocks: Blocks<'_>,
) -> Result<()> {
    let (mut transfers, own) = receive_all(team, output, blocks);
    input.copy_to(own);
    let own = &*own;
    transfers.extend(team.others().map(|to| team.send(own, to)));
    finish(transfers).await
}

/// As [`alltoall`](super::alltoall).
pub async fn alltoall(
    team: &Team<'_>,
    (input, sent): (&[u8], Blocks<'_>),
    output: &mut [u8],
    blocks: Blocks<'_>,
) -> Result<()> {
    let (mut transfers, own) = receive_all(team, output, blocks);
    transfers.extend(team.others().map(|to| team.send(&input[sent.of(to)], to)));
    own.copy_from_slice(&input[sent.of(team.me)]);
    finish(transfers).await
}
