//! Messages from and into data that is not contiguous, which the library packs.

use super::HAND_OVER_BYTES;
use crate::api::element::{bytes, bytes_mut, element_type, inbound, outbound};
use crate::api::request::unpack_buffer;
use crate::collective::Scratch;
use crate::heap::Block;
use crate::raw::{self, Inbound, Outbound, Parcel, Raw, SendMode};
use crate::{Comm, Data, Item, Request, Result, Source, Status, Tag, Threading};

/// Items that may have gaps between them: a [`View`](crate::View), an `ndarray` array or view, or
/// any [`Data`]. They travel as a plain run of items, so the other rank may use a slice.
pub trait Strided {
    /// What it is made of.
    type Item: Item;

    /// How many there are.
    fn item_count(&self) -> usize;

    /// All of them, if they lie in order with no gaps.
    fn contiguous(&self) -> Option<&[Self::Item]>;

    /// Copies their bytes to `packed`, which has room for just those.
    fn pack(&self, packed: &mut [u8]);
}

/// [`Strided`] data that can be received into.
pub trait StridedMut: Strided {
    /// All the items, if they lie in order with no gaps.
    fn contiguous_mut(&mut self) -> Option<&mut [Self::Item]>;

    /// Sets the first items from their bytes.
    fn unpack(&mut self, packed: &[u8]);
}

impl<D: Data + ?Sized> Strided for D {
    type Item = D::Item;

    fn item_count(&self) -> usize {
        self.items().len()
    }

    fn contiguous(&self) -> Option<&[D::Item]> {
        Some(self.items())
    }

    fn pack(&self, packed: &mut [u8]) {
        packed.copy_from_slice(bytes(self));
    }
}

impl<D: Data + ?Sized> StridedMut for D {
    fn contiguous_mut(&mut self) -> Option<&mut [D::Item]> {
        Some(self.items_mut())
    }

    fn unpack(&mut self, packed: &[u8]) {
        bytes_mut(self)[..packed.len()].copy_from_slice(packed);
    }
}

fn packed_size<V: Strided + ?Sized>(view: &V) -> usize {
    view.item_count() * size_of::<V::Item>()
}

fn room_for<V: Strided + ?Sized>(view: &V) -> Scratch {
    Scratch::new(packed_size(view))
}

/// A copy of the view's items.
pub(super) fn copied<V: Strided + ?Sized>(view: &V) -> Vec<V::Item> {
    let mut items = bytemuck::zeroed_vec(view.item_count());
    view.pack(bytes_mut(&mut items));
    items
}

/// Calls `read` with the view's bytes, packed if need be.
pub(super) fn packed<V: Strided + ?Sized, T>(view: &V, read: impl FnOnce(&[u8]) -> T) -> T {
    if let Some(items) = view.contiguous() {
        return read(bytes(items));
    }
    let mut scratch = room_for(view);
    view.pack(&mut scratch);
    read(&scratch)
}

/// Calls `receive` with room for the view's bytes, and puts those that it fills in the view.
fn filled<V: StridedMut + ?Sized>(
    view: &mut V,
    receive: impl FnOnce(&mut [u8]) -> Result<raw::Status>,
) -> Result<Status> {
    let status = if let Some(items) = view.contiguous_mut() {
        receive(bytes_mut(items))?
    } else {
        let mut scratch = room_for(view);
        receive(&mut scratch).inspect(|status| view.unpack(&scratch[..status.bytes]))?
    };
    Ok(Status::counting(status, size_of::<V::Item>()))
}

impl Raw<'_> {
    /// Shared memory to pack so many `bytes` in, if they go to the rank that answers them. A
    /// hand-over waits for nothing, so only that answer keeps blocks from piling up.
    fn block_to_swap(&self, bytes: usize, to: &Outbound, from: &Inbound) -> Option<Block> {
        let peer = to.dest.filter(|&dest| from.source == Source::Rank(dest))?;
        let is_worth_it = bytes >= HAND_OVER_BYTES && self.hands_over_to(peer);
        is_worth_it.then(|| self.allocate(bytes).ok())?
    }

    /// Receives into a view, straight from the sender's block if the message is one.
    fn take_over_view<V: StridedMut + ?Sized>(
        &self,
        view: &mut V,
        from: Inbound,
    ) -> Result<Status> {
        // Only a plain receive refuses a message that is too long, so this looks first. That
        // needs a rank in which no other thread can take the message in between.
        if view.contiguous().is_none()
            && self.group.rank.threading == Threading::Funneled
            && let Some((status, _)) = self.probe(from.source, from.tag, true)?
            && status.bytes <= packed_size(view)
        {
            let (parcel, status) = self.take_over(from)?;
            view.unpack(&parcel.bytes()[..status.bytes]);
            return Ok(Status::counting(status, size_of::<V::Item>()));
        }
        filled(view, |buffer| self.recv(buffer, from))
    }
}

