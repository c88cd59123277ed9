//! A box of items inside a row-major array, and the copying of it to and from contiguous bytes.

use std::ops::Range;

use bytemuck::{Pod, bytes_of, cast_slice, cast_slice_mut, pod_read_unaligned};

/// Where the items are, counted in items.
#[derive(Clone, Copy, Debug)]
pub struct Window<const N: usize> {
    start: usize,
    /// How many there are along each axis.
    pub lengths: [usize; N],
    strides: [usize; N],
}

/// Items at even distances: the innermost loop of a copy.
#[derive(Clone, Copy)]
pub struct Line {
    /// The first.
    pub start: usize,
    /// How many.
    pub length: usize,
    /// From one to the next.
    pub stride: usize,
}

/// The number of items in an array of this shape, unless that overflows.
pub fn volume(shape: &[usize]) -> Option<usize> {
    let product = shape.iter().try_fold(1_usize, |product, &it| product.checked_mul(it.max(1)))?;
    Some(if shape.contains(&0) { 0 } else { product })
}

impl<const N: usize> Window<N> {
    /// A whole array, whose shape has a [`volume`].
    pub fn whole(lengths: [usize; N]) -> Self {
        let strides = std::array::from_fn(|axis| lengths[axis + 1..].iter().product());
        Self { start: 0, lengths, strides }
    }

    /// The part within `range` on one axis, which must be inside the window.
    pub fn narrowed(mut self, axis: usize, range: Range<usize>) -> Self {
        self.start += range.start * self.strides[axis];
        self.lengths[axis] = range.len();
        self
    }

    /// The part within a range on every axis.
    pub fn within(self, ranges: [Range<usize>; N]) -> Self {
        (0..N).zip(ranges).fold(self, |window, (axis, range)| window.narrowed(axis, range))
    }

    /// Every `step`th index on one axis.
    pub fn stepped(mut self, axis: usize, step: usize) -> Self {
        self.strides[axis] *= step.min(self.lengths[axis].max(1));
        self.lengths[axis] = self.lengths[axis].div_ceil(step);
        self
    }

    /// The same items, with the axes in reverse order.
    pub fn transposed(mut self) -> Self {
        self.lengths.reverse();
        self.strides.reverse();
        self
    }

    /// The number of items.
    pub fn count(&self) -> usize {
        self.lengths.iter().product()
    }

    /// The longest lines that make up the window, in order.
    pub fn lines(self) -> impl ExactSizeIterator<Item = Line> {
        let (mut line, mut outer) = (Line { start: self.start, length: 1, stride: 1 }, N);
        while let Some(axis) = outer.checked_sub(1) {
            if line.length == 1 && self.lengths[axis] > 1 {
                line.stride = self.strides[axis];
            } else if self.lengths[axis] > 1 && self.strides[axis] != line.length * line.stride {
                break;
            }
            (line.length, outer) = (line.length * self.lengths[axis], axis);
        }
        let mut index = [0; N];
        let count = if line.length == 0 { 0 } else { self.lengths[..outer].iter().product() };
        (0..count).map(move |_| {
            let current = line;
            for axis in (0..outer).rev() {
                index[axis] += 1;
                line.start += self.strides[axis];
                if index[axis] < self.lengths[axis] {
                    break;
                }
                line.start -= self.strides[axis] * std::mem::take(&mut index[axis]);
            }
            current
        })
    }

    /// Its place in the array, if it has no gaps.
    pub fn contiguous(self) -> Option<Range<usize>> {
        let mut lines = self.lines();
        let Some(line) = lines.next() else { return Some(0..0) };
        (line.stride == 1 && lines.len() == 0).then_some(line.start..line.start + line.length)
    }

    /// Copies its items of `array` to `packed`, which has room for just those.
    pub fn pack<I: Pod>(self, array: &[I], mut packed: &mut [u8]) {
        for Line { start, length, stride } in self.lines() {
            let bytes = packed.split_off_mut(..length * size_of::<I>()).expect("there is room");
            let items = &array[start..=start + (length - 1) * stride];
            if stride == 1 {
                bytes.copy_from_slice(cast_slice(items));
            } else {
                gather(items, stride, bytes);
            }
        }
    }

    /// Copies `packed` to its first items in `array`.
    pub fn unpack<I: Pod>(self, mut packed: &[u8], array: &mut [I]) {
        for Line { start, length, stride } in self.lines() {
            let bytes;
            (bytes, packed) = packed.split_at(packed.len().min(length * size_of::<I>()));
            let items = &mut array[start..=start + (length - 1) * stride];
            if stride == 1 {
                cast_slice_mut(items)[..bytes.len()].copy_from_slice(bytes);
            } else {
                scatter(bytes, items, stride);
            }
        }
    }
}

/// Copies every `stride`th of `items`, which end with one of those, to `bytes`. Whole strides make
/// a loop with no bounds check, so the last item goes apart.
fn gather<I: Pod>(items: &[I], stride: usize, bytes: &mut [u8]) {
    let (most, last) = bytes.split_at_mut(bytes.len() - size_of::<I>());
    for (to, from) in most.chunks_exact_mut(size_of::<I>()).zip(items.chunks_exact(stride)) {
        to.copy_from_slice(bytes_of(&from[0]));
    }
    last.copy_from_slice(bytes_of(&items[items.len() - 1]));
}

/// The reverse of [`gather`], for as many items as `bytes` holds.
fn scatter<I: Pod>(bytes: &[u8], items: &mut [I], stride: usize) {
    let Some(before_last) = (bytes.len() / size_of::<I>()).checked_sub(1) else { return };
    let (most, last) = bytes.split_at(before_last * size_of::<I>());
    for (from, to) in most.chunks_exact(size_of::<I>()).zip(items.chunks_exact_mut(stride)) {
        to[0] = pod_read_unaligned(from);
    }
    items[before_last * stride] = pod_read_unaligned(last);
}
