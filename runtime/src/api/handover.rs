//! Buffers in the host's shared memory, which are sent by giving them up.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::element::{inbound, outbound, sealed};
use crate::frame::Peer;
use crate::heap::{Heap, SMALLEST_BYTES};
use crate::raw::{Call, Parcel, SendMode};
use crate::{Comm, Data, Error, Fault, Item, Result, Source, Status, Tag};

/// A growable array in the host's shared memory. It derefs to a slice, and any call takes it as
/// data; [`Comm::hand_over`] sends it with no copy. Its memory is reused once it is dropped.
///
/// What has been handed over cannot be touched:
///
/// ```compile_fail,E0382
/// let world = pcdp::init().unwrap();
/// let mut buffer = world.shared_vec::<u8>(4).unwrap();
/// world.hand_over(buffer, 0, 0).unwrap();
/// buffer[0] = 1;
/// ```
pub struct SharedVec<I> {
    parcel: Parcel,
    length: usize,
    /// Where it grows. `None` is the heap of its block.
    home: Option<Arc<Heap>>,
    rank: Peer,
    _items: PhantomData<I>,
}

impl Comm {
    /// A buffer of `length` zeros in the host's shared memory. It is an error if the host's ranks
    /// together would hold more than `--shared-limit`, which is half its memory unless set. Each
    /// buffer counts as the next power of two.
    ///
    /// ```
    /// # pcdp::testing::run(1, |world| {
    /// let mut squares = world.shared_vec::<u64>(0)?;
    /// for n in 0..100 {
    ///     squares.push(n * n)?;
    /// }
    /// assert_eq!(squares[9], 81);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn shared_vec<I: Item>(&self, length: usize) -> Result<SharedVec<I>> {
        let block = self.here("shared_vec").allocate(length.saturating_mul(size_of::<I>()))?;
        let mut buffer = self.wrap(Parcel::Shared(block), length);
        buffer.fill(I::zeroed());
        Ok(buffer)
    }

    #[inline]
    fn wrap<I>(&self, parcel: Parcel, length: usize) -> SharedVec<I> {
        const { assert!(align_of::<I>() <= SMALLEST_BYTES, "the item's alignment is too large") };
        let rank = &self.group.rank;
        let home = matches!(parcel, Parcel::Private(_)).then(|| rank.heap.clone());
        SharedVec { parcel, length, home, rank: rank.me, _items: PhantomData }
    }

    /// Sends a buffer by giving it up. On a host that takes no copy and returns at once. Between
    /// hosts, and under `--strict`, it is a [`send_eager`](Self::send_eager). Any receive can take it.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// if world.rank() == 0 {
    ///     let mut image = world.shared_vec::<f32>(1 << 20)?;
    ///     image.fill(0.5);
    ///     world.hand_over(image, 1, 0)?;
    /// } else {
    ///     let (image, _) = world.take_over::<f32>(0, 0)?;
    ///     assert_eq!((image.len(), image[7]), (1 << 20, 0.5));
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    #[inline]
    pub fn hand_over<I: Item>(
        &self,
        buffer: SharedVec<I>,
        dest: impl Into<Option<usize>>,
        tag: u32,
    ) -> Result<()> {
        let to = outbound::<I>(dest, tag, SendMode::Standard);
        self.here("hand_over").hand_over(buffer.parcel, buffer.length * size_of::<I>(), to)
    }

    /// Receives a message of any length, with no copy if it was [handed over](Self::hand_over) on
    /// this host.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// match world.rank() {
    ///     0 => world.send(&[1_u8, 2], 1, 0)?,
    ///     _ => assert_eq!(*world.take_over::<u8>(0, 0)?.0, [1, 2]),
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    #[inline]
    pub fn take_over<I: Item>(
        &self,
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<(SharedVec<I>, Status)> {
        let (parcel, status) = self.here("take_over").take_over(inbound::<I>(source, tag))?;
        let status = Status::counting(status, size_of::<I>());
        Ok((self.wrap(parcel, status.count), status))
    }
}

impl<I: Item> SharedVec<I> {
    /// How many items it can hold without moving.
    pub fn capacity(&self) -> usize {
        self.parcel.bytes().len() / size_of::<I>()
    }

    /// Makes room for `additional` more items. On an error the buffer is unchanged.
    #[track_caller]
    #[inline]
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        match self.length.saturating_add(additional) {
            wanted if wanted <= self.capacity() => Ok(()),
            wanted => self.grow(wanted, &Call::here("SharedVec::reserve")),
        }
    }

    #[cold]
    fn grow(&mut self, wanted: usize, call: &Call) -> Result<()> {
        let heap = match (&self.parcel, &self.home) {
            (Parcel::Shared(block), _) => block.heap(),
            (Parcel::Private(_), home) => home.as_ref().expect("a private buffer has a home"),
        };
        let block = heap.allocate(wanted.saturating_mul(size_of::<I>()));
        let mut block =
            block.map_err(|error| Error::OutOfMemory(Fault::new(self.rank, call, error)))?;
        let bytes = self.length * size_of::<I>();
        block.bytes_mut()[..bytes].copy_from_slice(&self.parcel.bytes()[..bytes]);
        self.parcel = Parcel::Shared(block);
        Ok(())
    }

    /// Adds items at the end.
    #[track_caller]
    #[inline]
    pub fn extend_from_slice(&mut self, items: &[I]) -> Result<()> {
        self.reserve(items.len())?;
        let start = self.length;
        self.length += items.len();
        self[start..].copy_from_slice(items);
        Ok(())
    }

    /// Adds an item at the end.
    #[track_caller]
    #[inline]
    pub fn push(&mut self, item: I) -> Result<()> {
        self.extend_from_slice(&[item])
    }

    /// Takes the last item off.
    pub fn pop(&mut self) -> Option<I> {
        let last = *self.last()?;
        self.length -= 1;
        Some(last)
    }

    /// Sets the length, with `item` in any new places.
    #[track_caller]
    pub fn resize(&mut self, length: usize, item: I) -> Result<()> {
        self.reserve(length.saturating_sub(self.length))?;
        let start = std::mem::replace(&mut self.length, length).min(length);
        self[start..].fill(item);
        Ok(())
    }

    /// Drops the items past `length`.
    pub fn truncate(&mut self, length: usize) {
        self.length = self.length.min(length);
    }

    /// Drops all items, and keeps the memory.
    pub fn clear(&mut self) {
        self.length = 0;
    }
}

impl<I: Item> Deref for SharedVec<I> {
    type Target = [I];

    #[inline]
    fn deref(&self) -> &[I] {
        // An empty private buffer has no aligned address.
        bytemuck::try_cast_slice(&self.parcel.bytes()[..self.length * size_of::<I>()])
            .unwrap_or(&[])
    }
}

impl<I: Item> DerefMut for SharedVec<I> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [I] {
        let bytes = &mut self.parcel.bytes_mut()[..self.length * size_of::<I>()];
        bytemuck::try_cast_slice_mut(bytes).unwrap_or(&mut [])
    }
}

impl<I: Item> sealed::Data for SharedVec<I> {}
impl<I: Item> Data for SharedVec<I> {
    type Item = I;

    fn items(&self) -> &[I] {
        self
    }

    fn items_mut(&mut self) -> &mut [I] {
        self
    }
}

impl<I: Item + std::fmt::Debug> std::fmt::Debug for SharedVec<I> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (**self).fmt(f)
    }
}
