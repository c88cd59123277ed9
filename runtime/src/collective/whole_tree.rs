//! Works out every node of the [`Tree`] on one rank, which has all the operands at hand.

use super::Reduce;
use super::scratch::Scratch;
use super::tree::Tree;
use crate::kernel::Operand;

/// Partial results of up to this size lie on the stack, which on a crowded host is the one warm page.
const STACK_BYTES: usize = 128;

/// Combines the operands of two or more ranks into `output`.
pub fn combine<'a>(
    size: usize,
    operand: impl Fn(usize) -> &'a [u8],
    output: &mut [u8],
    operator: &'a dyn Reduce,
) {
    let tree = Tree::over(size);
    let (bytes, mut on_stack) = (output.len() * tree.leaves.ilog2() as usize, [0; STACK_BYTES]);
    let mut scratch = Scratch::new(if bytes > STACK_BYTES { bytes } else { 0 });
    let spare = if bytes > STACK_BYTES { &mut scratch[..] } else { &mut on_stack };
    Operands { operand, tree, operator }.combine(0, tree.leaves, output, spare);
}

struct Operands<'a, F> {
    operand: F,
    tree: Tree,
    operator: &'a dyn Reduce,
}

impl<'a, F: Fn(usize) -> &'a [u8]> Operands<'a, F> {
    /// The result of the subtree of `width` leaves from `leaf` on: an operand, or else in `output`.
    fn combine(
        &self,
        leaf: usize,
        width: usize,
        output: &mut [u8],
        spare: &mut [u8],
    ) -> Operand<'a> {
        let given = |rank| Operand::Bytes((self.operand)(rank));
        let ranks = self.tree.ranks_under(leaf, width);
        match ranks.len() {
            1 => return given(ranks.start),
            2 => self.operator.apply(output, given(ranks.start), given(ranks.start + 1)),
            _ => {
                let left = self.combine(leaf, width / 2, output, spare);
                let (other, spare) = spare.split_at_mut(output.len());
                let right = self.combine(leaf + width / 2, width / 2, other, spare);
                self.operator.apply(output, left, Operand::Bytes(right.or(other)));
            }
        }
        Operand::Output
    }
}
