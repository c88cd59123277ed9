//! Gather, scatter, allgather and alltoall, where ranks have different amounts.

use crate::api::element::{bytes, element_type};
use crate::raw::{Growing, Raw, Tally};
use crate::{Comm, Data, Item, Result};

/// What came from each rank, in rank order and in one piece of memory.
///
/// ```
/// # pcdp::testing::run(3, |world| {
/// let parts = world.allgatherv(&vec![7_u8; world.rank()])?;
/// assert_eq!(parts.counts(), [0, 1, 2]);
/// assert_eq!(parts.part(2), [7, 7]);
/// assert_eq!(parts.iter().map(<[u8]>::len).max(), Some(2));
/// assert_eq!(parts.as_slice(), [7, 7, 7]);
/// assert_eq!(parts.into_vec().len(), 3);
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct Parts<I> {
    /// May go on past the last part.
    items: Vec<I>,
    tally: Tally,
}

impl<I> Default for Parts<I> {
    fn default() -> Self {
        Self { items: Vec::new(), tally: Tally::default() }
    }
}

impl<I: Item> Parts<I> {
    /// What came from one rank. Panics if there is no such rank.
    #[track_caller]
    pub fn part(&self, rank: usize) -> &[I] {
        &self.items[self.tally.received[rank].start / size_of::<I>()..][..self.tally.counts[rank]]
    }

    /// Each rank's part in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[I]> {
        (0..self.tally.counts.len()).map(|rank| self.part(rank))
    }

    /// How many items came from each rank.
    pub fn counts(&self) -> &[usize] {
        &self.tally.counts
    }

    /// All the items.
    pub fn as_slice(&self) -> &[I] {
        &self.items[..self.tally.received.last().map_or(0, |last| last.end / size_of::<I>())]
    }

    /// All the items, without a copy.
    pub fn into_vec(mut self) -> Vec<I> {
        self.items.truncate(self.as_slice().len());
        self.items
    }

    /// Lets a collective fill it. One that fails leaves no parts.
    pub(super) fn fill(
        &mut self,
        collective: impl FnOnce((&mut dyn Growing, &mut Tally)) -> Result<()>,
    ) -> Result<()> {
        collective((&mut self.items, &mut self.tally)).inspect_err(|_| *self = Self::default())
    }
}

impl<I: Item + PartialEq> PartialEq for Parts<I> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<I: Item + std::fmt::Debug> std::fmt::Debug for Parts<I> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl Raw<'_> {
    pub(super) fn gather_parts<I: Item>(
        &self,
        input: &[I],
        output: &mut Parts<I>,
        root: Option<usize>,
    ) -> Result<()> {
        output.fill(|output| self.gather_growing(bytes(input), output, element_type::<I>(), root))
    }

    fn alltoall_parts<I: Item>(
        &self,
        input: &[I],
        counts: &[usize],
        output: &mut Parts<I>,
    ) -> Result<()> {
        output
            .fill(|output| self.alltoall_growing(bytes(input), counts, output, element_type::<I>()))
    }
}

impl Comm {
    /// Gives the root all ranks' `input`, of any lengths, and the others `None`.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// if let Some(parts) = world.gatherv(&vec![1.5; world.rank()], 0)? {
    ///     assert_eq!(parts.counts(), [0, 1, 2]);
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn gatherv<D: Data + ?Sized>(
        &self,
        input: &D,
        root: usize,
    ) -> Result<Option<Parts<D::Item>>> {
        let mut output = Parts::default();
        self.here("gatherv").gather_parts(input.items(), &mut output, Some(root))?;
        Ok((self.rank() == root).then_some(output))
    }

    /// As [`gatherv`](Self::gatherv), reusing the memory of `output`. Only the root's has parts.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let mut parts = pcdp::Parts::default();
    /// world.gatherv_into(&vec![1.5; world.rank()], &mut parts, 0)?;
    /// assert_eq!(parts.as_slice().len(), if world.rank() == 0 { 3 } else { 0 });
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn gatherv_into<D: Data + ?Sized>(
        &self,
        input: &D,
        output: &mut Parts<D::Item>,
        root: usize,
    ) -> Result<()> {
        self.here("gatherv_into").gather_parts(input.items(), output, Some(root))
    }

