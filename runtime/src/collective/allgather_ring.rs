//! Allgather round a ring: n − 1 steps, in which each rank passes one block to the next.
//! Every block enters each host once, if hosts hold consecutive ranks.

use super::blocks::disjoint;
use super::{Blocks, Team};
use crate::error::Result;
use crate::kernel::Operand;

/// As [`allgather`](super::allgather).
pub async fn allgather(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    blocks: Blocks<'_>,
) -> Result<()> {
    let (next, previous) = (team.ahead(1), team.behind(1));
    input.copy_to(&mut output[blocks.of(team.me)]);
    for step in 1..team.size {
        let places = [blocks.of(team.behind(step - 1)), blocks.of(team.behind(step))];
        let [known, new] = disjoint(output, places);
        team.exchange(known, next, new, previous).await?;
    }
    Ok(())
}
