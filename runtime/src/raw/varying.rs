//! Collectives whose ranks do not know each other's sizes. Each first passes the sizes round.

use std::ops::Range;

use bytemuck::{Pod, bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};

use super::terms::Terms;
use super::{Blocks, Collective, ElementType, Operand, Raw};
use crate::Result;
use crate::collective::Team;

const COUNT: Blocks<'_> = Blocks::Equal(size_of::<usize>());

/// A `Vec`, whose type the code here need not be compiled for.
pub(crate) trait Growing {
    /// The size of an item.
    fn item_bytes(&self) -> usize;

    /// Makes it so many items long, of any value.
    fn with_length(&mut self, items: usize) -> &mut [u8];

    /// Gives its first so many items. It never gets shorter, so that growing again clears nothing.
    fn with_at_least(&mut self, items: usize) -> &mut [u8];
}

impl<I: Pod> Growing for Vec<I> {
    fn item_bytes(&self) -> usize {
        size_of::<I>()
    }

    fn with_length(&mut self, items: usize) -> &mut [u8] {
        if items > self.capacity() {
            *self = bytemuck::zeroed_vec(items);
        }
        self.resize(items, I::zeroed());
        cast_slice_mut(self)
    }

    fn with_at_least(&mut self, items: usize) -> &mut [u8] {
        &mut self.with_length(items.max(self.len()))[..items * size_of::<I>()]
    }
}

/// How much came from each rank. Its memory serves again in the next call.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    /// In items.
    pub counts: Vec<usize>,
    /// In bytes.
    pub received: Vec<Range<usize>>,
    sent: Vec<Range<usize>>,
}

fn lay_out(ranges: &mut Vec<Range<usize>>, counts: &[usize], item_bytes: usize) {
    ranges.clear();
    ranges.extend(crate::collective::one_after_another(counts.iter().map(|it| it * item_bytes)));
}

impl Tally {
    /// Room for a count from each of so many ranks.
    fn expect(&mut self, ranks: usize) -> &mut [u8] {
        self.counts.with_length(ranks)
    }

    /// Makes room for what has been counted.
    fn make_room<'a>(&mut self, output: &'a mut dyn Growing) -> &'a mut [u8] {
        lay_out(&mut self.received, &self.counts, output.item_bytes());
        output.with_at_least(self.counts.iter().sum())
    }
}

impl Team<'_> {
    /// Runs one of the collectives that make up this one.
    #[inline(never)]
    pub(crate) fn phase(&self, collective: Collective<'_>) -> Result<()> {
        self.run(collective.run(self))
    }

    /// Sends `data` to a rank that does not know its size.
    pub(crate) fn send_sized(&self, data: &[u8], to: usize) -> Result<()> {
        self.send_copy(bytes_of(&data.len()), to);
        self.run(self.send(data, to))
    }

    /// Receives what [`send_sized`](Self::send_sized) sent.
    pub(crate) fn receive_sized(&self, from: usize) -> Result<Vec<u8>> {
        let mut length = 0_usize;
        self.run(self.receive(bytes_of_mut(&mut length), from))?;
        let mut data = vec![0; length];
        self.run(self.receive(&mut data, from))?;
        Ok(data)
    }

    /// Gives every rank the root's `data`, whose size the others need not know.
    pub(crate) fn bcast_growing(&self, data: &mut Vec<u8>, root: usize) -> Result<()> {
        let mut length = data.len();
        self.phase(Collective::Bcast { data: bytes_of_mut(&mut length), root })?;
        self.phase(Collective::Bcast { data: data.with_length(length), root })
    }
}

