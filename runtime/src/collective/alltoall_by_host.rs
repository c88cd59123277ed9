//! Alltoall of small blocks through the hosts' leaders, so that a pair of hosts exchanges one
//! message and not one for each pair of their ranks. A leader holds all of its host's data.

use std::ops::Range;

use super::placement::Levels;
use super::{Blocks, Scratch, Team, packed};
use crate::error::Result;
use crate::kernel::Operand;

/// As [`alltoall`](super::alltoall), for equal blocks and hosts that each hold a run of ranks.
pub async fn alltoall(
    team: &Team<'_>,
    hosts: &Levels,
    runs: &[Range<usize>],
    input: Operand<'_>,
    output: &mut [u8],
    block: usize,
) -> Result<()> {
    let (local, row) = (hosts.local.team(team), team.size * block);
    let (own, rows) = (Operand::Bytes(input.or(output)), Blocks::Equal(row));
    let mut by_rank = Scratch::new(if local.me == 0 { local.size * row } else { 0 });
    super::gather(&local, own, &mut by_rank, rows, 0).await?;
    if let Some(leaders) = &hosts.leaders {
        let (mut by_host, blocks) = (Scratch::new(by_rank.len()), Blocks::Equal(block));
        // A part for each host, which has each rank's blocks for it, rank after rank.
        let parts = packed(runs.iter().map(|run| local.size * run.len() * block));
        for (run, part) in runs.iter().zip(&parts) {
            let (span, pieces) = (blocks.span(run.clone()), Blocks::Equal(run.len() * block));
            for rank in 0..local.size {
                by_host[part.clone()][pieces.of(rank)]
                    .copy_from_slice(&by_rank[rows.of(rank)][span.clone()]);
            }
        }
        let parts = match runs.iter().all(|run| run.len() == local.size) {
            true => Blocks::Equal(parts[0].len()),
            false => Blocks::Ranges(&parts),
        };
        let leaders = leaders.team(team);
        super::alltoall(&leaders, Some((&by_host, parts)), &mut by_rank, parts).await?;
        // What came is in the order of its senders, each with a block for every rank here.
        for from in 0..team.size {
            for rank in 0..local.size {
                by_host[blocks.of(rank * team.size + from)]
                    .copy_from_slice(&by_rank[blocks.of(from * local.size + rank)]);
            }
        }
        return super::scatter(&local, &by_host, rows, Some(&mut output[..row]), 0).await;
    }
    super::scatter(&local, &[], rows, Some(&mut output[..row]), 0).await
}
