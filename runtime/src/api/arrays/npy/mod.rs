//! An array that is spread over ranks, as one `.npy` file that any number of ranks can read.

mod file;
mod header;

use std::array::from_fn;
use std::ops::Range;
use std::path::Path;

use self::file::Access;
use self::header::invalid;
use super::strided::packed;
use super::window::volume;
use super::{Grid, Strided};
use crate::raw::{Blocks, ElementType, Operand};
use crate::{Comm, Element, Result};

/// A number that NumPy has a type for.
pub trait NpyElement: Element {
    /// NumPy's letter for its kind.
    const KIND: char;
    /// The size of each real number in it, whose bytes swap with the byte order.
    const NUMBER_BYTES: usize = size_of::<Self>();

    /// NumPy's code for it, such as `f8`.
    fn code() -> String {
        format!("{}{}", Self::KIND, size_of::<Self>())
    }
}

macro_rules! kinds {
    ($($kind:literal: $($number:ty)*;)*) => {
        $($(impl NpyElement for $number { const KIND: char = $kind; })*)*
    };
}

kinds! {
    'u': u8 u16 u32 u64 usize;
    'i': i8 i16 i32 i64 isize;
    'f': f32 f64;
}

/// A block that takes some `rows` of the first axis, and all of the others.
fn slab<const N: usize>(shape: [usize; N], rows: Range<usize>) -> [Range<usize>; N] {
    const { assert!(N > 0, "an array has at least one axis") };
    from_fn(|axis| if axis == 0 { rows.clone() } else { 0..shape[axis] })
}

impl Comm {
    /// Writes all ranks' `rows`, in rank order, as one array of `shape`. Each gives any number of
    /// whole rows. All call it, and all need the same file system.
    ///
    /// The file is replaced only once the new one is whole and on disk. A failure on any rank is
    /// an error on every rank, and leaves the old file.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// # let path = std::env::temp_dir().join(format!("pcdp-rows-{}.npy", std::process::id()));
    /// let mine: Vec<f64> = world.block(10).map(|index| index as f64).collect();
    /// world.write_npy(&path, [10], &mine)?;
    /// assert_eq!(world.read_npy(&path)?, (mine, [10]));
    /// # if world.rank() == 0 { std::fs::remove_file(path)? }
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn write_npy<V, const N: usize>(
        &self,
        path: impl AsRef<Path>,
        shape: [usize; N],
        rows: &V,
    ) -> Result<()>
    where
        V: Strided<Item: NpyElement> + ?Sized,
    {
        let access = Access { raw: self.here("write_npy"), verb: "write", path: path.as_ref() };
        let (mine, mut counts) = (rows.item_count(), vec![0_usize; self.size()]);
        let (input, each) =
            (Operand::Bytes(bytemuck::bytes_of(&mine)), Blocks::Equal(size_of::<usize>()));
        access.raw.allgather(
            input,
            bytemuck::cast_slice_mut(&mut counts),
            each,
            ElementType::of::<usize>(),
        )?;
        let (before, total): (usize, usize) =
            (counts[..self.rank()].iter().sum(), counts.iter().sum());
        let row = volume(&shape[1..]).unwrap_or(0).max(1);
        let block = if volume(&shape) != Some(total) {
            Err(invalid(format!("the ranks have {total} items, which is not the shape {shape:?}")))
        } else if !mine.is_multiple_of(row) {
            Err(invalid(format!("its {mine} items are not whole rows of {row}")))
        } else {
            Ok(slab(shape, before / row..(before + mine) / row))
        };
        packed(rows, |data| access.write::<V::Item, N>(shape, block, data))
    }

    /// Reads this rank's [`block`](Self::block) of the rows of an array, and gives them with the
    /// shape of the whole. All ranks call it. A file that is cut short, has a damaged header, or
    /// holds another type or number of dimensions is an error on every rank.
    ///
    /// See [`write_npy`](Self::write_npy) for an example.
    #[track_caller]
    pub fn read_npy<T: NpyElement, const N: usize>(
        &self,
        path: impl AsRef<Path>,
    ) -> Result<(Vec<T>, [usize; N])> {
        let access = Access { raw: self.here("read_npy"), verb: "read", path: path.as_ref() };
        access.read(|shape| slab(shape, self.block(shape[0])))
    }
}

impl<const N: usize> Grid<N> {
    /// As [`Comm::write_npy`], where each rank gives its [`block`](Self::block) of the array. A
    /// [`View`](crate::View) can leave out the ghost cells.
    ///
    /// ```
    /// # pcdp::testing::run(4, |world| {
    /// # let path = std::env::temp_dir().join(format!("pcdp-grid-{}.npy", std::process::id()));
    /// let grid = world.cart([2, 2], [false; 2])?;
    /// let with_ghosts = [grid.rank() as u8; 9];
    /// grid.write_npy(&path, [2, 2], &pcdp::View::new(&with_ghosts, [3, 3]).slice([1..2, 1..2]))?;
    /// assert_eq!(grid.read_npy::<u8>(&path)?, (vec![grid.rank() as u8], [2, 2]));
    /// # if world.rank() == 0 { std::fs::remove_file(path)? }
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn write_npy<V>(&self, path: impl AsRef<Path>, shape: [usize; N], block: &V) -> Result<()>
    where
        V: Strided<Item: NpyElement> + ?Sized,
    {
        let access = Access { raw: self.here("write_npy"), verb: "write", path: path.as_ref() };
        let (ranges, items) = (self.block(shape), block.item_count());
        let ranges = match volume(&shape).and(volume(&ranges.clone().map(|range| range.len()))) {
            Some(volume) if volume == items => Ok(ranges),
            _ => Err(invalid(format!("it has {items} items for its block {ranges:?}"))),
        };
        packed(block, |data| access.write::<V::Item, N>(shape, ranges, data))
    }

    /// As [`Comm::read_npy`], for this rank's [`block`](Self::block) of the array.
    #[track_caller]
    pub fn read_npy<T: NpyElement>(&self, path: impl AsRef<Path>) -> Result<(Vec<T>, [usize; N])> {
        let access = Access { raw: self.here("read_npy"), verb: "read", path: path.as_ref() };
        access.read(|shape| self.block(shape))
    }
}
