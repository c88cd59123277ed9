//! The one binary tree over rank numbers that every reduction follows, so that all give the same bits.
//!
//! The first ranks combine in pairs, until a power of two of *leaves* is left. Those combine as a
//! perfect tree: neighbours first, then neighbouring pairs, and so on.

use std::ops::Range;

/// The tree for some number of ranks.
#[derive(Clone, Copy, Debug)]
pub struct Tree {
    /// The number of leaves, a power of two.
    pub leaves: usize,
    /// How many of the first leaves are pairs of ranks.
    pairs: usize,
}

impl Tree {
    /// The tree over `size` ranks.
    #[inline]
    pub fn over(size: usize) -> Self {
        let leaves = 1 << size.ilog2();
        Self { leaves, pairs: size - leaves }
    }

    /// The leaf that a rank is, or is half of.
    #[inline]
    pub fn leaf_of(self, rank: usize) -> usize {
        if rank < 2 * self.pairs { rank / 2 } else { rank - self.pairs }
    }

    /// The first rank of a leaf.
    #[inline]
    pub fn first_of(self, leaf: usize) -> usize {
        leaf + leaf.min(self.pairs)
    }

    /// The other rank of a rank's leaf, if it is a pair.
    #[inline]
    pub fn twin_of(self, rank: usize) -> Option<usize> {
        (rank < 2 * self.pairs).then_some(rank ^ 1)
    }

    /// The ranks under the subtree of `width` leaves that holds `leaf`.
    #[inline]
    pub fn ranks_under(self, leaf: usize, width: usize) -> Range<usize> {
        let first = leaf & !(width - 1);
        self.first_of(first)..self.first_of(first + width)
    }
}

/// Who holds the result of a subtree: the root if that is inside it, and otherwise its first rank.
#[inline]
pub fn holder(ranks: Range<usize>, root: usize) -> usize {
    if ranks.contains(&root) { root } else { ranks.start }
}
