//! Reduction up the [`Tree`]: ⌈log₂ n⌉ steps, each with the whole of the data.

use super::scratch::Scratch;
use super::tree::{self, Tree};
use super::{Reduce, Team};
use crate::error::Result;
use crate::kernel::Operand;

/// For each node above this rank: who holds its other child, and who holds the node.
#[inline]
pub fn steps_to_root(team: &Team<'_>, root: usize) -> impl Iterator<Item = (usize, usize)> + use<> {
    let tree = Tree::over(team.size);
    let holder = move |ranks| tree::holder(ranks, root);
    let leaf = tree.leaf_of(team.me);
    let pair = tree.twin_of(team.me).map(|twin| (twin, holder(tree.ranks_under(leaf, 1))));
    let upper = (0..tree.leaves.ilog2()).map(|level| 1 << level).map(move |width| {
        (holder(tree.ranks_under(leaf ^ width, width)), holder(tree.ranks_under(leaf, 2 * width)))
    });
    pair.into_iter().chain(upper)
}

/// Combines all ranks' `input` into the root's `output`. Only the root's input may be its output,
/// and the other ranks' output is not used.
#[inline(always)]
pub fn reduce(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    operator: &dyn Reduce,
    root: usize,
) -> impl Future<Output = Result<()>> {
    inlined!({
        let (me, mut own, mut scratch) = (team.me, input, Scratch::default());
        for (other, keeper) in steps_to_root(team, root) {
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
    })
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
