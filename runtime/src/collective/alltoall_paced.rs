//! Alltoall of large blocks in n steps, with few blocks from each rank on their way at a time, so
//! that they are taken in while still in the caches. All receives are started first, so a block
//! from a rank that is ahead needs no further copy.

use std::collections::VecDeque;

use super::alltoall_pairwise::partners;
use super::{Blocks, Team, table};
use crate::error::Result;
use crate::memory;

/// As [`alltoall`](super::alltoall).
pub async fn alltoall(
    team: &Team<'_>,
    (input, sent): (&[u8], Blocks<'_>),
    output: &mut [u8],
    blocks: Blocks<'_>,
) -> Result<()> {
    let is_cold = table::is_cold(team, blocks.total(team.size));
    let (mut receives, mut own) = (Vec::new(), Default::default());
    receives.resize_with(team.size, || None);
    blocks.split(output, team.size, |from, block| match from == team.me {
        true => own = block,
        false => receives[from] = Some(team.receive_block(block, from, is_cold)),
    });
    let most = table::blocks_in_flight(team, blocks.of(team.me).len());
    let (mut unstarted, mut sends) = (partners(team), VecDeque::new());
    // In this order, since a rank that works in place goes by the pairwise algorithm.
    for from in partners(team) {
        let starting = unstarted.by_ref().take(most - sends.len());
        sends.extend(starting.map(|to| team.send(&input[sent.of(to)], to)));
        for transfer in [receives[from].take(), sends.pop_front()].into_iter().flatten() {
            transfer.await?;
        }
    }
    memory::copy_out(own, &input[sent.of(team.me)], is_cold);
    Ok(())
}
