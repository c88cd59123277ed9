//! Reduction up the [`Tree`]: ⌈log₂ n⌉ steps, each with the whole of the data.
//!
//! A subtree's result is held by the root if that is inside it, and otherwise by its first rank.

use std::ops::Range;

use super::scratch::Scratch;
use super::tree::Tree;
use super::{Reduce, Team};
use crate::error::Result;
use crate::kernel::Operand;

/// Combines all ranks' `input` into the root's `output`. Only the root's input may be its output,
/// and the other ranks' output is not used.
pub async fn reduce(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    operator: &dyn Reduce,
    root: usize,
) -> Result<()> {
    let (me, tree) = (team.me, Tree::over(team.size));
    let holder = |ranks: Range<usize>| if ranks.contains(&root) { root } else { ranks.start };
    let leaf = tree.leaf_of(me);
    // For each node above this rank: who holds its other child, and who holds the node.
    let pair = tree.twin_of(me).map(|twin| (twin, holder(tree.ranks_under(leaf, 1))));
    let upper = (0..tree.leaves.ilog2()).map(|level| 1 << level).map(|width| {
        (holder(tree.ranks_under(leaf ^ width, width)), holder(tree.ranks_under(leaf, 2 * width)))
    });

    let (mut own, mut scratch) = (input, Scratch::default());
    for (other, keeper) in pair.into_iter().chain(upper) {
        if keeper != me {
            let partial = if let Operand::Bytes(input) = own { input } else { &scratch };
            return team.send(partial, other).await;
        }
        if let (Operand::Bytes(input), true) = (own, me != root) {
            scratch = Scratch::new(input.len());
        }
        let partial = if me == root { &mut *output } else { &mut scratch };
        team.receive_and_combine(partial, own, other, operator).await?;
        own = Operand::Output;
    }
    own.copy_to(output);
    Ok(())
}

/// Reduces to rank 0 and broadcasts: the fewest messages and copies that an allreduce can take.
pub async fn allreduce(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    operator: &dyn Reduce,
) -> Result<()> {
    super::reduce(team, input, output, operator, 0).await?;
    super::bcast(team, output, 0).await
}
