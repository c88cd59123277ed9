//! Allgather in ⌈log₂ n⌉ steps for any n, after Bruck: a rank holds the blocks from its own
//! onwards, and doubles them from the rank just past those. Each block reaches each rank once.

use std::ops::Range;

use super::blocks::disjoint;
use super::{Blocks, Team};
use crate::error::Result;

/// As [`allgather_packed::allgather`](super::allgather_packed::allgather) asks of an algorithm.
pub async fn allgather(team: &Team<'_>, output: &mut [u8], blocks: Blocks<'_>) -> Result<()> {
    let size = team.size;
    // A run of ranks that passes the last goes on from the first, as a second message.
    let runs = |first: usize, count: usize| -> [Range<usize>; 2] {
        [first..size.min(first + count), 0..(first + count).saturating_sub(size)]
    };
    let mut held = 1;
    while held < size {
        let (count, to, from) = (held.min(size - held), team.behind(held), team.ahead(held));
        let ([mine, mine_wrapped], [new, new_wrapped]) = (runs(team.me, count), runs(from, count));
        let (sends_twice, receives_twice) = (!mine_wrapped.is_empty(), !new_wrapped.is_empty());
        let places = [mine, mine_wrapped, new, new_wrapped].map(|ranks| blocks.span(ranks));
        let [mine, mine_wrapped, new, new_wrapped] = disjoint(output, places);
        let transfers = [
            Some(team.send(mine, to)),
            sends_twice.then(|| team.send(mine_wrapped, to)),
            Some(team.receive(new, from)),
            receives_twice.then(|| team.receive(new_wrapped, from)),
        ];
        for transfer in transfers.into_iter().flatten() {
            transfer.await?;
        }
        held += count;
    }
    Ok(())
}
