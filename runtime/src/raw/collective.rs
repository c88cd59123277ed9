//! Every collective with its arguments, so that one description serves to run it or to start it.

use super::arguments::Check;
use super::terms::Terms;
use super::{Blocks, ElementType, Neighbours, Operand, Raw, Reduce};
use crate::Result;
use crate::collective::{self, Team};

/// A collective, for [`Raw::collective`] or [`Raw::start`].
///
/// An `input` of [`Operand::Output`] means in place: the rank's data is in `output`, where its own
/// result or block belongs. Buffers that only the root uses may be empty on other ranks.
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Collective<'a> {
    /// Ends once every rank has begun it.
    Barrier,
    /// Gives every rank the root's `data`.
    Bcast { data: &'a mut [u8], root: usize },
    /// Combines all ranks' `input` into the root's `output`.
    Reduce { input: Operand<'a>, output: &'a mut [u8], operator: &'a dyn Reduce, root: usize },
    /// Combines all ranks' `input` into every rank's `output`.
    Allreduce { input: Operand<'a>, output: &'a mut [u8], operator: &'a dyn Reduce },
    /// Combines all ranks' `input`, and leaves each rank its block of the result at the start of
    /// `output`. The blocks must be [`packed`](super::packed), and the same on all ranks.
    ReduceScatter {
        input: Operand<'a>,
        output: &'a mut [u8],
        blocks: Blocks<'a>,
        operator: &'a dyn Reduce,
    },
    /// Combines the `input` of ranks 0 to this one into `output`.
    Scan { input: Operand<'a>, output: &'a mut [u8], operator: &'a dyn Reduce },
    /// Combines the `input` of the ranks before this one into `output`. Rank 0's is not written.
    Exscan { input: Operand<'a>, output: &'a mut [u8], operator: &'a dyn Reduce },
    /// Puts each rank's `input` in its block of the root's `output`. Other ranks give the size of
    /// their input as [`Blocks::Equal`] if the root does, and otherwise any ranges, even none.
    Gather { input: Operand<'a>, output: &'a mut [u8], blocks: Blocks<'a>, root: usize },
    /// Gives each rank its block of the root's `input`. With no `output`, the root leaves its own
    /// where it is. Other ranks give `blocks` as for `Gather`.
    Scatter { input: &'a [u8], blocks: Blocks<'a>, output: Option<&'a mut [u8]>, root: usize },
    /// Puts each rank's `input` in its block of every rank's `output`.
    Allgather { input: Operand<'a>, output: &'a mut [u8], blocks: Blocks<'a> },
    /// Sends each rank its block of `input`, and puts what each sends in its block of `output`.
    /// With no `input`, the blocks of `output` go out and are replaced.
    Alltoall { input: Option<(&'a [u8], Blocks<'a>)>, output: &'a mut [u8], blocks: Blocks<'a> },
    /// Sends parts of `input` to some ranks, and receives parts of `output` from some.
    Exchange { input: &'a [u8], output: &'a mut [u8], neighbours: &'a Neighbours },
}

impl Collective<'_> {
    /// Checks the arguments against each other, and says what all ranks must agree on.
    #[inline(always)]
    pub(super) fn terms(&self, raw: &Raw<'_>, element: &'static ElementType) -> Result<Terms> {
        let (check, me) = (Check { raw, element }, raw.group.me);
        let data = |name, bytes| Terms::of(name).data(element, bytes);
        let blocked = |[equal, varying]: [&'static str; 2], blocks: Blocks<'_>| {
            data(if blocks.equal().is_some() { equal } else { varying }, blocks.equal())
        };
        let reduction = |name, input: Operand<'_>, output: &[u8], operator: &dyn Reduce, used| {
            let bytes = input.or(output).len();
            check.same(bytes, if used { output.len() } else { bytes })?;
            Ok(data(name, Some(bytes)).operator(operator.name()))
        };
        match *self {
            Self::Barrier => Ok(Terms::of("barrier")),
            Self::Bcast { data: ref bytes, root } => {
                Ok(data("bcast", Some(bytes.len())).root(root))
            }
            Self::Reduce { input, ref output, operator, root } => {
                reduction("reduce", input, output, operator, me == root).map(|it| it.root(root))
            }
            Self::Allreduce { input, ref output, operator } => {
                reduction("allreduce", input, output, operator, true)
            }
            Self::Scan { input, ref output, operator } => {
                reduction("scan", input, output, operator, true)
            }
            Self::Exscan { input, ref output, operator } => {
                reduction("exscan", input, output, operator, me > 0)
            }
            Self::ReduceScatter { input, ref output, blocks, operator } => {
                check.blocks("input", input.or(output), blocks)?;
                if let Operand::Bytes(_) = input {
                    check.same(blocks.of(me).len(), output.len())?;
                }
                check.apart(blocks)?;
                let name = blocks.equal().map_or("reduce_scatterv", |_| "reduce_scatter");
                reduction(name, input, output, operator, false).map(|it| it.counts(blocks))
            }
            Self::Gather { input, ref output, blocks, root } => {
                match (me == root, input, blocks) {
                    (true, ..) => check.gathers(input, output, blocks)?,
                    (_, Operand::Output, _) => return Err(check.only_at_root()),
                    (_, Operand::Bytes(input), Blocks::Equal(n)) => check.same(input.len(), n)?,
                    _ => {}
                }
                Ok(blocked(["gather", "gatherv"], blocks).root(root))
            }
            Self::Scatter { input, blocks, ref output, root } => {
                if me == root {
                    check.blocks("input", input, blocks)?;
                }
                match output {
                    None if me != root => return Err(check.only_at_root()),
                    Some(output) if me == root || blocks.equal().is_some() => {
                        check.same(blocks.of(me).len(), output.len())?;
                    }
                    _ => {}
                }
                Ok(blocked(["scatter", "scatterv"], blocks).root(root))
            }
            Self::Allgather { input, ref output, blocks } => {
                check.gathers(input, output, blocks)?;
                Ok(blocked(["allgather", "allgatherv"], blocks).counts(blocks))
            }
            Self::Alltoall { input, ref output, blocks } => {
                check.gathers(Operand::Output, output, blocks)?;
                if let Some((input, sent)) = input {
                    check.blocks("input", input, sent)?;
                    check.same(sent.of(me).len(), blocks.of(me).len())?;
                }
                Ok(blocked(["alltoall", "alltoallv"], blocks))
            }
            Self::Exchange { input, ref output, neighbours } => {
                check.edges(&neighbours.to, input)?;
                check.edges(&neighbours.from, output)?;
                check.apart(Blocks::Ranges(&neighbours.incoming()))?;
                Ok(data("neighbour exchange", None))
            }
        }
    }

    pub(super) async fn run(self, team: &Team<'_>) -> Result<()> {
        use collective::*;
        match self {
            Self::Barrier => barrier(team).await,
            Self::Exchange { input, output, neighbours } => {
                exchange(team, input, output, neighbours).await
            }
            Self::Bcast { data, root } => bcast(team, data, root).await,
            Self::Reduce { input, output, operator, root } => {
                reduce(team, input, output, operator, root).await
            }
            Self::Allreduce { input, output, operator } => {
                allreduce(team, input, output, operator).await
            }
            Self::ReduceScatter { input, output, blocks, operator } => {
                reduce_scatter(team, input, output, blocks, operator).await
            }
            Self::Scan { input, output, operator } => scan(team, input, output, operator).await,
            Self::Exscan { input, output, operator } => exscan(team, input, output, operator).await,
            Self::Gather { input, output, blocks, root } => {
                gather(team, input, output, blocks, root).await
            }
            Self::Scatter { input, blocks, output, root } => {
                scatter(team, input, blocks, output, root).await
            }
            Self::Allgather { input, output, blocks } => {
                allgather(team, input, output, blocks).await
            }
            Self::Alltoall { input, output, blocks } => alltoall(team, input, output, blocks).await,
        }
    }
}
