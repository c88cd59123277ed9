//! Allgather as a gather and a broadcast: 2(n − 1) messages in all, the fewest that it can take.

use super::{Blocks, Team};
use crate::error::Result;
use crate::kernel::Operand;

/// As [`allgather`](super::allgather), for equal blocks.
pub async fn allgather(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    blocks: Blocks<'_>,
) -> Result<()> {
    if team.me == 0 {
        super::gather(team, input, output, blocks, 0).await?;
    } else {
        let own = Operand::Bytes(input.or(&output[blocks.of(team.me)]));
        super::gather(team, own, &mut [], blocks, 0).await?;
    }
    super::bcast(team, &mut output[..blocks.of(team.size - 1).end], 0).await
}