    /// Gives every rank all ranks' `input`, of any lengths.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let mine: Vec<usize> = world.block(5).collect();
    /// assert_eq!(world.allgatherv(&mine)?.into_vec(), [0, 1, 2, 3, 4]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn allgatherv<D: Data + ?Sized>(&self, input: &D) -> Result<Parts<D::Item>> {
        let mut output = Parts::default();
        self.here("allgatherv").gather_parts(input.items(), &mut output, None)?;
        Ok(output)
    }

    /// As [`allgatherv`](Self::allgatherv), reusing the memory of `output`.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let mut parts = pcdp::Parts::default();
    /// for step in 0..3 {
    ///     world.allgatherv_into(&vec![step; world.rank()], &mut parts)?;
    ///     assert_eq!(parts.part(1), [step]);
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn allgatherv_into<D: Data + ?Sized>(
        &self,
        input: &D,
        output: &mut Parts<D::Item>,
    ) -> Result<()> {
        self.here("allgatherv_into").gather_parts(input.items(), output, None)
    }

    /// Cuts the root's `input` into parts of `counts` items, and gives each rank its own. The
    /// other ranks' input and counts are not used.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let mine = world.scatterv(&[1, 2, 3], &[1, 2], 0)?;
    /// assert_eq!(mine, if world.rank() == 0 { vec![1] } else { vec![2, 3] });
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn scatterv<D: Data + ?Sized>(
        &self,
        input: &D,
        counts: &[usize],
        root: usize,
    ) -> Result<Vec<D::Item>> {
        let (raw, mut output) = (self.here("scatterv"), Vec::new());
        raw.scatter_growing(
            bytes(input),
            Some(counts),
            &mut output,
            element_type::<D::Item>(),
            root,
        )?;
        Ok(output)
    }

    /// As [`scatterv`](Self::scatterv), reusing the memory of `output`.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let mut mine = Vec::new();
    /// world.scatterv_into(&[1, 2, 3], &[1, 2], &mut mine, 0)?;
    /// assert_eq!(mine.len(), 1 + world.rank());
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn scatterv_into<D: Data + ?Sized>(
        &self,
        input: &D,
        counts: &[usize],
        output: &mut Vec<D::Item>,
        root: usize,
    ) -> Result<()> {
        let raw = self.here("scatterv_into");
        raw.scatter_growing(bytes(input), Some(counts), output, element_type::<D::Item>(), root)
    }

    /// Cuts `input` into parts of `counts` items, sends one to each rank, and gives the parts that
    /// all sent to this rank.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let parts = world.alltoallv(&[world.rank(); 3], &[1, 2])?;
    /// assert_eq!(parts.into_vec(), if world.rank() == 0 { vec![0, 1] } else { vec![0, 0, 1, 1] });
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn alltoallv<D: Data + ?Sized>(
        &self,
        input: &D,
        counts: &[usize],
    ) -> Result<Parts<D::Item>> {
        let mut output = Parts::default();
        self.here("alltoallv").alltoall_parts(input.items(), counts, &mut output)?;
        Ok(output)
    }

    /// As [`alltoallv`](Self::alltoallv), reusing the memory of `output`.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let mut parts = pcdp::Parts::default();
    /// world.alltoallv_into(&[0.5; 3], &[1, 2], &mut parts)?;
    /// assert_eq!(parts.counts(), [1 + world.rank(); 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn alltoallv_into<D: Data + ?Sized>(
        &self,
        input: &D,
        counts: &[usize],
        output: &mut Parts<D::Item>,
    ) -> Result<()> {
        self.here("alltoallv_into").alltoall_parts(input.items(), counts, output)
    }
}
