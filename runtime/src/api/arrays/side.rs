//! One neighbour's part in a halo exchange: the edge that goes to it, and the ghost cells that come.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use super::window::Window;
use crate::api::element::{element_type, inbound, outbound};
use crate::raw::{Call, Parcel, Raw, Request, SendMode, Storage};
use crate::{Comm, Item, Result};

/// An edge this large is packed straight into shared memory, if its neighbour is on this host.
/// That saves two copies of four, and costs the block's allocation.
const HAND_OVER_BYTES: usize = 8 << 10;

/// The state of the ghost cells' message.
enum Arrival {
    /// No exchange is under way.
    None,
    /// It goes to the side's buffer.
    Posted(Request),
    /// It will be handed over, and so needs no receive until it is wanted.
    Due,
}

/// Its requests come before its buffers, so that the loans end before those are freed.
pub struct Side<I, const N: usize> {
    neighbor: usize,
    /// Out and in. They say which way a message goes, since on a narrow grid one rank is several
    /// neighbours.
    pub tags: (u32, u32),
    edge: Window<N>,
    ghosts: Window<N>,
    hands_over: bool,
    send: Option<Request>,
    arrival: Arrival,
    outgoing: Storage,
    incoming: Storage,
    _item: PhantomData<I>,
}

impl<I: Item, const N: usize> Side<I, N> {
    /// `edge` and `ghosts` have the same shape.
    pub fn new(
        comm: &Comm,
        neighbor: usize,
        tags: (u32, u32),
        edge: Window<N>,
        ghosts: Window<N>,
    ) -> Self {
        let is_large = edge.count() * size_of::<I>() >= HAND_OVER_BYTES;
        let buffer = || Storage::from(bytemuck::zeroed_vec::<I>(edge.count()));
        Self {
            neighbor,
            tags,
            edge,
            ghosts,
            hands_over: is_large && comm.here("halo").hands_over_to(neighbor),
            send: None,
            arrival: Arrival::None,
            outgoing: buffer(),
            incoming: buffer(),
            _item: PhantomData,
        }
    }

    /// Sends the edge of `array`. Any earlier exchange is given up.
    pub fn start(&mut self, raw: Raw<'_>, array: &[I]) -> Result<()> {
        (self.send, self.arrival) = (None, Arrival::None);
        let to = outbound::<I>(self.neighbor, self.tags.0, SendMode::Standard);
        let bytes = self.outgoing.bytes().len();
        if self.hands_over
            && let Ok(mut block) = raw.allocate(bytes)
        {
            self.edge.pack(array, &mut block.bytes_mut()[..bytes]);
            raw.hand_over(Parcel::Shared(block), bytes, to)?;
        } else {
            self.edge.pack(array, self.outgoing.bytes_mut());
            // SAFETY: the buffer is on the heap, and is changed or freed only after the request.
            self.send = Some(unsafe { raw.isend(self.outgoing.bytes(), to) }?);
        }
        let from = inbound::<I>(self.neighbor, self.tags.1);
        self.arrival = match self.hands_over {
            true => Arrival::Due,
            // SAFETY: the buffer is on the heap, and is used or freed only after the request.
            false => Arrival::Posted(unsafe { raw.irecv(self.incoming.bytes_mut(), from) }?),
        };
        Ok(())
    }

    /// Waits for the ghost cells, if they are under way, and puts them in `array`.
    pub fn receive(&mut self, raw: Raw<'_>, array: Option<&mut [I]>) -> Result<()> {
        let (parcel, status) = match std::mem::replace(&mut self.arrival, Arrival::None) {
            Arrival::None => return Ok(()),
            Arrival::Posted(request) => (None, request.wait(&raw.call)?.0),
            Arrival::Due => {
                let (parcel, status) = raw.take_over(inbound::<I>(self.neighbor, self.tags.1))?;
                (Some(parcel), status)
            }
        };
        if status.bytes != self.incoming.bytes().len() {
            let (shape, element) = (self.ghosts.lengths, element_type::<I>());
            let (other, count) = (raw.world_rank(self.neighbor)?, status.bytes / element.size());
            let sent = format!("rank {other} sent {count} {}", element.name());
            return Err(raw.mismatch(format!("these ghost cells are {shape:?}, but {sent}")));
        }
        if let Some(array) = array {
            let packed = parcel.as_ref().map_or(self.incoming.bytes(), Parcel::bytes);
            self.ghosts.unpack(&packed[..status.bytes], array);
        }
        Ok(())
    }

    /// Waits until the edge has gone. That may need the neighbour's [`receive`](Self::receive).
    pub fn await_send(&mut self, call: &Call) -> Result<()> {
        self.send.take().map_or(Ok(()), |send| send.wait(call).map(drop))
    }
}