impl Comm {
    /// As [`send`](Self::send), from data that may have gaps.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let matrix = [1.0, 2.0, 3.0, 4.0];
    /// match world.rank() {
    ///     0 => world.send_view(&pcdp::View::new(&matrix, [2, 2]).at(1, 0), 1, 0)?,
    ///     _ => assert_eq!(world.recv_vec::<f64>(0, 0)?.0, [1.0, 3.0]),
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn send_view<V: Strided + ?Sized>(
        &self,
        view: &V,
        dest: impl Into<Option<usize>>,
        tag: u32,
    ) -> Result<()> {
        let (raw, to) =
            (self.here("send_view"), outbound::<V::Item>(dest, tag, SendMode::Synchronous));
        packed(view, |data| raw.send(data, to))
    }

    /// As [`recv`](Self::recv), into data that may have gaps.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let mut matrix = [0; 4];
    /// if world.rank() == 0 {
    ///     world.send(&[7, 8], 1, 0)?;
    /// } else {
    ///     world.recv_view(&mut pcdp::View::new_mut(&mut matrix, [2, 2]).at(1, 1), 0, 0)?;
    ///     assert_eq!(matrix, [0, 7, 0, 8]);
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn recv_view<V: StridedMut + ?Sized>(
        &self,
        view: &mut V,
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<Status> {
        let (raw, from) = (self.here("recv_view"), inbound::<V::Item>(source, tag));
        filled(view, |buffer| raw.recv(buffer, from))
    }

    /// Packs `view` now, and starts sending it. The array is free at once, even to receive into.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// use pcdp::View;
    /// let (other, mut matrix) = (1 - world.rank(), [world.rank(); 4]);
    /// let sent = world.isend_view(&View::new(&matrix, [2, 2]).at(1, 0), other, 0)?;
    /// world.recv_view(&mut View::new_mut(&mut matrix, [2, 2]).at(1, 1), other, 0)?;
    /// sent.wait()?;
    /// assert_eq!(matrix, [world.rank(), other, world.rank(), other]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn isend_view<V: Strided + ?Sized>(
        &self,
        view: &V,
        dest: impl Into<Option<usize>>,
        tag: u32,
    ) -> Result<Request<Vec<V::Item>>> {
        let to = outbound::<V::Item>(dest, tag, SendMode::Standard);
        Request::sending(self.here("isend_view"), copied(view).into(), to, unpack_buffer)
    }

    /// As [`sendrecv`](Self::sendrecv), from and into data that may have gaps.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let (other, matrix, mut column) = (1 - world.rank(), [1, 2, 3, 4], [0; 2]);
    /// let mine = pcdp::View::new(&matrix, [2, 2]).at(1, world.rank());
    /// world.sendrecv_view(&mine, other, 0, &mut column, other, 0)?;
    /// assert_eq!(column, [[1, 3], [2, 4]][other]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn sendrecv_view<V: Strided + ?Sized, W: StridedMut + ?Sized>(
        &self,
        view: &V,
        dest: impl Into<Option<usize>>,
        send_tag: u32,
        into: &mut W,
        source: impl Into<Source>,
        recv_tag: impl Into<Tag>,
    ) -> Result<Status> {
        let (raw, from) = (self.here("sendrecv_view"), inbound::<W::Item>(source, recv_tag));
        let to = outbound::<V::Item>(dest, send_tag, SendMode::Standard);
        let size = packed_size(view);
        if view.contiguous().is_none()
            && let Some(mut block) = raw.block_to_swap(size, &to, &from)
        {
            view.pack(&mut block.bytes_mut()[..size]);
            raw.hand_over(Parcel::Shared(block), size, to)?;
            return raw.take_over_view(into, from);
        }
        packed(view, |data| filled(into, |buffer| raw.sendrecv(data, to, buffer, from)))
    }

    /// As [`bcast`](Self::bcast), on data that may have gaps.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let mut matrix = [world.rank(); 4];
    /// world.bcast_view(&mut pcdp::View::new_mut(&mut matrix, [2, 2]).at(1, 0), 2)?;
    /// assert_eq!(matrix, [2, world.rank(), 2, world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn bcast_view<V: StridedMut + ?Sized>(&self, view: &mut V, root: usize) -> Result<()> {
        let (raw, element) = (self.here("bcast_view"), element_type::<V::Item>());
        if let Some(items) = view.contiguous_mut() {
            return raw.bcast(bytes_mut(items), element, root);
        }
        let (mut scratch, is_root) = (room_for(view), self.rank() == root);
        if is_root {
            view.pack(&mut scratch);
        }
        raw.bcast(&mut scratch, element, root)?;
        if !is_root {
            view.unpack(&scratch);
        }
        Ok(())
    }
}
