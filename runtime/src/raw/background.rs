//! Starting a collective that goes on while the program computes, as one of the rank's tasks.
#![allow(unsafe_code)]

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::{Builtin, Call, Collective, ElementType, Operand, Raw, Request, Storage, Terms};
use crate::Result;
use crate::collective::{Placement, Team};
use crate::engine::{OpId, Round};
use crate::members::Members;
use crate::progress::Rank;

/// What a collective that runs in the background owns, to make its [`Team`] from.
pub(crate) struct Background {
    rank: Arc<Rank>,
    members: Arc<Members>,
    placement: Arc<Placement>,
    me: usize,
    call: Call,
    round: Round,
    task: OpId,
}

impl Background {
    pub fn team(&self) -> Team<'_> {
        let Self { ref rank, ref members, ref placement, me, ref call, round, task } = *self;
        Team { rank, members, me, size: members.len(), placement, call, round, task: Some(task) }
    }
}

/// A future that the caller of [`Raw::start`] has vouched for.
struct AnyThread<F>(F);

// SAFETY: of all that a collective holds, only its operator may be tied to a thread, and `start`
// asks for one that is not.
unsafe impl<F> Send for AnyThread<F> {}

impl<F: Future> Future for AnyThread<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        // SAFETY: the field is never moved out.
        unsafe { self.map_unchecked_mut(|this| &mut this.0) }.poll(context)
    }
}

impl Raw<'_> {
    /// Starts a non-blocking collective. Its request gives back the storage that it ends with.
    pub(crate) fn in_background<F>(
        &self,
        terms: Terms,
        body: impl FnOnce(Background) -> F,
    ) -> Result<Request>
    where
        F: Future<Output = Result<Storage>> + Send + 'static,
    {
        let team = self.team(terms)?;
        let (group, call, round) = (self.group, self.call, team.round);
        let task = group.rank.step().engine.start_task(&round);
        let (rank, members) = (group.rank.clone(), group.members.clone());
        let (me, placement) = (group.me, group.placement.clone());
        let body = Box::pin(body(Background { rank, members, placement, me, call, round, task }));
        let mut state = group.rank.resume();
        state.tasks.add(task, call, body);
        state.run_tasks();
        Ok(Request::pending(group, task, &state))
    }

    /// Starts a collective, which goes on while the program computes. It keeps `owned`, which may
    /// hold its buffers, and its request gives that back.
    ///
    /// # Safety
    /// Until the request is done or the rank has finished, all that `collective` borrows must stay
    /// in place and be used by nothing else. Dropping the request does not end that loan. The
    /// operator must be fit to call from any thread.
    pub unsafe fn start(
        &self,
        collective: Collective<'_>,
        element: &'static ElementType,
        owned: Storage,
    ) -> Result<Request> {
        let terms = collective.terms(self, element)?.in_background();
        // SAFETY: the caller's promise stands in for the lifetime.
        let collective =
            unsafe { std::mem::transmute::<Collective<'_>, Collective<'static>>(collective) };
        self.in_background(terms, |background| {
            AnyThread(async move {
                collective.run(&background.team()).await?;
                Ok(owned)
            })
        })
    }

    /// Starts a collective in place on `data`, which its request gives back.
    fn start_owning(
        &self,
        mut data: Storage,
        element: &'static ElementType,
        collective: impl FnOnce(&mut [u8]) -> Collective<'_>,
    ) -> Result<Request> {
        let bytes = std::ptr::from_mut(data.bytes_mut());
        // SAFETY: the collective borrows only the bytes, which stay in place in the storage that
        // it keeps. Both callers' operators are the library's own.
        unsafe { self.start(collective(&mut *bytes), element, data) }
    }

    pub(crate) fn ibcast(
        &self,
        data: Storage,
        element: &'static ElementType,
        root: usize,
    ) -> Result<Request> {
        self.start_owning(data, element, |data| Collective::Bcast { data, root })
    }

    pub(crate) fn iallreduce(
        &self,
        data: Storage,
        element: &'static ElementType,
        operator: &'static Builtin,
    ) -> Result<Request> {
        let input = Operand::Output;
        self.start_owning(data, element, |output| Collective::Allreduce { input, output, operator })
    }

    /// Starts a barrier.
    pub fn ibarrier(&self) -> Result<Request> {
        // SAFETY: it borrows nothing.
        unsafe { self.start(Collective::Barrier, ElementType::NOTHING, Storage::default()) }
    }
}
