//! Collectives in one step: every block goes straight to the rank that needs it, all at once.
//! No byte is sent that need not be, but a rank handles up to n − 1 messages each way.

use super::batch::Batch;
use super::{Blocks, Team, table};
use crate::error::Result;
use crate::kernel::Operand;
use crate::memory;

/// Starts receiving every other rank's block of `output`. Also gives this rank's own.
fn receive_all<'t>(
    team: &'t Team<'_>,
    output: &'t mut [u8],
    blocks: Blocks<'_>,
    is_cold: bool,
) -> (Batch<'t>, &'t mut [u8]) {
    let (mut batch, mut own) = (Batch::new(team), Default::default());
    blocks.split(output, team.size, |from, block| match from == team.me {
        true => own = block,
        false => batch.push(team.receive_block(block, from, is_cold)),
    });
    (batch, own)
}

/// Returns once every rank has called it. All report to the first, which then tells all.
pub async fn barrier(team: &Team<'_>) -> Result<()> {
    gather(team, Operand::Bytes(&[]), &mut [], Blocks::Equal(0), 0).await?;
    bcast(team, &mut [], 0).await
}

/// Gives every rank the root's `data`.
pub async fn bcast(team: &Team<'_>, data: &mut [u8], root: usize) -> Result<()> {
    if team.me != root {
        return team.receive_now(data, root).await;
    }
    let (data, mut batch) = (&*data, Batch::new(team));
    batch.send_to_others(|_| data);
    batch.finish().await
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
        let block = input.or(output);
        return match table::would_flood(team, block.len()) {
            true => team.send_held(block, root).await,
            false => team.send(block, root).await,
        };
    }
    let (batch, own) = receive_all(team, output, blocks, false);
    input.copy_to(own);
    batch.finish().await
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
        return team.receive_now(output.unwrap_or_default(), root).await;
    }
    let mut batch = Batch::new(team);
    batch.send_to_others(|to| &input[blocks.of(to)]);
    // The others' blocks move only while this rank drives them, so they go first.
    batch.finish().await?;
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
    let is_cold = table::is_cold(team, blocks.total(team.size));
    let (mut batch, own) = receive_all(team, output, blocks, is_cold);
    match input {
        Operand::Output => {
            let own = &*own;
            batch.send_to_others(|_| own);
        }
        Operand::Bytes(input) => {
            batch.send_to_others(|_| input);
            memory::copy_out(own, input, is_cold);
        }
    }
    batch.finish().await
}

/// As [`alltoall`](super::alltoall).
pub async fn alltoall(
    team: &Team<'_>,
    (input, sent): (&[u8], Blocks<'_>),
    output: &mut [u8],
    blocks: Blocks<'_>,
) -> Result<()> {
    let is_cold = table::is_cold(team, blocks.total(team.size));
    let (mut batch, own) = receive_all(team, output, blocks, is_cold);
    batch.send_to_others(|to| &input[sent.of(to)]);
    memory::copy_out(own, &input[sent.of(team.me)], is_cold);
    batch.finish().await
}
