//! What a collective algorithm works with: its ranks, and sends and receives that it can await.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use super::scratch::Scratch;
use super::{Placement, Reduce};
use crate::call::Call;
use crate::engine::{Address, Fold, Key, Landing, OpId, Round, SendMode, Wanted};
use crate::error::{Error, Result};
use crate::frame::Peer;
use crate::kernel::Operand;
use crate::members::Members;
use crate::memory::{self, Readable, Writable};
use crate::progress::Rank;

/// One rank's part in one collective. Ranks are numbered in the communicator.
pub struct Team<'a> {
    /// The rank that runs it.
    pub rank: &'a Rank,
    /// All who take part.
    pub members: &'a Members,
    /// This rank's number.
    pub me: usize,
    /// How many take part.
    pub size: usize,
    /// Where they run.
    pub placement: &'a Placement,
    /// The program's call.
    pub call: &'a Call,
    /// What its messages are stamped with.
    pub round: Round,
    /// The task that it runs as. With none, an `await` blocks.
    pub task: Option<OpId>,
}

/// A send or a receive under way, which borrows its buffer. Dropping it ends the loan.
///
/// It must not be leaked, which is why the type stays inside the crate.
#[must_use = "it must be awaited"]
pub struct Transfer<'a> {
    pub(super) team: &'a Team<'a>,
    pub(super) id: Option<OpId>,
    pub(super) _buffer: PhantomData<&'a [u8]>,
}

#[cold]
#[inline(never)]
fn failed(error: Error) -> Error {
    error
}

