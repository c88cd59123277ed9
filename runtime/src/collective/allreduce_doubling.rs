//! Allreduce by recursive doubling: log₂ n exchanges of the whole of the data, and two more steps
//! if n is no power of two. Every leaf of the [`Tree`] works out every node above it.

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
    let mut own = input;
    match tree.twin_of(me) {
        Some(twin) if twin < me => {
            team.send(own.or(output), twin).await?;
            return team.receive_now(output, twin).await;
        }
        Some(twin) => {
            team.receive_and_combine(output, own, twin, operator).await?;
            own = Operand::Output;
        }
        None => {}
    }
    for level in 0..tree.leaves.ilog2() {
        let partner = tree.first_of(tree.leaf_of(me) ^ 1 << level);
        let send = match own {
            Operand::Bytes(input) => Some(team.send(input, partner)),
            Operand::Output => {
                team.send_copy(output, partner);
                None
            }
        };
        team.receive_and_combine(output, own, partner, operator).await?;
        if let Some(send) = send {
            send.await?;
        }
        own = Operand::Output;
    }
    own.copy_to(output);
    match tree.twin_of(me) {
        Some(twin) => team.send(output, twin).await,
        None => Ok(()),
    }
}
