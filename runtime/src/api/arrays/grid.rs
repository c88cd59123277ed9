//! Ranks laid out as a Cartesian grid.

use std::array::from_fn;
use std::ops::{Deref, Range};

use super::window::volume;
use crate::collective::share;
use crate::{Comm, Result};

/// A communicator whose ranks form a grid of `N` dimensions, numbered with the last axis fastest.
/// See [`Comm::cart`].
#[derive(Clone, Debug)]
pub struct Grid<const N: usize> {
    comm: Comm,
    dims: [usize; N],
    periodic: [bool; N],
}

/// The `count` factors of `product`, none above `limit` and largest first, that are most alike.
fn balanced(product: usize, count: usize, limit: usize) -> Option<Vec<usize>> {
    if count == 0 {
        return (product == 1).then(Vec::new);
    }
    let firsts = (1..=limit.min(product)).filter(|&first| product.is_multiple_of(first));
    let ways = firsts.filter_map(|first| {
        Some([vec![first], balanced(product / first, count - 1, first)?].concat())
    });
    // The least sum gives a square array the least surface to exchange.
    ways.min_by_key(|factors| factors.iter().sum::<usize>())
}

/// `dims` with each 0 replaced, so that their product is `size`.
fn completed<const N: usize>(dims: [usize; N], size: usize) -> Option<[usize; N]> {
    let given = volume(&dims.map(|length| length.max(1))).filter(|&it| size.is_multiple_of(it))?;
    let free = dims.iter().filter(|&&length| length == 0).count();
    let mut chosen = balanced(size / given, free, size)?.into_iter();
    Some(dims.map(|length| if length == 0 { chosen.next().unwrap_or(1) } else { length }))
}

impl Comm {
    /// A new communicator of the same ranks, as a grid. A length of 0 in `dims` is chosen, so that
    /// the chosen ones are as alike as can be, the longest first. A `periodic` axis wraps round.
    /// Every rank calls it, with the same arguments.
    ///
    /// ```
    /// # pcdp::testing::run(6, |world| {
    /// let grid = world.cart([0, 0], [false, true])?;
    /// assert_eq!((grid.dims(), grid.periodic()), ([3, 2], [false, true]));
    /// assert_eq!(grid.coords(), [world.rank() / 2, world.rank() % 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn cart<const N: usize>(&self, dims: [usize; N], periodic: [bool; N]) -> Result<Grid<N>> {
        let (raw, size) = (self.here("cart"), self.size());
        let dims = completed(dims, size).ok_or_else(|| {
            self.group
                .invalid(&raw.call, format_args!("{size} ranks do not make a grid of {dims:?}"))
        })?;
        raw.agree_on("cart", &format!("dimensions {dims:?}, periodic {periodic:?}"))?;
        Ok(Grid { comm: raw.dup()?, dims, periodic })
    }
}

impl<const N: usize> Grid<N> {
    /// The number of ranks along each axis.
    pub fn dims(&self) -> [usize; N] {
        self.dims
    }

    /// Which axes wrap round.
    pub fn periodic(&self) -> [bool; N] {
        self.periodic
    }

    /// This rank's coordinates.
    pub fn coords(&self) -> [usize; N] {
        self.coords_of(self.rank())
    }

    /// A rank's coordinates. Panics if there is no such rank.
    ///
    /// ```
    /// # pcdp::testing::run(4, |world| {
    /// let grid = world.cart([2, 2], [false; 2])?;
    /// assert_eq!(grid.coords_of(2), [1, 0]);
    /// assert_eq!(grid.rank_at([1, 0]), Some(2));
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn coords_of(&self, rank: usize) -> [usize; N] {
        assert!(rank < self.size(), "a grid of {:?} has no rank {rank}", self.dims);
        from_fn(|axis| rank / self.dims[axis + 1..].iter().product::<usize>() % self.dims[axis])
    }

    /// The rank at some coordinates, or `None` past an edge that does not wrap.
    pub fn rank_at(&self, coords: [usize; N]) -> Option<usize> {
        self.locate(coords.map(|at| at as i128))
    }

