//! One neighbour's part in a halo exchange: the edge that goes to it, and the ghost cells that come.
//! It knows nothing of grids, and takes it that the neighbour's face is as large as its own.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use bytemuck::{cast_slice, cast_slice_mut};

use super::HAND_OVER_BYTES;
use super::window::Window;
use crate::api::element::{inbound, outbound};
use crate::heap::Block;
use crate::raw::{Call, Inbound, Outbound, Parcel, Raw, Request, SendMode, Storage};
use crate::{Comm, Item, Result};

/// Whom a side talks to. The tags say which way a message goes, since on a narrow grid one rank is
/// several neighbours.
#[derive(Clone, Copy)]
pub struct Neighbor {
    pub rank: usize,
    pub tag_out: u32,
    pub tag_in: u32,
}

/// How the faces travel.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    /// The receive is posted at the start, so that the face can arrive while the program computes.
    Posted,
    /// A face waits in the host's shared memory until it is wanted, so no request is left standing.
    Buffered,
    /// The same, in a block of its own.
    HandedOver,
}

/// The state of the ghost cells' message.
enum Arrival {
    /// No exchange is under way.
    None,
    /// It goes to the side's buffer.
    Posted(Request),
    /// It has no receive yet.
    Due,
}

/// Its requests come before its buffers, so that the loans end before those are freed.
pub struct Side<I, const N: usize> {
    pub neighbor: Neighbor,
    edge: Window<N>,
    ghosts: Window<N>,
    way: Way,
    send: Option<Request>,
    arrival: Arrival,
    /// What the last face came in. The next goes out in it, since its lines are in this core's cache.
    spare: Option<Block>,
    outgoing: Storage,
    incoming: Storage,
    _item: PhantomData<I>,
}

impl<I: Item, const N: usize> Side<I, N> {
    /// `edge` and `ghosts` have the same shape.
    pub fn new(comm: &Comm, neighbor: Neighbor, edge: Window<N>, ghosts: Window<N>) -> Self {
        let way = if !comm.here("halo").hands_over_to(neighbor.rank) {
            Way::Posted
        } else if edge.count() * size_of::<I>() < HAND_OVER_BYTES {
            Way::Buffered
        } else {
            Way::HandedOver
        };
        let buffer = || Storage::from(bytemuck::zeroed_vec::<I>(edge.count()));
        Self {
            neighbor,
            edge,
            ghosts,
            way,
            send: None,
            arrival: Arrival::None,
            spare: None,
            outgoing: buffer(),
            incoming: buffer(),
            _item: PhantomData,
        }
    }

    fn outbound(&self) -> Outbound {
        outbound::<I>(self.neighbor.rank, self.neighbor.tag_out, SendMode::Standard)
    }

    fn inbound(&self) -> Inbound {
        inbound::<I>(self.neighbor.rank, self.neighbor.tag_in)
    }

    /// Sends the edge of `array`. Any earlier exchange is given up.
    pub fn start(&mut self, raw: Raw<'_>, array: &[I]) -> Result<()> {
        (self.send, self.arrival) = (None, Arrival::None);
        if self.way != Way::Posted {
            self.deposit(raw, array)?;
            self.arrival = Arrival::Due;
            return Ok(());
        }
        let (to, from) = (self.outbound(), self.inbound());
        self.edge.pack(array, self.outgoing.bytes_mut());
        // SAFETY: the buffer is on the heap, and is changed or freed only after the request.
        self.send = Some(unsafe { raw.isend(self.outgoing.bytes(), to) }?);
        // SAFETY: the buffer is on the heap, and is used or freed only after the request.
        self.arrival = Arrival::Posted(unsafe { raw.irecv(self.incoming.bytes_mut(), from) }?);
        Ok(())
    }

    /// Sends the edge so that nothing has to wait for the neighbour's receive, which comes late.
    fn deposit(&mut self, raw: Raw<'_>, array: &[I]) -> Result<()> {
        let (to, bytes) = (self.outbound(), self.outgoing.bytes().len());
        if self.way == Way::HandedOver
            && let Some(mut block) = self.spare.take().or_else(|| raw.allocate(bytes).ok())
        {
            self.edge.pack(array, &mut block.bytes_mut()[..bytes]);
            return raw.hand_over(Parcel::Shared(block), bytes, to);
        }
        let data = match self.edge.contiguous() {
            Some(run) => cast_slice(&array[run]),
            None => {
                self.edge.pack(array, self.outgoing.bytes_mut());
                self.outgoing.bytes()
            }
        };
        // SAFETY: the request is dropped at once. A send that is not over goes on from a copy.
        unsafe { raw.isend(data, to) }.map(drop)
    }

    /// Waits for the ghost cells, if they are under way, and puts them in `array`.
    pub fn receive(&mut self, raw: Raw<'_>, array: Option<&mut [I]>) -> Result<()> {
        let (from, mut parcel) = (self.inbound(), None);
        match std::mem::replace(&mut self.arrival, Arrival::None) {
            Arrival::None => return Ok(()),
            Arrival::Posted(request) => _ = request.wait(&raw.call)?,
            Arrival::Due if self.way == Way::HandedOver => parcel = Some(raw.take_over(from)?.0),
            Arrival::Due => {
                if let Some(run) = self.ghosts.contiguous()
                    && let Some(array) = array
                {
                    return raw.recv(cast_slice_mut(&mut array[run]), from).map(drop);
                }
                raw.recv(self.incoming.bytes_mut(), from)?;
            }
        }
        if let Some(array) = array {
            self.ghosts.unpack(parcel.as_ref().map_or(self.incoming.bytes(), Parcel::bytes), array);
        }
        if let Some(Parcel::Shared(block)) = parcel {
            self.spare = Some(block);
        }
        Ok(())
    }

    /// Waits until the edge has gone.
    pub fn await_send(&mut self, call: &Call) -> Result<()> {
        self.send.take().map_or(Ok(()), |send| send.wait(call).map(drop))
    }
}
