//! Barriers, broadcasts and reductions.

use super::ElementOf;
use crate::api::element::{bytes, bytes_mut, element_type};
use crate::api::operators::Closure;
use crate::raw::Operand;
use crate::{Comm, Data, Operator, Result};

impl Comm {
    /// Returns once every rank has called it.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// world.barrier()?;
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn barrier(&self) -> Result<()> {
        self.here("barrier").barrier()
    }

    /// Overwrites `data` on every other rank with the root's. All give the same length.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let mut steps = if world.rank() == 0 { 100_u32 } else { 0 };
    /// world.bcast(&mut steps, 0)?;
    /// assert_eq!(steps, 100);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn bcast<D: Data + ?Sized>(&self, data: &mut D, root: usize) -> Result<()> {
        self.here("bcast").bcast(bytes_mut(data), element_type::<D::Item>(), root)
    }

    /// Combines all ranks' `input`, element by element, into the root's `output`. The other ranks'
    /// output is not used. The bits depend only on the inputs and the number of ranks.
    ///
    /// ```
    /// # pcdp::testing::run(4, |world| {
    /// let mut total = 0;
    /// world.reduce(&world.rank(), &mut total, pcdp::Sum, 2)?;
    /// assert_eq!(total, if world.rank() == 2 { 6 } else { 0 });
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn reduce<D, B, O>(
        &self,
        input: &D,
        output: &mut B,
        _operator: O,
        root: usize,
    ) -> Result<()>
    where
        D: Data + ?Sized,
        B: Data<Item = D::Item> + ?Sized,
        O: Operator<ElementOf<D>>,
    {
        let (input, element) = (Operand::Bytes(bytes(input)), element_type::<D::Item>());
        self.here("reduce").reduce(input, bytes_mut(output), element, &O::BUILTIN, root)
    }

    /// As [`reduce`](Self::reduce), with a function of two items. It must be associative, but need
    /// not commute: its left argument comes from lower ranks.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let mut last = 0;
    /// world.reduce_with(&world.rank(), &mut last, |_, right| right, 0)?;
    /// assert!(world.rank() != 0 || last == 2);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn reduce_with<D, B>(
        &self,
        input: &D,
        output: &mut B,
        function: impl Fn(D::Item, D::Item) -> D::Item,
        root: usize,
    ) -> Result<()>
    where
        D: Data + ?Sized,
        B: Data<Item = D::Item> + ?Sized,
    {
        let (input, element) = (Operand::Bytes(bytes(input)), element_type::<D::Item>());
        self.here("reduce_with").reduce(
            input,
            bytes_mut(output),
            element,
            &Closure::new(function),
            root,
        )
    }

    /// As [`reduce`](Self::reduce), and every rank gets the result, to the bit.
    ///
    /// ```
    /// # pcdp::testing::run(4, |world| {
    /// let mut most = [0.0; 2];
    /// world.allreduce(&[world.rank() as f64, 1.0], &mut most, pcdp::Max)?;
    /// assert_eq!(most, [3.0, 1.0]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn allreduce<D, B, O>(&self, input: &D, output: &mut B, _operator: O) -> Result<()>
    where
        D: Data + ?Sized,
        B: Data<Item = D::Item> + ?Sized,
        O: Operator<ElementOf<D>>,
    {
        let (input, element) = (Operand::Bytes(bytes(input)), element_type::<D::Item>());
        self.here("allreduce").allreduce(input, bytes_mut(output), element, &O::BUILTIN)
    }

    /// As [`allreduce`](Self::allreduce), with a function as for [`reduce_with`](Self::reduce_with).
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let mut first = 9;
    /// world.allreduce_with(&world.rank(), &mut first, |left, _| left)?;
    /// assert_eq!(first, 0);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn allreduce_with<D, B>(
        &self,
        input: &D,
        output: &mut B,
        function: impl Fn(D::Item, D::Item) -> D::Item,
    ) -> Result<()>
    where
        D: Data + ?Sized,
        B: Data<Item = D::Item> + ?Sized,
    {
        let (input, element) = (Operand::Bytes(bytes(input)), element_type::<D::Item>());
        self.here("allreduce_with").allreduce(
            input,
            bytes_mut(output),
            element,
            &Closure::new(function),
        )
    }
}