    /// The rank so many steps from this one along each axis, or `None` past an edge.
    ///
    /// ```
    /// # pcdp::testing::run(4, |world| {
    /// let grid = world.cart([2, 2], [false; 2])?;
    /// assert_eq!(grid.neighbor([1, 1]), (grid.rank() == 0).then_some(3));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn neighbor(&self, steps: [isize; N]) -> Option<usize> {
        let coords = self.coords();
        self.locate(from_fn(|axis| coords[axis] as i128 + steps[axis] as i128))
    }

    fn locate(&self, coords: [i128; N]) -> Option<usize> {
        (0..N).try_fold(0, |rank, axis| {
            let (length, at) = (self.dims[axis], coords[axis].rem_euclid(self.dims[axis] as i128));
            (at == coords[axis] || self.periodic[axis]).then_some(rank * length + at as usize)
        })
    }

    /// The ranks `distance` before and after this one on an `axis`: the source and the destination
    /// of data that moves that way. `None` is past an edge. Panics if there is no such axis.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let line = world.cart([0], [false])?;
    /// let (before, after) = line.shift(0, 1);
    /// let mut received = 9_usize;
    /// line.sendrecv(&line.rank(), after, 0, &mut received, before, 0)?;
    /// assert_eq!(received, [9, 0, 1][line.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn shift(&self, axis: usize, distance: isize) -> (Option<usize>, Option<usize>) {
        assert!(axis < N, "a grid of {N} dimensions has no axis {axis}");
        let at = |distance: i128| {
            let mut coords = self.coords().map(|at| at as i128);
            coords[axis] += distance;
            self.locate(coords)
        };
        (at(-(distance as i128)), at(distance as i128))
    }

    /// This rank's part of an array of `shape`: on each axis, as [`Comm::block`] gives it.
    ///
    /// ```
    /// # pcdp::testing::run(4, |world| {
    /// let grid = world.cart([2, 2], [false; 2])?;
    /// assert_eq!(grid.block_of(1, [5, 4]), [0..3, 2..4]);
    /// assert_eq!(grid.block([5, 4]), grid.block_of(grid.rank(), [5, 4]));
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn block(&self, shape: [usize; N]) -> [Range<usize>; N] {
        self.block_of(self.rank(), shape)
    }

    /// Any rank's [`block`](Self::block). Panics if there is no such rank.
    #[track_caller]
    pub fn block_of(&self, rank: usize, shape: [usize; N]) -> [Range<usize>; N] {
        let coords = self.coords_of(rank);
        from_fn(|axis| share(shape[axis], self.dims[axis], coords[axis]))
    }

    /// The grid of the ranks that differ from this one only on the axes to `keep`. Its other axes
    /// have length 1. Every rank calls it, with the same argument.
    ///
    /// ```
    /// # pcdp::testing::run(6, |world| {
    /// let grid = world.cart([2, 3], [false; 2])?;
    /// let row = grid.sub([false, true])?;
    /// assert_eq!((row.dims(), row.rank()), ([1, 3], grid.coords()[1]));
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn sub(&self, keep: [bool; N]) -> Result<Self> {
        let (raw, coords) = (self.here("sub"), self.coords());
        raw.agree_on("sub", &format!("the axes {keep:?}"))?;
        let first = self.rank_at(from_fn(|axis| if keep[axis] { 0 } else { coords[axis] }));
        Ok(Self {
            comm: raw.split(first.map(|rank| rank as u64), 0)?.expect("every rank has a color"),
            dims: from_fn(|axis| if keep[axis] { self.dims[axis] } else { 1 }),
            periodic: from_fn(|axis| keep[axis] && self.periodic[axis]),
        })
    }

    /// The same grid, on another communicator of its ranks.
    pub(super) fn on(&self, comm: Comm) -> Self {
        Self { comm, ..*self }
    }
}

impl<const N: usize> Deref for Grid<N> {
    type Target = Comm;

    fn deref(&self) -> &Comm {
        &self.comm
    }
}

#[cfg(test)]
mod tests {
    use super::completed;

    #[test]
    fn chosen_dimensions_are_as_alike_as_can_be() {
        assert_eq!(completed([0, 0], 72), Some([9, 8]));
        assert_eq!(completed([0, 0], 7), Some([7, 1]));
        assert_eq!(completed([0, 0, 0], 16), Some([4, 2, 2]));
        assert_eq!(completed([0, 0, 0], 720), Some([10, 9, 8]));
        assert_eq!(completed([0, 3, 0], 24), Some([4, 3, 2]));
        for impossible in [[0, 5], [2, 2], [usize::MAX, 2]] {
            assert_eq!(completed(impossible, 12), None);
        }
    }
}
