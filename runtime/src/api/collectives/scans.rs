//! Prefix reductions: each rank gets the combination of the ranks up to it.

use super::ElementOf;
use crate::api::element::{bytes, bytes_mut, element_type};
use crate::api::operators::Closure;
use crate::raw::{Collective, Operand, Raw, Reduce};
use crate::{Buffer, Comm, Data, Operator, Result};

impl Raw<'_> {
    fn scan<B: Buffer>(&self, mut value: B, operator: &dyn Reduce) -> Result<B> {
        let (input, output) = (Operand::Output, bytes_mut(&mut value));
        self.collective(Collective::Scan { input, output, operator }, element_type::<B::Item>())?;
        Ok(value)
    }

    fn exscan<B: Buffer>(&self, mut value: B, operator: &dyn Reduce) -> Result<Option<B>> {
        let (input, output) = (Operand::Output, bytes_mut(&mut value));
        self.collective(Collective::Exscan { input, output, operator }, element_type::<B::Item>())?;
        Ok((self.group.me > 0).then_some(value))
    }
}

impl Comm {
    /// The combination of the `value` of ranks 0 to this one, element by element.
    ///
    /// ```
    /// # pcdp::testing::run(4, |world| {
    /// assert_eq!(world.scan(world.rank(), pcdp::Sum)?, [0, 1, 3, 6][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn scan<B: Buffer, O: Operator<ElementOf<B>>>(&self, value: B, _operator: O) -> Result<B> {
        self.here("scan").scan(value, &O::BUILTIN)
    }

    /// The combination of the `value` of the ranks before this one; `None` on rank 0. It has the
    /// bits that [`scan`](Self::scan) gives the rank before.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let offset = world.exscan(10_u64, pcdp::Sum)?;
    /// assert_eq!(offset, [None, Some(10), Some(20)][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn exscan<B, O>(&self, value: B, _operator: O) -> Result<Option<B>>
    where
        B: Buffer,
        O: Operator<ElementOf<B>>,
    {
        self.here("exscan").exscan(value, &O::BUILTIN)
    }

    /// As [`scan`](Self::scan), with a function as for [`reduce_with`](Self::reduce_with).
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let latest = |earlier, later| if later == 0 { earlier } else { later };
    /// assert_eq!(world.scan_with([7, 0, 9][world.rank()], latest)?, [7, 7, 9][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn scan_with<B: Buffer>(
        &self,
        value: B,
        function: impl Fn(B::Item, B::Item) -> B::Item,
    ) -> Result<B> {
        self.here("scan_with").scan(value, &Closure::new(function))
    }

    /// As [`exscan`](Self::exscan), with a function as for [`reduce_with`](Self::reduce_with).
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let previous = world.exscan_with(world.rank(), |_, later| later)?;
    /// assert_eq!(previous, world.rank().checked_sub(1));
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn exscan_with<B: Buffer>(
        &self,
        value: B,
        function: impl Fn(B::Item, B::Item) -> B::Item,
    ) -> Result<Option<B>> {
        self.here("exscan_with").exscan(value, &Closure::new(function))
    }

    /// As [`scan`](Self::scan), from `input` into an `output` of the same length.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let mut totals = [0; 2];
    /// world.scan_into(&[1, 2], &mut totals, pcdp::Sum)?;
    /// assert_eq!(totals, [[1, 2], [2, 4], [3, 6]][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn scan_into<D, B, O>(&self, input: &D, output: &mut B, _operator: O) -> Result<()>
    where
        D: Data + ?Sized,
        B: Data<Item = D::Item> + ?Sized,
        O: Operator<ElementOf<D>>,
    {
        let (input, output) = (Operand::Bytes(bytes(input)), bytes_mut(output));
        let scan = Collective::Scan { input, output, operator: &O::BUILTIN };
        self.here("scan_into").collective(scan, element_type::<D::Item>())
    }

    /// As [`exscan`](Self::exscan), from `input` into `output`, which rank 0 leaves as it is.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let mut offsets = [0; 2];
    /// world.exscan_into(&[1, 2], &mut offsets, pcdp::Sum)?;
    /// assert_eq!(offsets, [[0, 0], [1, 2], [2, 4]][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn exscan_into<D, B, O>(&self, input: &D, output: &mut B, _operator: O) -> Result<()>
    where
        D: Data + ?Sized,
        B: Data<Item = D::Item> + ?Sized,
        O: Operator<ElementOf<D>>,
    {
        let (input, output) = (Operand::Bytes(bytes(input)), bytes_mut(output));
        let exscan = Collective::Exscan { input, output, operator: &O::BUILTIN };
        self.here("exscan_into").collective(exscan, element_type::<D::Item>())
    }
}
