//! Readies an allgather for the algorithms that send several ranks' blocks in one message.

use super::{Blocks, Scratch, Team, packed};
use crate::error::Result;
use crate::kernel::Operand;

/// As [`allgather`](super::allgather), by an `algorithm` that is given blocks with no gaps, in the
/// order of their ranks, and with this rank's own in its place.
pub async fn allgather(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    blocks: Blocks<'_>,
    algorithm: impl AsyncFnOnce(&Team<'_>, &mut [u8], Blocks<'_>) -> Result<()>,
) -> Result<()> {
    input.copy_to(&mut output[blocks.of(team.me)]);
    if blocks.is_packed() {
        return algorithm(team, output, blocks).await;
    }
    // Other ranks may lay their blocks out otherwise, so the messages must be the same.
    let ranges = packed((0..team.size).map(|rank| blocks.of(rank).len()));
    let mut scratch = Scratch::new(ranges[team.size - 1].end);
    scratch[ranges[team.me].clone()].copy_from_slice(&output[blocks.of(team.me)]);
    algorithm(team, &mut scratch, Blocks::Ranges(&ranges)).await?;
    for rank in team.others() {
        output[blocks.of(rank)].copy_from_slice(&scratch[ranges[rank].clone()]);
    }
    Ok(())
}
