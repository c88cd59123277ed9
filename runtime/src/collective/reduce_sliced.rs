//! Reductions in which each rank works out the whole [`Tree`] for one slice of the data, from the
//! slices that all others send it. For any n, a rank sends and receives the data less than once.

use std::ops::Range;

use super::batch::Batch;
use super::blocks::{packed, share};
use super::scratch::Scratch;
use super::tree::Tree;
use super::{Blocks, Reduce, Team, direct};
use crate::error::Result;
use crate::kernel::Operand;

/// Works out the node of the tree that is above `ranks` into `output`.
async fn node(
    team: &Team<'_>,
    ranks: Range<usize>,
    own: Operand<'_>,
    output: &mut [u8],
    operator: &dyn Reduce,
) -> Result<()> {
    if ranks == (team.me..team.me + 1) {
        own.copy_to(output);
        return Ok(());
    } else if ranks.len() == 1 {
        return team.receive_now(output, ranks.start).await;
    }
    let tree = Tree::over(ranks.len());
    let middle = ranks.start + tree.first_of(tree.leaves / 2);
    // A rank starts with its own side, or with the like of it, so all are asked at different times.
    let right_first = match ranks.contains(&team.me) {
        true => team.me >= middle,
        false => team.me & (tree.leaves / 2) != 0,
    };
    let (left, right) = (ranks.start..middle, middle..ranks.end);
    let (first, second) = if right_first { (right, left) } else { (left, right) };

    let mut known = own;
    if first != (team.me..team.me + 1) {
        Box::pin(node(team, first, own, output, operator)).await?;
        known = Operand::Output;
    }
    if second.len() == 1 {
        return team.receive_beside(output, known, second.start, right_first, operator).await;
    }
    let mut scratch = Scratch::new(output.len());
    Box::pin(node(team, second, own, &mut scratch, operator)).await?;
    let other = Operand::Bytes(&scratch);
    let (left, right) = if right_first { (other, known) } else { (known, other) };
    operator.apply(output, left, right);
    Ok(())
}

/// Combines this rank's block of all ranks' `input` into `output`.
pub async fn combine(
    team: &Team<'_>,
    input: &[u8],
    output: &mut [u8],
    blocks: Blocks<'_>,
    operator: &dyn Reduce,
) -> Result<()> {
    let mut sends = Batch::new(team);
    sends.send_to_others(|to| &input[blocks.of(to)]);
    let own = Operand::Bytes(&input[blocks.of(team.me)]);
    node(team, 0..team.size, own, output, operator).await?;
    sends.finish().await
}

/// Combines this rank's block of all ranks' `data` into that block.
pub async fn combine_in_place(
    team: &Team<'_>,
    data: &mut [u8],
    blocks: Blocks<'_>,
    operator: &dyn Reduce,
) -> Result<()> {
    let (mut sends, mut own) = (Batch::new(team), Default::default());
    blocks.split(data, team.size, |to, block| match to == team.me {
        true => own = block,
        false => sends.push(team.send(block, to)),
    });
    node(team, 0..team.size, Operand::Output, own, operator).await?;
    sends.finish().await
}

fn slices(team: &Team<'_>, bytes: usize, operator: &dyn Reduce) -> Vec<Range<usize>> {
    let item = operator.item_bytes();
    packed((0..team.size).map(|rank| share(bytes / item, team.size, rank).len() * item))
}

/// Leaves this rank's slice of the result in its place in `output`.
async fn own_slice(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    slices: Blocks<'_>,
    operator: &dyn Reduce,
) -> Result<()> {
    let Operand::Bytes(input) = input else {
        return combine_in_place(team, output, slices, operator).await;
    };
    combine(team, input, &mut output[slices.of(team.me)], slices, operator).await
}

/// As [`reduce_tree::reduce`](super::reduce_tree::reduce).
pub async fn reduce(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    operator: &dyn Reduce,
    root: usize,
) -> Result<()> {
    let slices = slices(team, input.or(output).len(), operator);
    let slices = Blocks::Ranges(&slices);
    if team.me == root {
        own_slice(team, input, output, slices, operator).await?;
        return direct::gather(team, Operand::Output, output, slices, root).await;
    }
    let mut result = Scratch::new(slices.of(team.me).len());
    combine(team, input.or(output), &mut result, slices, operator).await?;
    team.send(&result, root).await
}

/// Combines all ranks' `input` into every rank's `output`.
pub async fn allreduce(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    operator: &dyn Reduce,
) -> Result<()> {
    let slices = slices(team, output.len(), operator);
    own_slice(team, input, output, Blocks::Ranges(&slices), operator).await?;
    direct::allgather(team, Operand::Output, output, Blocks::Ranges(&slices)).await
}
