//! The shapes of parts of multi-dimensional arrays: a box, and one rank's share of a distribution.

use super::shape::{Shape, scale};
use crate::constants::*;
use crate::error::{Result, ensure, fail};

/// The dimensions, from the one whose index changes fastest.
fn innermost_first(count: usize, order: i32) -> Result<Vec<usize>> {
    ensure!(count > 0, MPI_ERR_DIMS, "the array has no dimensions");
    match order {
        MPI_ORDER_C => Ok((0..count).rev().collect()),
        MPI_ORDER_FORTRAN => Ok((0..count).collect()),
        _ => fail!(MPI_ERR_ARG, "order {order} is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN"),
    }
}

pub fn subarray(item: &Shape, [sizes, subsizes, starts]: [&[i64]; 3], order: i32) -> Result<Shape> {
    let mut shape = item.clone();
    for dim in innermost_first(sizes.len(), order)? {
        let (size, count, start) = (sizes[dim], subsizes[dim], starts[dim]);
        ensure!(
            count >= 0 && start >= 0 && size >= count && start <= size - count,
            MPI_ERR_ARG,
            "in dimension {dim}, {count} items from index {start} do not lie within {size}"
        );
        let extent = shape.extent();
        let part = shape.array(scale(start, extent)?, count as usize)?;
        shape = part.resized(0, scale(size, extent)?)?;
    }
    Ok(shape)
}

/// How one dimension of an array is dealt out.
pub struct Distribution {
    pub size: i64,
    pub kind: i32,
    pub block: i32,
    pub ranks: i32,
}

impl Distribution {
    fn block(&self) -> Result<i64> {
        let Self { size, kind, block, ranks } = *self;
        let (ranks, given) = (i64::from(ranks), i64::from(block));
        ensure!(size >= 0, MPI_ERR_ARG, "a dimension's size is negative: {size}");
        let even = (size as u64).div_ceil(ranks as u64).max(1) as i64;
        Ok(match (kind, block) {
            (MPI_DISTRIBUTE_NONE, _) => size.max(1),
            (MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_DFLT_DARG) => even,
            (MPI_DISTRIBUTE_BLOCK, _) if given >= even => given,
            (MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_DFLT_DARG) => 1,
            (MPI_DISTRIBUTE_CYCLIC, 1..) => given,
            (MPI_DISTRIBUTE_BLOCK | MPI_DISTRIBUTE_CYCLIC, _) => {
                return fail!(MPI_ERR_ARG, "blocks of {given} on {ranks} ranks cannot hold {size}");
            }
            _ => return fail!(MPI_ERR_ARG, "{kind} is no distribution"),
        })
    }

    /// The blocks of `item` that are dealt to the rank at `coordinate`.
    fn share(&self, item: &Shape, coordinate: i64) -> Result<Shape> {
        let (block, extent) = (self.block()?, item.extent());
        let (first, round) = (scale(coordinate, block)?, scale(self.ranks.into(), block)?);
        let from_first = (self.size - first).max(0);
        let whole = from_first / round + i64::from(from_first % round >= block);
        let rest = (from_first - whole * round).max(0);
        let blocks = item.array(0, block as usize)?;
        let parts = vec![
            blocks.placed(scale(first, extent)?, whole as usize, scale(round, extent)?)?,
            item.array(scale(first + whole * round, extent)?, rest as usize)?,
        ];
        Shape::joined(parts)?.resized(0, scale(self.size, extent)?)
    }
}

pub fn darray(
    item: &Shape,
    dims: &[Distribution],
    size: i32,
    rank: i32,
    order: i32,
) -> Result<Shape> {
    let grid = dims.iter().try_fold(1_i32, |all, dim| all.checked_mul(dim.ranks.max(0)));
    ensure!(grid == Some(size), MPI_ERR_ARG, "the grid does not have {size} ranks");
    ensure!((0..size).contains(&rank), MPI_ERR_RANK, "rank {rank} is not among {size}");
    let mut shape = item.clone();
    for dim in innermost_first(dims.len(), order)? {
        // The grid of ranks is in C order, whatever the array's.
        let below: i32 = dims[dim + 1..].iter().map(|dim| dim.ranks).product();
        shape = dims[dim].share(&shape, (rank / below % dims[dim].ranks).into())?;
    }
    Ok(shape)
}
