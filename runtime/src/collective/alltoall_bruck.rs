//! Alltoall in ⌈log₂ n⌉ steps, after Bruck: a block that must go d ranks ahead makes one hop for
//! each bit of d. Half of the data moves in every step, so it suits only small blocks.

use super::scratch::Scratch;
use super::{Blocks, Team};
use crate::error::Result;
use crate::kernel::Operand;

/// As [`alltoall`](super::alltoall), for equal blocks.
pub async fn alltoall(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    block: usize,
) -> Result<()> {
    let (size, blocks) = (team.size, Blocks::Equal(block));
    // A block that goes d ahead is kept where the one that comes from d behind belongs.
    let place = |distance: usize| blocks.of(team.behind(distance));
    input.copy_to(output);
    for distance in 1..size.div_ceil(2) {
        let places = [place(distance), blocks.of(team.ahead(distance))];
        let [behind, ahead] = super::blocks::disjoint(output, places);
        behind.swap_with_slice(ahead);
    }

    let mut scratch = Scratch::new(output.len());
    for hop in (0..size.next_power_of_two().ilog2()).map(|bit| 1 << bit) {
        let moving = || (hop..size).filter(|distance| distance & hop != 0).map(place).enumerate();
        let bytes = moving().count() * block;
        let (outgoing, incoming) = scratch[..2 * bytes].split_at_mut(bytes);
        for (index, place) in moving() {
            outgoing[blocks.of(index)].copy_from_slice(&output[place]);
        }
        team.exchange(outgoing, team.ahead(hop), incoming, team.behind(hop)).await?;
        for (index, place) in moving() {
            output[place].copy_from_slice(&incoming[blocks.of(index)]);
        }
    }
    Ok(())
}
