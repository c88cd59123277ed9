//! A column, a face or a box of an array that the program keeps in a slice.

use std::ops::{Deref, DerefMut, Range};

use super::window::{Window, volume};
use super::{Strided, StridedMut};
use crate::{Data, Item};

/// Part of a row-major array of `N` dimensions, for [`send_view`](crate::Comm::send_view) and the
/// like. `S` is `&[I]` or `&mut [I]`. Like indexing, its methods panic on what is out of range.
///
/// ```
/// use pcdp::View;
///
/// let matrix = [1, 2, 3,
///               4, 5, 6];
/// let whole = View::new(&matrix, [2, 3]);
/// assert_eq!(whole.at(1, 2).to_vec(), [3, 6]);
/// assert_eq!(whole.slice([0..2, 1..3]).to_vec(), [2, 3, 5, 6]);
/// assert_eq!(whole.step_by(1, 2).to_vec(), [1, 3, 4, 6]);
/// assert_eq!(whole.transposed().to_vec(), [1, 4, 2, 5, 3, 6]);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct View<S, const N: usize> {
    array: S,
    window: Window<N>,
}

impl<'a, I: Item, const N: usize> View<&'a [I], N> {
    /// The whole of `array`, whose last axis is contiguous.
    #[track_caller]
    pub fn new<D: Data<Item = I> + ?Sized>(array: &'a D, shape: [usize; N]) -> Self {
        Self::whole(array.items(), shape)
    }
}

impl<'a, I: Item, const N: usize> View<&'a mut [I], N> {
    /// As [`new`](View::new), to receive into.
    #[track_caller]
    pub fn new_mut<D: Data<Item = I> + ?Sized>(array: &'a mut D, shape: [usize; N]) -> Self {
        Self::whole(array.items_mut(), shape)
    }
}

impl<I: Item, S: Deref<Target = [I]>, const N: usize> View<S, N> {
    #[track_caller]
    fn whole(array: S, shape: [usize; N]) -> Self {
        let items = array.len();
        assert!(volume(&shape) == Some(items), "{items} items do not have the shape {shape:?}");
        Self { array, window: Window::whole(shape) }
    }

    /// How many items it has along each axis.
    pub fn shape(&self) -> [usize; N] {
        self.window.lengths
    }

    /// A copy of its items, in order.
    pub fn to_vec(&self) -> Vec<I> {
        super::strided::copied(self)
    }

    /// The box within a range on each axis.
    #[track_caller]
    pub fn slice(self, ranges: [Range<usize>; N]) -> Self {
        let shape = self.shape();
        let fits =
            ranges.iter().zip(shape).all(|(it, length)| it.start <= it.end && it.end <= length);
        assert!(fits, "{ranges:?} is not within the shape {shape:?}");
        Self { window: self.window.within(ranges), ..self }
    }

    /// The face at one `index` of an `axis`: of a matrix, a row for axis 0 and a column for axis 1.
    #[track_caller]
    pub fn at(self, axis: usize, index: usize) -> Self {
        let shape = self.shape();
        let fits = shape.get(axis).is_some_and(|&length| index < length);
        assert!(fits, "index {index} of axis {axis} is not within the shape {shape:?}");
        Self { window: self.window.narrowed(axis, index..index + 1), ..self }
    }

    /// Every `step`th index of an `axis`, from the first.
    #[track_caller]
    pub fn step_by(self, axis: usize, step: usize) -> Self {
        assert!(axis < N && step > 0, "a view of {N} axes has no step of {step} on axis {axis}");
        Self { window: self.window.stepped(axis, step), ..self }
    }

    /// The same items, with the axes in reverse order.
    pub fn transposed(self) -> Self {
        Self { window: self.window.transposed(), ..self }
    }
}

impl<I: Item, S: Deref<Target = [I]>, const N: usize> Strided for View<S, N> {
    type Item = I;

    fn item_count(&self) -> usize {
        self.window.count()
    }

    fn contiguous(&self) -> Option<&[I]> {
        Some(&self.array[self.window.contiguous()?])
    }

    fn pack(&self, packed: &mut [u8]) {
        self.window.pack(&self.array, packed);
    }
}

impl<I: Item, S: DerefMut<Target = [I]>, const N: usize> StridedMut for View<S, N> {
    fn contiguous_mut(&mut self) -> Option<&mut [I]> {
        Some(&mut self.array[self.window.contiguous()?])
    }

    fn unpack(&mut self, packed: &[u8]) {
        self.window.unpack(packed, &mut self.array);
    }
}
