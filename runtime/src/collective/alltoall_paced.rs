//! Alltoall of large blocks in n steps, with one block from each rank on its way at a time, so
//! that it is taken in while it is still in the caches. All receives are started first, so a block
//! from a rank that is ahead needs no further copy.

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
    // In this order, since a rank that works in place goes by the pairwise algorithm.
    for to in partners(team) {
        let send = team.send(&input[sent.of(to)], to);
        if let Some(receive) = receives[to].take() {
            receive.await?;
        }
        send.await?;
    }
    memory::copy_out(own, &input[sent.of(team.me)], is_cold);
    Ok(())
}
