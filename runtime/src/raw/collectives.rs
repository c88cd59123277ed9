//! Starting a collective, in the caller's thread or in the background.
#![allow(unsafe_code)]

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::{
    Blocks, Builtin, Call, Collective, ElementType, Operand, Raw, Reduce, Request, Storage,
};
use crate::Result;
use crate::collective::{self, Placement, Team};
use crate::engine::{OpId, Purpose, Round, Stamp, collective_context};
use crate::members::Members;
use crate::progress::Rank;

/// What all ranks must agree on in a collective.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    purpose: Purpose,
    element: &'static ElementType,
    root: Option<usize>,
    bytes: Option<usize>,
}

impl Terms {
    #[inline(always)]
    pub const fn of(operation: &'static str) -> Self {
        let purpose = Purpose { operation, operator: "" };
        Self { purpose, element: ElementType::NOTHING, root: None, bytes: None }
    }

    /// `bytes` is `None` where ranks may give different sizes.
    #[inline(always)]
    pub const fn data(self, element: &'static ElementType, bytes: Option<usize>) -> Self {
        Self { element, bytes, ..self }
    }

    #[inline(always)]
    pub const fn root(self, root: usize) -> Self {
        Self { root: Some(root), ..self }
    }

    #[inline(always)]
    pub const fn operator(self, operator: &'static str) -> Self {
        Self { purpose: Purpose { operator, ..self.purpose }, ..self }
    }

    /// A non-blocking collective matches only its like, since the two may take different ways.
    fn in_background(self) -> Self {
        #[rustfmt::skip]
        const NAMES: &[&str] = &[
            "ibarrier", "ibcast", "ireduce", "iallreduce", "ireduce_scatter", "iscan", "iexscan",
            "igather", "igatherv", "iscatter", "iscatterv", "iallgather", "iallgatherv",
            "ialltoall", "ialltoallv", "ireduce_scatterv", "ineighbour exchange",
        ];
        let name = NAMES.iter().find(|name| name[1..] == *self.purpose.operation);
        let operation = name.expect("every collective has a non-blocking name");
        Self { purpose: Purpose { operation, ..self.purpose }, ..self }
    }
}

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

/// The team of one of the program's calls, which is over when this is dropped.
pub(crate) struct Admitted<'a>(pub(super) Team<'a>);

impl<'a> std::ops::Deref for Admitted<'a> {
    type Target = Team<'a>;

    #[inline(always)]
    fn deref(&self) -> &Team<'a> {
        &self.0
    }
}

impl Drop for Admitted<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.rank.end_collective();
    }
}

impl Raw<'_> {
    /// Starts a blocking collective, for [`Team::run`].
    #[inline(always)]
    pub(crate) fn team(&self, terms: Terms) -> Result<Admitted<'_>> {
        let group = &**self.group;
        if let Some(root) = terms.root {
            group.peer(&self.call, "root", root)?;
        }
        let mut state = group.rank.step();
        if state.engine.casualties.any() {
            state.engine.require_members(&self.call, group.context)?;
        }
        state.admit_collective(&self.call)?;
        let round = Round {
            label: state.engine.labels.id(&self.call, terms.element, &terms.purpose),
            context: collective_context(group.context),
            sequence: group.next_sequence(),
            stamp: Stamp::new(terms.root, terms.bytes),
        };
        state.engine.records.note(round);
        let (rank, members, call) = (&*group.rank, &*group.members, &self.call);
        let (me, size, placement) = (group.me, group.size, &*group.placement);
        Ok(Admitted(Team { rank, members, me, size, placement, call, round, task: None }))
    }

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

    /// Runs a collective on elements of this type.
    pub fn collective(
        &self,
        collective: Collective<'_>,
        element: &'static ElementType,
    ) -> Result<()> {
        let team = self.team(collective.terms(self, element)?)?;
        team.run(collective.run(&team))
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

/// The commonest collectives, which these reach in fewer instructions than [`Raw::collective`].
impl Raw<'_> {
    /// Runs a [`Collective::Barrier`].
    pub fn barrier(&self) -> Result<()> {
        let team = self.team(Collective::Barrier.terms(self, ElementType::NOTHING)?)?;
        team.run(collective::barrier(&team))
    }

    /// Runs a [`Collective::Bcast`].
    pub fn bcast(&self, data: &mut [u8], element: &'static ElementType, root: usize) -> Result<()> {
        let team = self.team(Collective::Bcast { data, root }.terms(self, element)?)?;
        team.run(collective::bcast(&team, data, root))
    }

    /// Runs a [`Collective::Reduce`].
    pub fn reduce(
        &self,
        input: Operand<'_>,
        output: &mut [u8],
        element: &'static ElementType,
        operator: &dyn Reduce,
        root: usize,
    ) -> Result<()> {
        let terms = Collective::Reduce { input, output, operator, root }.terms(self, element)?;
        let team = self.team(terms)?;
        team.run(collective::reduce(&team, input, output, operator, root))
    }

    /// Runs a [`Collective::Allreduce`].
    pub fn allreduce(
        &self,
        input: Operand<'_>,
        output: &mut [u8],
        element: &'static ElementType,
        operator: &dyn Reduce,
    ) -> Result<()> {
        let terms = Collective::Allreduce { input, output, operator }.terms(self, element)?;
        let team = self.team(terms)?;
        team.run(collective::allreduce(&team, input, output, operator))
    }

    /// Runs a [`Collective::Allgather`].
    pub fn allgather(
        &self,
        input: Operand<'_>,
        output: &mut [u8],
        blocks: Blocks<'_>,
        element: &'static ElementType,
    ) -> Result<()> {
        let team =
            self.team(Collective::Allgather { input, output, blocks }.terms(self, element)?)?;
        team.run(collective::allgather(&team, input, output, blocks))
    }

    /// Runs a [`Collective::Alltoall`].
    pub fn alltoall(
        &self,
        input: Option<(&[u8], Blocks<'_>)>,
        output: &mut [u8],
        blocks: Blocks<'_>,
        element: &'static ElementType,
    ) -> Result<()> {
        let team =
            self.team(Collective::Alltoall { input, output, blocks }.terms(self, element)?)?;
        team.run(collective::alltoall(&team, input, output, blocks))
    }
}
