//! The short forms of reductions: of a value, in place, of truth, and with a location.

use bytemuck::{Pod, Zeroable};

use super::ElementOf;
use crate::api::element::{bytes, bytes_mut, element_type};
use crate::api::operators::Closure;
use crate::raw::{Blocks, Builtin, Collective, ElementType, Operand, Raw, packed};
use crate::{Buffer, Comm, Data, Element, Item, LogicalAnd, LogicalOr, Operator, Result};

/// A value and where it was found.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Located<T, L>(T, L);

impl<T: Element, L: Item> Element for Located<T, L> {}

impl Raw<'_> {
    /// `beats` says whether a later rank's value replaces an earlier one's.
    fn locate<T: Element + PartialOrd, L: Item>(
        &self,
        mut best: Located<T, L>,
        beats: impl Fn(&T, &T) -> bool,
    ) -> Result<(T, L)> {
        let is_nan = |value: T| value.partial_cmp(&value).is_none();
        let choose = |left: Located<T, L>, right: Located<T, L>| {
            let (first, later) = (left.0, right.0);
            if beats(&later, &first) || is_nan(later) && !is_nan(first) { right } else { left }
        };
        let (operator, element) =
            (Closure::named(self.call.name, choose), ElementType::of::<Located<T, L>>());
        self.allreduce(Operand::Output, bytes_mut(&mut best), element, &operator)?;
        Ok((best.0, best.1))
    }

    fn vote(&self, vote: bool, operator: &Builtin) -> Result<bool> {
        let mut vote = [u8::from(vote)];
        self.allreduce(Operand::Output, &mut vote, ElementType::of::<bool>(), operator)?;
        Ok(vote != [0])
    }

    /// Gives each rank its count of the result, or with no counts its [`Comm::block`].
    fn reduce_parts<I: Item>(
        &self,
        input: &[I],
        counts: Option<&[usize]>,
        output: &mut [I],
        operator: &Builtin,
    ) -> Result<()> {
        let (size, items, item) = (self.group.size, input.len(), size_of::<I>());
        let share = |rank| crate::collective::share(items, size, rank).len();
        let ranges;
        let blocks = if counts.is_none() && items.is_multiple_of(size) {
            Blocks::Equal(items / size * item)
        } else {
            ranges = packed((0..size).map(|rank| counts.map_or(share(rank), |it| it[rank]) * item));
            Blocks::Ranges(&ranges)
        };
        let (input, output) = (Operand::Bytes(bytes(input)), bytes_mut(output));
        let collective = Collective::ReduceScatter { input, output, blocks, operator };
        self.collective(collective, element_type::<I>())
    }
}

impl Comm {
    /// Combines all ranks' `value`, and gives every rank the result.
    ///
    /// ```
    /// # pcdp::testing::run(4, |world| {
    /// assert_eq!(world.allreduce_value(world.rank(), pcdp::Sum)?, 6);
    /// assert_eq!(world.allreduce_value([0.5, 2.0], pcdp::Sum)?, [2.0, 8.0]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn allreduce_value<B, O>(&self, mut value: B, _operator: O) -> Result<B>
    where
        B: Buffer,
        O: Operator<ElementOf<B>>,
    {
        let (raw, element) = (self.here("allreduce_value"), element_type::<B::Item>());
        raw.allreduce(Operand::Output, bytes_mut(&mut value), element, &O::BUILTIN)?;
        Ok(value)
    }

    /// Replaces every rank's `data` by the combination of all.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let mut histogram = vec![0_u32; 3];
    /// histogram[world.rank()] = 1;
    /// world.allreduce_in_place(&mut histogram, pcdp::Sum)?;
    /// assert_eq!(histogram, [1, 1, 1]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn allreduce_in_place<D, O>(&self, data: &mut D, _operator: O) -> Result<()>
    where
        D: Data + ?Sized,
        O: Operator<ElementOf<D>>,
    {
        let (raw, element) = (self.here("allreduce_in_place"), element_type::<D::Item>());
        raw.allreduce(Operand::Output, bytes_mut(data), element, &O::BUILTIN)
    }

