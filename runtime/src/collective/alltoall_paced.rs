//! Alltoall of large blocks in n − 1 steps, with one block from each rank on its way at a time, so
//! that it is taken in while it is still in the caches. All receives are started first, so a block
//! from a rank that is ahead needs no further copy.

use super::{Blocks, Team, table};
use crate::error::Result;

/// As [`alltoall`](super::alltoall).
pub async fn alltoall(
    team: &Team<'_>,
    (input, sent): (&[u8], Blocks<'_>),
    output: &mut [u8],
    blocks: Blocks<'_>,
) -> Result<()> {
    let (mut receives, mut own) = (Vec::new(), Default::default());
    receives.resize_with(team.size, || None);
    blocks.split(output, team.size, |from, block| match from == team.me {
        true => own = block,
        false => receives[from] = Some(team.receive(block, from)),
    });
    for step in 1..team.size {
        let (to, block) = (team.ahead(step), &input[sent.of(team.ahead(step))]);
        let send = match table::waits_to_be_asked(team, block.len()) {
            true => team.send_when_asked(block, to),
            false => team.send(block, to),
        };
        if let Some(receive) = receives[team.behind(step)].take() {
            receive.await?;
        }
        send.await?;
    }
    own.copy_from_slice(&input[sent.of(team.me)]);
    Ok(())
}
