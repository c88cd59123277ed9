//! Alltoall in n steps, in each of which a rank swaps blocks with the one whose number and its
//! own add up to the step. In place it needs room for one block.

use super::scratch::Scratch;
use super::{Blocks, Team};
use crate::error::Result;

/// As [`alltoall`](super::alltoall).
pub async fn alltoall(
    team: &Team<'_>,
    input: Option<(&[u8], Blocks<'_>)>,
    output: &mut [u8],
    blocks: Blocks<'_>,
) -> Result<()> {
    let me = team.me;
    for other in (team.size - me..team.size).chain(0..team.size - me).filter(|&it| it != me) {
        let block = &mut output[blocks.of(other)];
        match input {
            Some((input, sent)) => {
                team.exchange(&input[sent.of(other)], other, block, other).await?
            }
            None => team.exchange(&Scratch::copy_of(block), other, block, other).await?,
        }
    }
    if let Some((input, sent)) = input {
        output[blocks.of(me)].copy_from_slice(&input[sent.of(me)]);
    }
    Ok(())
}
