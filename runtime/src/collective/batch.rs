//! Many transfers under way at once, kept without allocating.

use std::marker::PhantomData;
use std::ops::Range;

use super::Team;
use super::scratch::Scratch;
use super::team::Transfer;
use crate::engine::OpId;
use crate::error::Result;

const ID_BYTES: usize = size_of::<u32>();

/// Up to two transfers for each rank of a team. Dropping it ends their loans.
#[must_use = "it must be finished"]
pub struct Batch<'t> {
    team: &'t Team<'t>,
    ids: Scratch,
    pending: Range<usize>,
}

impl<'t> Batch<'t> {
    /// An empty one.
    pub fn new(team: &'t Team<'t>) -> Self {
        Self { team, ids: Scratch::default(), pending: 0..0 }
    }

    /// Takes over a transfer.
    #[inline]
    pub fn push(&mut self, mut transfer: Transfer<'t>) {
        let Some(OpId(id)) = transfer.id else { return };
        if self.ids.is_empty() {
            self.ids = Scratch::new(2 * self.team.size * ID_BYTES);
        }
        self.ids.as_chunks_mut().0[self.pending.end] = id.to_ne_bytes();
        self.pending.end += 1;
        transfer.id = None;
    }

    /// Starts a send to every other rank.
    #[inline]
    pub fn send_to_others(&mut self, block: impl Fn(usize) -> &'t [u8]) {
        let team = self.team;
        team.others().for_each(|to| self.push(team.send(block(to), to)));
    }

    fn take(&mut self) -> Option<Transfer<'t>> {
        let id = OpId(u32::from_ne_bytes(self.ids.as_chunks().0[self.pending.next()?]));
        Some(Transfer { team: self.team, id: Some(id), _buffer: PhantomData })
    }

    /// Awaits them all.
    pub async fn finish(mut self) -> Result<()> {
        while let Some(transfer) = self.take() {
            transfer.await?;
        }
        Ok(())
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        while self.take().is_some() {}
    }
}
