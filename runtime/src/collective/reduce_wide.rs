//! Reductions that take several levels of the [`Tree`] in each step, for when a step costs more
//! than a message does. A rank holds the operands of all of a step's children at once.

use std::ops::Range;

use super::scratch::Scratch;
use super::tree::{Tree, holder};
use super::{Blocks, Reduce, Team, whole_tree};
use crate::error::Result;
use crate::kernel::Operand;

/// The subtree of `width` leaves above this rank, which one step works out from its children.
struct Step {
    tree: Tree,
    me: usize,
    width: usize,
    /// The width of a child. The first step's children are single ranks.
    below: Option<usize>,
}

impl Step {
    /// This rank's steps, among two or more. The `radix` is a power of two.
    fn all(team: &Team<'_>, radix: usize) -> impl Iterator<Item = Self> + use<> {
        let (tree, me) = (Tree::over(team.size), team.me);
        let above = move |below: Option<usize>| {
            let width = tree.leaves.min(below.unwrap_or(1) * radix);
            Self { tree, me, width, below }
        };
        let next = move |step: &Self| (step.width < tree.leaves).then(|| above(Some(step.width)));
        std::iter::successors(Some(above(None)), next)
    }

    fn ranks(&self) -> Range<usize> {
        self.tree.ranks_under(self.tree.leaf_of(self.me), self.width)
    }

    fn children(&self) -> usize {
        self.below.map_or_else(|| self.ranks().len(), |below| self.width / below)
    }

    /// The child that this rank is in.
    fn own(&self) -> usize {
        match self.below {
            None => self.me - self.ranks().start,
            Some(below) => self.tree.leaf_of(self.me) % self.width / below,
        }
    }

    /// The other children, from the next one on, so that not all turn to the same first.
    fn others(&self) -> impl Iterator<Item = usize> + use<> {
        (self.own() + 1..self.children()).chain(0..self.own())
    }

    /// The ranks of a `child`'s subtree of `width` leaves, at this rank's own place in it.
    fn counterparts(&self, child: usize, width: impl Fn(usize) -> usize) -> Range<usize> {
        let Some(below) = self.below else {
            let rank = self.ranks().start + child;
            return rank..rank + 1;
        };
        let leaf = self.tree.leaf_of(self.me) + child * below - self.own() * below;
        self.tree.ranks_under(leaf, width(below))
    }

    /// Receives each other child's result from its `source`, and combines them with `own`.
    async fn combine(
        &self,
        team: &Team<'_>,
        own: Operand<'_>,
        output: &mut [u8],
        operator: &dyn Reduce,
        source: impl Fn(usize) -> usize,
    ) -> Result<()> {
        let blocks = Blocks::Equal(output.len());
        let mut all = Scratch::new(self.children() * output.len());
        all[blocks.of(self.own())].copy_from_slice(own.or(output));
        for child in self.others() {
            team.receive_now(&mut all[blocks.of(child)], source(child)).await?;
        }
        whole_tree::combine(self.children(), |child| &all[blocks.of(child)], output, operator);
        Ok(())
    }
}

/// As [`reduce_tree::reduce`](super::reduce_tree::reduce), among two or more ranks.
pub async fn reduce(
    team: &Team<'_>,
    radix: usize,
    input: Operand<'_>,
    output: &mut [u8],
    operator: &dyn Reduce,
    root: usize,
) -> Result<()> {
    let (me, mut own, mut scratch) = (team.me, input, Scratch::default());
    for step in Step::all(team, radix) {
        let keeper = holder(step.ranks(), root);
        if keeper != me {
            return team.send(own.or(&scratch), keeper).await;
        }
        if let (Operand::Bytes(input), true) = (own, me != root) {
            scratch = Scratch::new(input.len());
        }
        let partial = if me == root { &mut *output } else { &mut scratch };
        let source = |child| holder(step.counterparts(child, |whole| whole), root);
        step.combine(team, own, partial, operator, source).await?;
        own = Operand::Output;
    }
    Ok(())
}

/// Combines all ranks' `input` into every rank's `output`, among two or more. Every rank works out
/// every step above it, from what the leaves at its own place in the other children send.
pub async fn allreduce(
    team: &Team<'_>,
    radix: usize,
    input: Operand<'_>,
    output: &mut [u8],
    operator: &dyn Reduce,
) -> Result<()> {
    let mut own = input;
    for step in Step::all(team, radix) {
        let leaf = |child| step.counterparts(child, |_| 1);
        // The second rank of a leaf has the same result as the first.
        if leaf(step.own()).start == team.me {
            step.others().flat_map(leaf).for_each(|to| team.send_copy(own.or(output), to));
        }
        step.combine(team, own, output, operator, |child| leaf(child).start).await?;
        own = Operand::Output;
    }
    Ok(())
}