impl Team<'_> {
    /// Runs an algorithm to its end, for a team that is no task.
    #[inline(always)]
    pub fn run<T>(&self, algorithm: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = pin!(algorithm).poll(&mut Context::from_waker(Waker::noop()));
        drop(self.rank.resume());
        match outcome {
            // Taken apart, since copying it whole would wait for the stores of the last frame.
            Poll::Ready(Ok(value)) => Ok(value),
            Poll::Ready(Err(error)) => Err(failed(error)),
            Poll::Pending => unreachable!("only a task is ever pending"),
        }
    }

    #[inline(always)]
    fn peer(&self, rank: usize) -> Peer {
        self.members.peer(rank).expect("algorithms stay among their ranks")
    }

    /// What matches this collective's messages from a rank.
    #[inline(always)]
    fn key(&self, from: usize) -> Key {
        Key::new(self.round.context, Some(self.peer(from)), Some(self.round.sequence))
    }

    #[inline(always)]
    fn transfer(&self, id: Option<OpId>) -> Transfer<'_> {
        Transfer { team: self, id, _buffer: PhantomData }
    }

    #[inline(always)]
    fn start_send<'t>(&'t self, data: &'t [u8], to: usize, mode: SendMode) -> Transfer<'t> {
        // SAFETY: the transfer borrows the data, and recalls the operation when it is dropped.
        self.transfer(self.post_send(unsafe { Readable::new(data) }, to, mode))
    }

    #[inline(always)]
    fn address(&self, to: usize) -> Address {
        let Round { label, context, sequence: tag, stamp } = self.round;
        Address { label, context, to: self.peer(to), tag, stamp }
    }

    fn post_send(&self, data: Readable, to: usize, mode: SendMode) -> Option<OpId> {
        let (address, state) = (self.address(to), &mut *self.rank.step());
        let id = state.engine.send(&mut state.transport, address, mode, data);
        state.note_send(address.to);
        id
    }

    #[inline(always)]
    fn post_receive(&self, landing: Landing, from: usize) -> OpId {
        let (Round { label, stamp, .. }, key) = (self.round, self.key(from));
        let mut state = self.rank.step();
        let id = state.engine.receive(label, key, stamp, landing);
        state.flush();
        id
    }

    fn post_into(&self, buffer: Writable, from: usize, is_cold: bool) -> OpId {
        self.post_receive(
            if is_cold { Landing::Cold(buffer) } else { Landing::Buffer(buffer, 0) },
            from,
        )
    }

    /// Starts a send. Messages to one rank are received in the order sent.
    #[inline]
    pub fn send<'t>(&'t self, data: &'t [u8], to: usize) -> Transfer<'t> {
        self.start_send(data, to, SendMode::Standard)
    }

    /// As [`send`](Self::send), but the data goes only once its receive has started.
    pub fn send_held<'t>(&'t self, data: &'t [u8], to: usize) -> Transfer<'t> {
        let (address, state) = (self.address(to), &mut *self.rank.step());
        // SAFETY: as in `start_send`.
        let id =
            state.engine.send_held(&mut state.transport, address, unsafe { Readable::new(data) });
        state.note_send(address.to);
        self.transfer(id)
    }

    /// Sends data that is free again at once. Whatever cannot go now is copied.
    #[inline]
    pub fn send_copy(&self, data: &[u8], to: usize) {
        drop(self.start_send(data, to, SendMode::Buffered));
    }

    /// Starts a receive of exactly as many bytes as `buffer` has.
    #[inline]
    pub fn receive<'t>(&'t self, buffer: &'t mut [u8], from: usize) -> Transfer<'t> {
        self.receive_block(buffer, from, false)
    }

    /// The same for a block of an output, which may be [cold](super::table::is_cold).
    #[inline]
    pub fn receive_block<'t>(
        &'t self,
        block: &'t mut [u8],
        from: usize,
        is_cold: bool,
    ) -> Transfer<'t> {
        // SAFETY: the transfer borrows the block, and recalls the operation when it is dropped.
        self.transfer(Some(self.post_into(unsafe { Writable::new(block) }, from, is_cold)))
    }

    /// Gives `land` the next message from a rank, if it has so many bytes and this call may wait for
    /// it [directly](crate::progress::Entered::receive_directly).
    #[inline(always)]
    fn receive_directly(&self, room: usize, from: usize, land: impl FnMut(&[u8])) -> bool {
        let Round { label, stamp, .. } = self.round;
        let wanted = Wanted { label, key: self.key(from), stamp, room, item: 0 };
        self.task.is_none() && self.rank.step().receive_directly(&wanted, land).is_some()
    }

    /// As [`receive`](Self::receive), for an algorithm that starts nothing else before it awaits this.
    #[inline(always)]
    pub fn receive_now<'t>(&'t self, buffer: &'t mut [u8], from: usize) -> Transfer<'t> {
        match self.receive_directly(buffer.len(), from, |payload| memory::copy_in(buffer, payload))
        {
            true => self.transfer(None),
            false => self.receive(buffer, from),
        }
    }

    /// As [`receive`](Self::receive), and awaiting it gives the buffer back.
    pub fn receive_to_use<'t>(
        &'t self,
        buffer: &'t mut [u8],
        from: usize,
    ) -> impl Future<Output = Result<&'t [u8]>> {
        let mut buffer = std::ptr::NonNull::from(buffer);
        // SAFETY: this is the borrow that was given, and it is used again only after the transfer.
        let transfer = self.receive(unsafe { buffer.as_mut() }, from);
        // SAFETY: as above.
        async move { transfer.await.map(|()| unsafe { buffer.as_ref() }) }
    }

    /// Sends and receives at once.
    #[inline]
    pub async fn exchange(
        &self,
        data: &[u8],
        to: usize,
        buffer: &mut [u8],
        from: usize,
    ) -> Result<()> {
        let send = self.send(data, to);
        self.receive_now(buffer, from).await?;
        send.await
    }

    /// The rank so many places after this one, round a ring. `distance` is at most the size.
    #[inline(always)]
    pub fn ahead(&self, distance: usize) -> usize {
        let rank = self.me + distance;
        if rank < self.size { rank } else { rank - self.size }
    }

    /// The rank so many places before this one.
    #[inline(always)]
    pub fn behind(&self, distance: usize) -> usize {
        self.ahead(self.size - distance)
    }

    /// The other ranks, from the next one on, so that not all turn to the same rank first.
    #[inline(always)]
    pub fn others(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        (self.me + 1..self.size).chain(0..self.me)
    }

    /// Receives a partial result and combines it with `own` into `output`. The operand from the
    /// lower rank goes on the left.
    #[inline]
    pub fn receive_and_combine(
        &self,
        output: &mut [u8],
        own: Operand<'_>,
        from: usize,
        operator: &dyn Reduce,
    ) -> impl Future<Output = Result<()>> {
        self.receive_beside(output, own, from, from < self.me, operator)
    }

    /// The same, where `own` stands for other ranks than this one.
    #[inline]
    pub async fn receive_beside(
        &self,
        output: &mut [u8],
        own: Operand<'_>,
        from: usize,
        from_left: bool,
        operator: &dyn Reduce,
    ) -> Result<()> {
        if let Some(kernel) = operator.kernel() {
            let bytes = output.len();
            let fold = |payload: &[u8]| kernel.fold(output, own, payload, from_left);
            if self.receive_directly(bytes, from, fold) {
                return Ok(());
            }
            // SAFETY: the transfer ends or is dropped inside this function, which borrows both.
            let (output, own) = unsafe {
                let own = match own {
                    Operand::Output => None,
                    Operand::Bytes(own) => Some(Readable::new(own)),
                };
                (Writable::new(output), own)
            };
            let landing = Landing::Fold(Fold { output, own, from_left, kernel });
            return self.transfer(Some(self.post_receive(landing, from))).await;
        }
        let mut scratch = Scratch::new(output.len());
        self.receive_now(&mut scratch, from).await?;
        let theirs = Operand::Bytes(&scratch);
        let (left, right) = if from_left { (theirs, own) } else { (own, theirs) };
        operator.apply(output, left, right);
        Ok(())
    }
}

impl Future for Transfer<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<()>> {
        let Some(id) = self.id else { return Poll::Ready(Ok(())) };
        let outcome = std::task::ready!(self.team.conclude(id));
        self.id = None;
        Poll::Ready(outcome.map_err(|error| *error))
    }
}

impl Team<'_> {
    /// Lets go of an operation once it is done, or once the rank has been stopped.
    fn conclude(&self, id: OpId) -> Poll<Result<(), Box<Error>>> {
        let mut state = self.rank.step();
        match self.task {
            None => state.await_one(self.call, id).inspect_err(|_| state.engine.recall(id))?,
            Some(_) if state.engine.operations[id].done => {}
            Some(task) => {
                state.tasks.suspend(task, id);
                return Poll::Pending;
            }
        }
        state.note_operation(id);
        Poll::Ready(state.engine.operations.take(id).map(drop))
    }
}

impl Drop for Transfer<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.team.rank.step().engine.recall(id);
        }
    }
}