impl Raw<'_> {
    /// Gives every rank the root's `data`, whose size the others need not know.
    pub fn bcast_growing(
        &self,
        data: &mut Vec<u8>,
        element: &'static ElementType,
        root: usize,
    ) -> Result<()> {
        self.team(Terms::of("bcast").data(element, None).root(root))?.bcast_growing(data, root)
    }

    /// There must be a count for each rank, and together they must cover the input.
    pub(crate) fn check_counts(&self, counts: &[usize], items: usize) -> Result<()> {
        let (size, total) = (self.group.size, counts.iter().map(|&it| it as u128).sum::<u128>());
        let cause = match counts.len() {
            given if given != size => format!("there are {given} counts for {size} ranks"),
            _ if total != items as u128 => {
                format!("the counts add up to {total}, but the input has {items} items")
            }
            _ => return Ok(()),
        };
        Err(self.group.invalid(&self.call, cause))
    }

    /// Each rank's share of so many items, which must divide evenly.
    pub(crate) fn equal_share(&self, items: usize) -> Result<usize> {
        let (size, name) = (self.group.size, self.call.name.trim_end_matches("_into"));
        if items.is_multiple_of(size) {
            return Ok(items / size);
        }
        let cause = format!("{items} items do not divide among {size} ranks; {name}v takes counts");
        Err(self.group.invalid(&self.call, cause))
    }

    /// Gathers at the root, or with none at every rank. Other ranks' `output` ends up empty.
    pub(crate) fn gather_growing(
        &self,
        input: &[u8],
        (output, tally): (&mut dyn Growing, &mut Tally),
        element: &'static ElementType,
        root: Option<usize>,
    ) -> Result<()> {
        let terms = root.map_or(Terms::of("allgatherv"), |root| Terms::of("gatherv").root(root));
        let team = self.team(terms.data(element, None))?;
        let gather = |input: &[u8], output: &mut [u8], blocks: Blocks<'_>| {
            let input = Operand::Bytes(input);
            team.phase(match root {
                Some(root) => Collective::Gather { input, output, blocks, root },
                None => Collective::Allgather { input, output, blocks },
            })
        };
        let senders = if root.is_none_or(|root| root == team.me) { team.size } else { 0 };
        gather(bytes_of(&(input.len() / output.item_bytes())), tally.expect(senders), COUNT)?;
        let output = tally.make_room(output);
        gather(input, output, Blocks::Ranges(&tally.received))
    }

    /// Scatters the root's `input`, by its `counts` or with none in equal parts.
    pub(crate) fn scatter_growing(
        &self,
        input: &[u8],
        counts: Option<&[usize]>,
        output: &mut dyn Growing,
        element: &'static ElementType,
        root: usize,
    ) -> Result<()> {
        let (item, mut count, mut ranges) = (output.item_bytes(), 0, Vec::new());
        match counts {
            _ if self.group.me != root => {}
            None => count = self.equal_share(input.len() / item)?,
            Some(counts) => {
                self.check_counts(counts, input.len() / item)?;
                lay_out(&mut ranges, counts, item);
            }
        }
        let terms = Terms::of(if counts.is_some() { "scatterv" } else { "scatter" });
        let team = self.team(terms.data(element, None).root(root))?;
        let data = bytes_of_mut(&mut count);
        team.phase(match counts.map(cast_slice) {
            Some(input) => Collective::Scatter { input, blocks: COUNT, output: Some(data), root },
            None => Collective::Bcast { data, root },
        })?;
        let blocks = counts.map_or(Blocks::Equal(count * item), |_| Blocks::Ranges(&ranges));
        let output = Some(output.with_length(count));
        team.phase(Collective::Scatter { input, blocks, output, root })
    }

    /// Sends each rank its count of `input`, and collects what each sends.
    pub(crate) fn alltoall_growing(
        &self,
        input: &[u8],
        counts: &[usize],
        (output, tally): (&mut dyn Growing, &mut Tally),
        element: &'static ElementType,
    ) -> Result<()> {
        self.check_counts(counts, input.len() / output.item_bytes())?;
        lay_out(&mut tally.sent, counts, output.item_bytes());
        let team = self.team(Terms::of("alltoallv").data(element, None))?;
        let (counts, theirs) = (Some((cast_slice(counts), COUNT)), tally.expect(team.size));
        team.phase(Collective::Alltoall { input: counts, output: theirs, blocks: COUNT })?;
        let output = tally.make_room(output);
        let (input, blocks) = (Some((input, Blocks::Ranges(&tally.sent))), &tally.received);
        team.phase(Collective::Alltoall { input, output, blocks: Blocks::Ranges(blocks) })
    }

    /// Fails on the ranks whose `settings` are not rank 0's, naming both and both lines.
    pub(crate) fn agree_on(&self, operation: &'static str, settings: &str) -> Result<()> {
        let team = self.team(Terms::of(operation))?;
        let mut first =
            format!("{settings}\0{} at {}", self.call.name, self.call.site).into_bytes();
        team.bcast_growing(&mut first, 0)?;
        let first = String::from_utf8_lossy(&first);
        let (theirs, origin) = first.rsplit_once('\0').unwrap_or_default();
        if theirs == settings {
            return Ok(());
        }
        let other = self.world_rank(0)?;
        Err(self
            .mismatch(format!("this has {settings}, but rank {other} gave {theirs} ({origin})")))
    }

    /// The error for ranks that disagree, which also fails the job at its end.
    #[cold]
    pub(crate) fn mismatch(&self, cause: String) -> crate::Error {
        let rank = &self.group.rank;
        rank.resume().engine.disagreement(rank.fault(&self.call, cause))
    }
}