    /// Replaces the root's `data` by the combination of all. The other ranks' is unchanged.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let mut hits = 2_u64;
    /// world.reduce_in_place(&mut hits, pcdp::Sum, 0)?;
    /// assert_eq!(hits, if world.rank() == 0 { 6 } else { 2 });
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn reduce_in_place<D, O>(&self, data: &mut D, _operator: O, root: usize) -> Result<()>
    where
        D: Data + ?Sized,
        O: Operator<ElementOf<D>>,
    {
        let (raw, element) = (self.here("reduce_in_place"), element_type::<D::Item>());
        raw.reduce(Operand::Output, bytes_mut(data), element, &O::BUILTIN, root)
    }

    /// Whether `condition` holds on every rank.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// assert!(!world.all(world.rank() > 0)?);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn all(&self, condition: bool) -> Result<bool> {
        self.here("all").vote(condition, &<LogicalAnd as Operator<u8>>::BUILTIN)
    }

    /// Whether `condition` holds on some rank.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// assert!(world.any(world.rank() == 2)?);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn any(&self, condition: bool) -> Result<bool> {
        self.here("any").vote(condition, &<LogicalOr as Operator<u8>>::BUILTIN)
    }

    /// The greatest `value`, with the `location` that its rank gave: an index, or an array of
    /// coordinates. The lowest rank wins a tie, and a NaN beats every number.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let height = [1.5, 4.0, 4.0][world.rank()];
    /// assert_eq!(world.max_loc(height, 10 * world.rank())?, (4.0, 10));
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn max_loc<T: Element + PartialOrd, L: Item>(
        &self,
        value: T,
        location: L,
    ) -> Result<(T, L)> {
        self.here("max_loc").locate(Located(value, location), T::gt)
    }

    /// As [`max_loc`](Self::max_loc), for the least.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// assert_eq!(world.min_loc(9 - world.rank(), [world.rank(), 0])?, (7, [2, 0]));
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn min_loc<T: Element + PartialOrd, L: Item>(
        &self,
        value: T,
        location: L,
    ) -> Result<(T, L)> {
        self.here("min_loc").locate(Located(value, location), T::lt)
    }

    /// Combines all ranks' `input`, and gives each rank its [`block`](Self::block) of the result.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let mine = world.reduce_scatter(&[1, 2, 3], pcdp::Sum)?;
    /// assert_eq!(mine, if world.rank() == 0 { vec![2, 4] } else { vec![6] });
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn reduce_scatter<D, O>(&self, input: &D, _operator: O) -> Result<Vec<D::Item>>
    where
        D: Data + ?Sized,
        O: Operator<ElementOf<D>>,
    {
        let mut output = bytemuck::zeroed_vec(self.block(input.items().len()).len());
        self.here("reduce_scatter").reduce_parts(input.items(), None, &mut output, &O::BUILTIN)?;
        Ok(output)
    }

    /// As [`reduce_scatter`](Self::reduce_scatter), into an `output` as long as this rank's block.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let mut mine = 0;
    /// world.reduce_scatter_into(&[1, 2], &mut mine, pcdp::Sum)?;
    /// assert_eq!(mine, [2, 4][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn reduce_scatter_into<D, B, O>(
        &self,
        input: &D,
        output: &mut B,
        _operator: O,
    ) -> Result<()>
    where
        D: Data + ?Sized,
        B: Data<Item = D::Item> + ?Sized,
        O: Operator<ElementOf<D>>,
    {
        let raw = self.here("reduce_scatter_into");
        raw.reduce_parts(input.items(), None, output.items_mut(), &O::BUILTIN)
    }

    /// As [`reduce_scatter`](Self::reduce_scatter), with each rank's count given, by all alike.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let mine = world.reduce_scatterv(&[1, 2, 3], &[0, 3], pcdp::Sum)?;
    /// assert_eq!(mine, if world.rank() == 0 { vec![] } else { vec![2, 4, 6] });
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn reduce_scatterv<D, O>(
        &self,
        input: &D,
        counts: &[usize],
        _operator: O,
    ) -> Result<Vec<D::Item>>
    where
        D: Data + ?Sized,
        O: Operator<ElementOf<D>>,
    {
        let raw = self.here("reduce_scatterv");
        raw.check_counts(counts, input.items().len())?;
        let mut output = bytemuck::zeroed_vec(counts[self.rank()]);
        raw.reduce_parts(input.items(), Some(counts), &mut output, &O::BUILTIN)?;
        Ok(output)
    }
}
