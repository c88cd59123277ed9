//! Each collective, by the algorithm that the table chooses. Arguments have been checked.
//!
//! Algorithms for large data or many hosts are boxed, which keeps the others' futures small.

use super::table::{
    self, Allgather, Allreduce, Alltoall, Barrier, Bcast, ReduceScatter, Rooted, WIDE,
};
use super::*;
use crate::error::Result;
use crate::kernel::Operand;

/// Returns once every rank has called it.
pub async fn barrier(team: &Team<'_>) -> Result<()> {
    if table::board(team, 0, 0) && board::barrier(team)? {
        return Ok(());
    }
    match (table::barrier(team), &team.placement.hosts) {
        (Barrier::ByHost, Some(hosts)) => Box::pin(by_host::barrier(team, hosts)).await,
        (Barrier::Wide, _) => barrier_dissemination::barrier(team, WIDE).await,
        (Barrier::Direct, _) => direct::barrier(team).await,
        _ => barrier_dissemination::barrier(team, 2).await,
    }
}

/// Gives every rank the root's `data`.
#[inline(always)]
pub fn bcast(team: &Team<'_>, data: &mut [u8], root: usize) -> impl Future<Output = Result<()>> {
    inlined!({
        if let Some(segment) = table::bulk_bcast(team, data.len())
            && board_bulk::bcast(team, segment, data, root)?
        {
            return Ok(());
        }
        match (table::bcast(team, data.len()), &team.placement.hosts) {
            (Bcast::Direct, _) => direct::bcast(team, data, root).await,
            (Bcast::Chain, _) => Box::pin(bcast_chain::bcast(team, data, root)).await,
            (Bcast::ByHost, Some(hosts)) => Box::pin(by_host::bcast(team, hosts, data, root)).await,
            (Bcast::Wide, _) => Box::pin(bcast_binomial::bcast::<WIDE>(team, data, root)).await,
            _ => bcast_binomial::bcast::<2>(team, data, root).await,
        }
    })
}

/// Combines all ranks' `input` into the root's `output`. The other ranks' output is read if it is
/// their input, and otherwise not used.
#[inline(always)]
pub fn reduce(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    operator: &dyn Reduce,
    root: usize,
) -> impl Future<Output = Result<()>> {
    inlined!({
        let (input, output) = match team.me == root {
            true => (input, output),
            false => (Operand::Bytes(input.or(output)), &mut [][..]),
        };
        let bytes = input.or(output).len();
        if let Some(segment) = table::bulk_reduce(team, bytes)
            && board_bulk::reduce(team, segment, input, output, operator, Some(root))?
        {
            return Ok(());
        }
        match table::reduce(team, bytes) {
            table::Reduce::Direct if team.size > 1 => {
                let radix = team.size.next_power_of_two();
                reduce_wide::reduce(team, radix, input, output, operator, root).await
            }
            table::Reduce::Wide if team.size > 1 => {
                Box::pin(reduce_wide::reduce(team, WIDE, input, output, operator, root)).await
            }
            table::Reduce::ByHost if let Some(levels) = team.placement.subtrees() => {
                Box::pin(by_host::reduce(team, levels, input, output, operator, root)).await
            }
            table::Reduce::Sliced => {
                Box::pin(reduce_sliced::reduce(team, input, output, operator, root)).await
            }
            _ => reduce_tree::reduce(team, input, output, operator, root).await,
        }
    })
}

/// Combines all ranks' `input` into every rank's `output`.
pub async fn allreduce(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    operator: &dyn Reduce,
) -> Result<()> {
    let bytes = output.len();
    if table::board_allreduce(team, bytes, operator)
        && board::allreduce(team, input, output, operator)?
    {
        return Ok(());
    }
    if let Some(segment) = table::bulk_allreduce(team, bytes)
        && board_bulk::reduce(team, segment, input, output, operator, None)?
    {
        return Ok(());
    }
    match table::allreduce(team, bytes) {
        Allreduce::Halving => {
            Box::pin(allreduce_halving::allreduce(team, input, output, operator)).await
        }
        Allreduce::Sliced => {
            Box::pin(reduce_sliced::allreduce(team, input, output, operator)).await
        }
        Allreduce::Tree => reduce_tree::allreduce(team, input, output, operator).await,
        Allreduce::Wide if team.size > 1 => {
            Box::pin(reduce_wide::allreduce(team, WIDE, input, output, operator)).await
        }
        Allreduce::ByHost if let Some(levels) = team.placement.subtrees() => {
            Box::pin(by_host::allreduce(team, levels, input, output, operator)).await
        }
        _ => allreduce_doubling::allreduce(team, input, output, operator).await,
    }
}

