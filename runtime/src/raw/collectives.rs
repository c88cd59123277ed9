//! Starting a collective, in the caller's thread or in the background.

use std::sync::Arc;

use super::{Call, ElementType, Operand, Raw, Reduce, Request, Storage};
use crate::Result;
use crate::collective::{self, Team};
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
}

/// What a collective that runs in the background owns, to make its [`Team`] from.
pub(crate) struct Background {
    rank: Arc<Rank>,
    members: Arc<Members>,
    me: usize,
    call: Call,
    round: Round,
    task: OpId,
}

impl Background {
    pub fn team(&self) -> Team<'_> {
        let Self { rank, members, me, call, round, task } = self;
        Team { rank, members, me: *me, size: members.len(), call, round: *round, task: Some(*task) }
    }
}

impl Raw<'_> {
    /// Starts a blocking collective, for [`Team::run`].
    #[inline(always)]
    pub(crate) fn team(&self, terms: Terms) -> Result<Team<'_>> {
        let group = &**self.group;
        if let Some(root) = terms.root {
            group.peer(&self.call, "root", root)?;
        }
        let mut state = group.rank.enter(&self.call)?;
        let round = Round {
            label: state.engine.labels.id(&self.call, terms.element, &terms.purpose),
            context: collective_context(group.context),
            sequence: group.next_sequence(),
            stamp: Stamp::new(terms.root, terms.bytes),
        };
        state.engine.records.note(round);
        let (rank, members, call) = (&*group.rank, &*group.members, &self.call);
        Ok(Team { rank, members, me: group.me, size: group.size, call, round, task: None })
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
        let (group, call, round) = (self.group, self.call, self.team(terms)?.round);
        let task = group.rank.step().engine.start_task(&round);
        let (rank, members) = (group.rank.clone(), group.members.clone());
        let body = Box::pin(body(Background { rank, members, me: group.me, call, round, task }));
        let mut state = group.rank.resume();
        state.tasks.add(task, call, body);
        state.run_tasks();
        Ok(Request::pending(group, task))
    }

    fn same_size(&self, element: &ElementType, input: Operand<'_>, output: &[u8]) -> Result<()> {
        let (given, room) = (input.or(output).len(), output.len());
        if given == room {
            return Ok(());
        }
        let (given, room, name) = (given / element.size(), room / element.size(), element.name());
        let cause = format_args!("the input has {given} {name}, but the output has {room}");
        Err(self.group.invalid(&self.call, cause))
    }

    /// Returns once every rank has called it.
    pub fn barrier(&self) -> Result<()> {
        let team = self.team(Terms::of("barrier"))?;
        team.run(collective::barrier(&team))
    }

    /// Starts a barrier.
    pub fn ibarrier(&self) -> Result<Request> {
        self.in_background(Terms::of("ibarrier"), async |background| {
            collective::barrier(&background.team()).await?;
            Ok(Storage::default())
        })
    }

    /// Gives every rank the root's `data`.
    pub fn bcast(&self, data: &mut [u8], element: &'static ElementType, root: usize) -> Result<()> {
        let team = self.team(Terms::of("bcast").data(element, Some(data.len())).root(root))?;
        team.run(collective::bcast(&team, data, root))
    }

    /// Gives every rank the root's `data`, whose size the others need not know.
    pub fn bcast_growing(
        &self,
        data: &mut Vec<u8>,
        element: &'static ElementType,
        root: usize,
    ) -> Result<()> {
        let team = self.team(Terms::of("bcast").data(element, None).root(root))?;
        team.run(async {
            let mut length = data.len().to_ne_bytes();
            collective::bcast(&team, &mut length, root).await?;
            data.resize(usize::from_ne_bytes(length), 0);
            collective::bcast(&team, data, root).await
        })
    }

    /// Combines all ranks' `input` into the root's `output`. The other ranks' output is read if
    /// it is their input, and otherwise not used.
    pub fn reduce(
        &self,
        input: Operand<'_>,
        output: &mut [u8],
        element: &'static ElementType,
        operator: &dyn Reduce,
        root: usize,
    ) -> Result<()> {
        let terms = Terms::of("reduce").data(element, Some(input.or(output).len()));
        let (input, output) = match input {
            _ if self.group.me == root => {
                (self.same_size(element, input, output).map(|()| input)?, output)
            }
            input => (Operand::Bytes(input.or(output)), &mut [][..]),
        };
        let team = self.team(terms.operator(operator.name()).root(root))?;
        team.run(collective::reduce(&team, input, output, operator, root))
    }

    /// Combines all ranks' `input` into every rank's `output`.
    pub fn allreduce(
        &self,
        input: Operand<'_>,
        output: &mut [u8],
        element: &'static ElementType,
        operator: &dyn Reduce,
    ) -> Result<()> {
        self.same_size(element, input, output)?;
        let terms = Terms::of("allreduce").data(element, Some(output.len()));
        let team = self.team(terms.operator(operator.name()))?;
        team.run(collective::allreduce(&team, input, output, operator))
    }
}
