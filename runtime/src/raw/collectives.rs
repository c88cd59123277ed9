//! Running a collective in the caller's thread. It leaves the choice of algorithm to `collective`.

use super::{Blocks, Collective, ElementType, Operand, Raw, Reduce, Terms};
use crate::Result;
use crate::collective::{self, Team};
use crate::engine::{Round, collective_context};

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
            stamp: terms.stamp(),
        };
        state.engine.records.note(round);
        let (rank, members, call) = (&*group.rank, &*group.members, &self.call);
        let (me, size, placement) = (group.me, group.size, &*group.placement);
        Ok(Admitted(Team { rank, members, me, size, placement, call, round, task: None }))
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
