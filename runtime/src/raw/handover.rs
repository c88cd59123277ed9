//! Sending and receiving blocks of shared memory.

use super::{Inbound, Outbound, Raw, Status, Storage};
use crate::engine::Landing;
use crate::heap::Block;
use crate::{Error, Result, Source};

/// The memory of a buffer that can be handed over.
pub(crate) enum Parcel {
    /// In the host's heap.
    Shared(Block),
    /// The rank's own, because it came as an ordinary message.
    Private(Storage),
}

impl Parcel {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Shared(block) => block.bytes(),
            Self::Private(storage) => storage.bytes(),
        }
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Shared(block) => block.bytes_mut(),
            Self::Private(storage) => storage.bytes_mut(),
        }
    }
}

impl Raw<'_> {
    pub(crate) fn allocate(&self, bytes: usize) -> Result<Block> {
        let rank = &self.group.rank;
        rank.heap.allocate(bytes).map_err(|error| Error::OutOfMemory(rank.fault(&self.call, error)))
    }

    /// Whether a block would go to a member by its name alone.
    pub(crate) fn hands_over_to(&self, rank: usize) -> bool {
        let (state, peer) = (self.group.rank.step(), self.group.members.peer(rank));
        peer.is_some_and(|it| state.engine.hands_over(it) && state.transport.shm.is_neighbour(it))
    }

    /// Sends the first `bytes` of a parcel: by its name to a neighbour, and otherwise as `to` says.
    pub(crate) fn hand_over(&self, parcel: Parcel, bytes: usize, to: Outbound) -> Result<()> {
        let heap = &self.group.rank.heap;
        let mut state = self.group.rank.resume();
        state.admit(&self.call)?;
        let Some(address) = self.address(&mut state, to)? else { return Ok(()) };
        let by_name =
            state.engine.hands_over(address.to) && state.transport.shm.is_neighbour(address.to);
        let block = match parcel {
            Parcel::Shared(block) if by_name && std::sync::Arc::ptr_eq(block.heap(), heap) => block,
            // One copy now, and none as it is passed on.
            _ if by_name && let Ok(mut block) = heap.allocate(bytes) => {
                block.bytes_mut()[..bytes].copy_from_slice(&parcel.bytes()[..bytes]);
                block
            }
            _ => {
                drop(state);
                return self.send(&parcel.bytes()[..bytes], to);
            }
        };
        let state = &mut *state;
        state.engine.hand_over(&mut state.transport, address, block, bytes);
        state.note_send(address.to);
        Ok(())
    }

    /// Receives a message of any size, with no copy if it was handed over on this host.
    pub(crate) fn take_over(&self, from: Inbound) -> Result<(Parcel, Status)> {
        let mut state = self.group.rank.resume();
        state.admit(&self.call)?;
        let Some(key) = self.key(from.source, from.tag)? else {
            return Ok((Parcel::Private(Storage::default()), Status::EMPTY));
        };
        let wanted = self.wanted(&mut state, key, &from, usize::MAX);
        let mut taken = None;
        let tag = state.take_directly(&wanted, |expectation, header, _| {
            taken = expectation
                .takes_block(&self.group.rank.heap, header)
                .zip(Some(header.bytes as usize));
            taken.is_some()
        });
        if let (Some((block, bytes)), Some(tag), Source::Rank(source)) = (taken, tag, from.source) {
            return Ok((Parcel::Shared(block), Status { source, tag, bytes }));
        }
        let id = self.post(&mut state, key, &from, Landing::Adopt(from.item));
        state.await_one(&self.call, id).inspect_err(|_| state.engine.recall(id))?;
        let parcel = match state.engine.operations[id].block.take() {
            Some(block) => Parcel::Shared(block),
            None => Parcel::Private(state.engine.take_storage(id).unwrap_or_default()),
        };
        Ok((parcel, self.complete(&mut state, id)?))
    }
}
