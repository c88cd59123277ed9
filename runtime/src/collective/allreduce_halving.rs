//! Allreduce by recursive halving, after Rabenseifner: at each level of the [`Tree`] two leaves
//! split what they hold and each combine a half; then the results retrace those steps.
//! A leaf sends under twice the data, in 2 log₂ n steps, and needs no scratch memory.

use std::ops::Range;

use super::blocks::disjoint;
use super::tree::Tree;
use super::{Reduce, Team};
use crate::error::Result;
use crate::kernel::Operand;

/// Combines all ranks' `input` into every rank's `output`.
pub async fn allreduce(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    operator: &dyn Reduce,
) -> Result<()> {
    let (me, tree) = (team.me, Tree::over(team.size));
    let (leaf, twin, mut own) = (tree.leaf_of(me), tree.twin_of(me), input);
    if let Some(twin) = twin {
        if twin < me {
            team.send(own.or(output), twin).await?;
            return team.receive_now(output, twin).await;
        }
        team.receive_and_combine(output, own, twin, operator).await?;
        own = Operand::Output;
    }

    let (item, items) = (operator.item_bytes(), output.len() / operator.item_bytes());
    // The bytes that a leaf combines at a level.
    let part = |leaf: usize, level: u32| {
        let halve = |part: Range<usize>, level| {
            let middle = part.start.midpoint(part.end);
            if leaf >> level & 1 == 0 { part.start..middle } else { middle..part.end }
        };
        let part = (0..=level).fold(0..items, halve);
        part.start * item..part.end * item
    };
    let steps = (0..tree.leaves.ilog2()).map(|level| {
        let other = leaf ^ 1 << level;
        (tree.first_of(other), [part(leaf, level), part(other, level)])
    });

    for (partner, [kept, given]) in steps.clone() {
        let (own_kept, own_given) = (own.part(kept.clone()), own.part(given.clone()));
        let [kept, given] = disjoint(output, [kept, given]);
        let send = team.send(own_given.or(given), partner);
        team.receive_and_combine(kept, own_kept, partner, operator).await?;
        send.await?;
        own = Operand::Output;
    }
    own.copy_to(output);
    for (partner, parts) in steps.rev() {
        let [kept, given] = disjoint(output, parts);
        team.exchange(kept, partner, given, partner).await?;
    }
    match twin {
        Some(twin) => team.send(output, twin).await,
        None => Ok(()),
    }
}
