//! `ndarray`'s arrays and views as [`Strided`] data.

use bytemuck::{bytes_of, pod_read_unaligned};
use ndarray::{ArrayBase, Data, DataMut, Dimension};

use super::{Strided, StridedMut};
use crate::Item;

/// With the `ndarray` feature. Items travel in logical order, whatever the order in memory.
///
/// ```
/// # pcdp::testing::run(2, |world| {
/// let mut matrix = ndarray::array![[1, 2], [3, 4]];
/// if world.rank() == 0 {
///     world.send_view(&matrix.column(1), 1, 0)?;
/// } else {
///     world.recv_view(&mut matrix.column_mut(0), 0, 0)?;
///     assert_eq!(matrix, ndarray::array![[2, 2], [4, 4]]);
/// }
/// # Ok(()) }).unwrap();
/// ```
impl<I: Item, S: Data<Elem = I>, D: Dimension> Strided for ArrayBase<S, D> {
    type Item = I;

    fn item_count(&self) -> usize {
        self.len()
    }

    fn contiguous(&self) -> Option<&[I]> {
        self.as_slice()
    }

    fn pack(&self, packed: &mut [u8]) {
        let mut places = packed.chunks_exact_mut(size_of::<I>());
        // `for_each` runs along rows, which `zip` would not.
        self.iter().for_each(|item| {
            places.next().expect("there is room").copy_from_slice(bytes_of(item));
        });
    }
}

impl<I: Item, S: DataMut<Elem = I>, D: Dimension> StridedMut for ArrayBase<S, D> {
    fn contiguous_mut(&mut self) -> Option<&mut [I]> {
        self.as_slice_mut()
    }

    fn unpack(&mut self, packed: &[u8]) {
        let mut values = packed.chunks_exact(size_of::<I>()).map(pod_read_unaligned);
        self.iter_mut().for_each(|item| *item = values.next().unwrap_or(*item));
    }
}
