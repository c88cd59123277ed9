//! Prefix reductions in two sweeps, after Brent and Kung: under 2 log₂ n steps, under 2n messages
//! in all, and no scratch memory. It is the only algorithm, so the bits never depend on the size.
//!
//! Going up, the rank at place p (from 1) combines the 2ᵏ inputs that end with its own, where 2ᵏ is
//! the lowest bit of p. Going down, it puts the prefix of place p − 2ᵏ before those.

use super::scratch::Scratch;
use super::{Reduce, Team};
use crate::error::Result;
use crate::kernel::Operand;

/// Combines the `input` of ranks 0 to this one into `output`.
pub async fn scan(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    operator: &dyn Reduce,
) -> Result<()> {
    sweep(team, team.me + 1, input, output, operator).await
}

/// Combines the `input` of the ranks before this one into `output`, which rank 0 leaves alone.
pub async fn exscan(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    operator: &dyn Reduce,
) -> Result<()> {
    let (me, is_last) = (team.me, team.me + 1 == team.size);
    match input {
        _ if me == 0 && is_last => return Ok(()),
        _ if me == 0 => return team.send(input.or(output), 1).await,
        _ if is_last => team.receive_now(output, me - 1).await?,
        Operand::Bytes(input) => team.exchange(input, me + 1, output, me - 1).await?,
        Operand::Output => team.exchange(&Scratch::copy_of(output), me + 1, output, me - 1).await?,
    }
    sweep(team, me, Operand::Output, output, operator).await
}

async fn sweep(
    team: &Team<'_>,
    place: usize,
    mut own: Operand<'_>,
    output: &mut [u8],
    operator: &dyn Reduce,
) -> Result<()> {
    let (me, height) = (team.me, place.trailing_zeros());
    let (span, smaller) = (1 << height, (0..height).map(|level| 1 << level));
    for distance in smaller.clone() {
        team.receive_and_combine(output, own, me - distance, operator).await?;
        own = Operand::Output;
    }
    if me + span < team.size {
        team.send(own.or(output), me + span).await?;
    }
    if place > span {
        team.receive_and_combine(output, own, me - span, operator).await?;
        own = Operand::Output;
    }
    own.copy_to(output);
    for distance in smaller.rev().filter(|distance| me + distance < team.size) {
        team.send(output, me + distance).await?;
    }
    Ok(())
}
