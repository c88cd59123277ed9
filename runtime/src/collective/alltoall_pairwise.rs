//! Alltoall in n steps, in each of which a rank swaps blocks with the one whose number and its
//! own add up to the step. In place it needs room for one block.

use super::scratch::Scratch;
use super::{Blocks, Team};
use crate::error::Result;

/// The ranks that this one swaps with, in order.
#[inline]
pub fn partners(team: &Team<'_>) -> impl Iterator<Item = usize> + use<> {
    let (me, size) = (team.me, team.size);
    (size - me..size).chain(0..size - me).filter(move |&it| it != me)
}

/// As [`alltoall`](super::alltoall).
pub async fn alltoall(
    team: &Team<'_>,
    input: Option<(&[u8], Blocks<'_>)>,
    output: &mut [u8],
    blocks: Blocks<'_>,
) -> Result<()> {
    let me = team.me;
    for other in partners(team) {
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
