//! Gather and scatter on a binomial tree: ⌈log₂ n⌉ steps, in which the blocks double or halve.
//!
//! Each subtree is a run of ranks, held by the root if that is inside it and otherwise by its
//! first rank. So the root's blocks need no reordering, and a host's ranks tend to share a subtree.

use std::ops::Range;

use super::Team;
use super::scratch::Scratch;
use crate::error::Result;
use crate::kernel::Operand;

/// This rank's place in the tree.
struct Branch {
    me: usize,
    size: usize,
    block: usize,
    /// The height of the largest subtree that it holds.
    height: u32,
    /// Who holds the next larger one.
    parent: usize,
}

impl Branch {
    fn new(team: &Team<'_>, block: usize, root: usize) -> Self {
        let (me, size) = (team.me, team.size);
        if me == root {
            return Self {
                me,
                size,
                block,
                height: size.next_power_of_two().ilog2(),
                parent: root,
            };
        }
        let height = me.trailing_zeros().min((me ^ root).ilog2());
        let above = height + 1;
        let parent = if me >> above == root >> above { root } else { me >> above << above };
        Self { me, size, block, height, parent }
    }

    fn subtree(&self, rank: usize, height: u32) -> Range<usize> {
        let first = rank >> height << height;
        first..self.size.min(first + (1 << height))
    }

    /// Where some ranks' blocks lie among those that this rank holds.
    fn bytes_of(&self, ranks: Range<usize>) -> Range<usize> {
        let first = self.subtree(self.me, self.height).start;
        (ranks.start - first) * self.block..(ranks.end - first) * self.block
    }

    fn own(&self) -> Range<usize> {
        self.bytes_of(self.me..self.me + 1)
    }

    fn held_bytes(&self) -> usize {
        self.subtree(self.me, self.height).len() * self.block
    }

    /// Each child and where its blocks lie, the smallest first.
    fn children(&self) -> impl DoubleEndedIterator<Item = (usize, Range<usize>)> {
        let subtrees = (0..self.height).map(|height| self.subtree(self.me ^ 1 << height, height));
        subtrees.filter(|ranks| !ranks.is_empty()).map(|ranks| (ranks.start, self.bytes_of(ranks)))
    }
}

/// As [`gather`](super::gather), for equal blocks.
pub async fn gather(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    block: usize,
    root: usize,
) -> Result<()> {
    let (branch, is_root) = (Branch::new(team, block, root), team.me == root);
    let mut scratch = Scratch::new(if is_root { 0 } else { branch.held_bytes() });
    let held = if is_root { output } else { &mut scratch };
    input.copy_to(&mut held[branch.own()]);
    for (child, bytes) in branch.children() {
        team.receive_now(&mut held[bytes], child).await?;
    }
    if is_root { Ok(()) } else { team.send(held, branch.parent).await }
}

/// As [`scatter`](super::scatter), for equal blocks.
pub async fn scatter(
    team: &Team<'_>,
    input: &[u8],
    block: usize,
    output: Option<&mut [u8]>,
    root: usize,
) -> Result<()> {
    let (branch, is_root) = (Branch::new(team, block, root), team.me == root);
    let mut scratch = Scratch::new(if is_root { 0 } else { branch.held_bytes() });
    if !is_root {
        team.receive_now(&mut scratch, branch.parent).await?;
    }
    let held = if is_root { input } else { &scratch };
    for (child, bytes) in branch.children().rev() {
        team.send(&held[bytes], child).await?;
    }
    if let Some(output) = output {
        output.copy_from_slice(&held[branch.own()]);
    }
    Ok(())
}