/// Combines all ranks' `input`, and leaves each rank its block of the result at the start of
/// `output`. The blocks are packed, and the same on all ranks.
pub async fn reduce_scatter(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    blocks: Blocks<'_>,
    operator: &dyn Reduce,
) -> Result<()> {
    let (whole, own) = (input.or(output), blocks.of(team.me));
    match (table::reduce_scatter(team, whole.len()), input) {
        (ReduceScatter::Whole, _) => {
            let mut result = Scratch::new(if team.me == 0 { whole.len() } else { 0 });
            reduce(team, Operand::Bytes(whole), &mut result, operator, 0).await?;
            scatter(team, &result, blocks, Some(&mut output[..own.len()]), 0).await?;
        }
        (ReduceScatter::Sliced, Operand::Bytes(input)) => {
            reduce_sliced::combine(team, input, output, blocks, operator).await?;
        }
        (ReduceScatter::Sliced, Operand::Output) => {
            // Programs count on the rest of the buffer staying as it was.
            let mut result = Scratch::new(own.len());
            reduce_sliced::combine(team, output, &mut result, blocks, operator).await?;
            output[..own.len()].copy_from_slice(&result);
        }
    }
    Ok(())
}

/// Puts each rank's `input` in its block of the root's `output`. Other ranks' `blocks` say only
/// whether all are equal.
pub async fn gather(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    blocks: Blocks<'_>,
    root: usize,
) -> Result<()> {
    if let Blocks::Equal(bytes) = blocks
        && let Some(segment) = table::bulk_gather(team, bytes)
        && board_bulk::gather(team, segment, input, output, blocks, Some(root))?
    {
        return Ok(());
    }
    match (table::rooted(team, blocks), blocks) {
        (Rooted::Binomial, Blocks::Equal(bytes)) => {
            gather_binomial::gather(team, input, output, bytes, root).await
        }
        _ => direct::gather(team, input, output, blocks, root).await,
    }
}

/// Gives each rank its block of the root's `input`. The root may leave its own where it is.
pub async fn scatter(
    team: &Team<'_>,
    input: &[u8],
    blocks: Blocks<'_>,
    mut output: Option<&mut [u8]>,
    root: usize,
) -> Result<()> {
    if let Blocks::Equal(bytes) = blocks
        && let Some(segment) = table::bulk_scatter(team, bytes)
        && let output = output.as_deref_mut().unwrap_or_default()
        && board_bulk::scatter(team, segment, input, bytes, output, root)?
    {
        return Ok(());
    }
    match (table::rooted(team, blocks), blocks) {
        (Rooted::Binomial, Blocks::Equal(bytes)) => {
            gather_binomial::scatter(team, input, bytes, output, root).await
        }
        _ => direct::scatter(team, input, blocks, output, root).await,
    }
}

/// Puts each rank's `input` in its block of every rank's `output`.
pub async fn allgather(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    blocks: Blocks<'_>,
) -> Result<()> {
    if let Blocks::Equal(bytes) = blocks
        && table::board(team, bytes, bytes)
        && board::allgather(team, input, output, bytes)?
    {
        return Ok(());
    }
    if let Some(segment) = table::bulk_allgather(team)
        && board_bulk::gather(team, segment, input, output, blocks, None)?
    {
        return Ok(());
    }
    match (table::allgather(team, blocks), blocks) {
        (Allgather::Ring, _) => allgather_ring::allgather(team, input, output, blocks).await,
        (Allgather::Direct, _) => direct::allgather(team, input, output, blocks).await,
        (Allgather::ByHost, _) if team.placement.runs().is_some() => {
            Box::pin(allgather_packed::allgather(team, input, output, blocks, by_host::allgather))
                .await
        }
        (Allgather::ByRoot, Blocks::Equal(_)) => {
            Box::pin(allgather_rooted::allgather(team, input, output, blocks)).await
        }
        _ => {
            allgather_packed::allgather(team, input, output, blocks, allgather_doubling::allgather)
                .await
        }
    }
}

/// Sends each rank its block of `input`, and puts what each sends in its block of `output`.
/// With no input, the blocks of `output` go out and are replaced.
pub async fn alltoall(
    team: &Team<'_>,
    input: Option<(&[u8], Blocks<'_>)>,
    output: &mut [u8],
    blocks: Blocks<'_>,
) -> Result<()> {
    let packed = input.map_or(Operand::Output, |(input, _)| Operand::Bytes(input));
    if let Blocks::Equal(bytes) = blocks
        && table::board(team, bytes * team.size, bytes)
        && board::alltoall(team, packed, output, bytes)?
    {
        return Ok(());
    }
    if let Blocks::Equal(bytes) = blocks
        && let Some(segment) = table::bulk_alltoall(team, bytes)
        && board_bulk::alltoall(team, segment, packed, output, bytes)?
    {
        return Ok(());
    }
    match (table::alltoall(team, blocks), input, blocks) {
        (Alltoall::Bruck, _, Blocks::Equal(bytes)) => {
            Box::pin(alltoall_bruck::alltoall(team, packed, output, bytes)).await
        }
        (Alltoall::ByHost, _, Blocks::Equal(bytes))
            if let Some((hosts, runs)) = team.placement.runs() =>
        {
            Box::pin(alltoall_by_host::alltoall(team, hosts, runs, packed, output, bytes)).await
        }
        (Alltoall::Direct, Some(input), _) => direct::alltoall(team, input, output, blocks).await,
        (Alltoall::Paced, Some(input), _) => {
            Box::pin(alltoall_paced::alltoall(team, input, output, blocks)).await
        }
        _ => alltoall_pairwise::alltoall(team, input, output, blocks).await,
    }
}
