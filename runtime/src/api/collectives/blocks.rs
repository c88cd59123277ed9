//! Gather, scatter, allgather and alltoall, where every rank has as much as every other.

use bytemuck::zeroed_vec;

use crate::api::element::{bytes, bytes_mut, element_type};
use crate::raw::{Blocks, Collective, Operand, Raw};
use crate::{Comm, Data, Item, Result};

impl Raw<'_> {
    fn gather_items<I: Item>(&self, input: &[I], output: &mut [I], root: usize) -> Result<()> {
        let (blocks, output) = (Blocks::Equal(size_of_val(input)), bytes_mut(output));
        let input = Operand::Bytes(bytes(input));
        self.collective(Collective::Gather { input, output, blocks, root }, element_type::<I>())
    }

    fn allgather_items<I: Item>(&self, input: &[I], output: &mut [I]) -> Result<()> {
        let blocks = Blocks::Equal(size_of_val(input));
        self.allgather(Operand::Bytes(bytes(input)), bytes_mut(output), blocks, element_type::<I>())
    }

    fn alltoall_items<I: Item>(&self, input: &[I], output: &mut [I]) -> Result<()> {
        let blocks = Blocks::Equal(self.equal_share(input.len())? * size_of::<I>());
        self.alltoall(Some((bytes(input), blocks)), bytes_mut(output), blocks, element_type::<I>())
    }
}

impl Comm {
    /// Gives the root all ranks' `input`, in rank order, and the others `None`. All give the same
    /// length; otherwise use [`gatherv`](Self::gatherv).
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let all = world.gather(&world.rank(), 0)?;
    /// assert_eq!(all, (world.rank() == 0).then(|| vec![0, 1, 2]));
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn gather<D: Data + ?Sized>(&self, input: &D, root: usize) -> Result<Option<Vec<D::Item>>> {
        let (input, is_root) = (input.items(), self.rank() == root);
        let mut output = zeroed_vec(if is_root { input.len() * self.size() } else { 0 });
        self.here("gather").gather_items(input, &mut output, root)?;
        Ok(is_root.then_some(output))
    }

    /// As [`gather`](Self::gather), into the root's `output`. The other ranks' is not used.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let mut all = [9; 3];
    /// world.gather_into(&world.rank(), &mut all, 0)?;
    /// assert_eq!(all, if world.rank() == 0 { [0, 1, 2] } else { [9; 3] });
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn gather_into<D, B>(&self, input: &D, output: &mut B, root: usize) -> Result<()>
    where
        D: Data + ?Sized,
        B: Data<Item = D::Item> + ?Sized,
    {
        self.here("gather_into").gather_items(input.items(), output.items_mut(), root)
    }

    /// Cuts the root's `input` into equal parts, and gives each rank its own. The other ranks'
    /// input is not used, so it may be empty.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let all = if world.rank() == 0 { vec![1, 2, 3, 4] } else { vec![] };
    /// assert_eq!(world.scatter(&all, 0)?, [[1, 2], [3, 4]][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn scatter<D: Data + ?Sized>(&self, input: &D, root: usize) -> Result<Vec<D::Item>> {
        let (mut output, element) = (Vec::new(), element_type::<D::Item>());
        self.here("scatter").scatter_growing(bytes(input), None, &mut output, element, root)?;
        Ok(output)
    }

    /// As [`scatter`](Self::scatter), into an `output` as long as one part.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let mut mine = 0;
    /// world.scatter_into(&[5, 6], &mut mine, 0)?;
    /// assert_eq!(mine, [5, 6][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn scatter_into<D, B>(&self, input: &D, output: &mut B, root: usize) -> Result<()>
    where
        D: Data + ?Sized,
        B: Data<Item = D::Item> + ?Sized,
    {
        let (input, output) = (bytes(input), bytes_mut(output));
        let blocks = Blocks::Equal(output.len());
        let scatter = Collective::Scatter { input, blocks, output: Some(output), root };
        self.here("scatter_into").collective(scatter, element_type::<D::Item>())
    }

    /// Gives every rank all ranks' `input`, in rank order. All give the same length.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// assert_eq!(world.allgather(&world.rank())?, [0, 1, 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn allgather<D: Data + ?Sized>(&self, input: &D) -> Result<Vec<D::Item>> {
        let mut output = zeroed_vec(input.items().len() * self.size());
        self.here("allgather").allgather_items(input.items(), &mut output)?;
        Ok(output)
    }

    /// As [`allgather`](Self::allgather), into `output`.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let mut all = [0; 4];
    /// world.allgather_into(&[world.rank(); 2], &mut all)?;
    /// assert_eq!(all, [0, 0, 1, 1]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn allgather_into<D, B>(&self, input: &D, output: &mut B) -> Result<()>
    where
        D: Data + ?Sized,
        B: Data<Item = D::Item> + ?Sized,
    {
        self.here("allgather_into").allgather_items(input.items(), output.items_mut())
    }

    /// Cuts `input` into equal parts, sends one to each rank, and gives the parts that all sent
    /// to this rank, in rank order.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let row = [[1, 2], [3, 4]][world.rank()];
    /// assert_eq!(world.alltoall(&row)?, [[1, 3], [2, 4]][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn alltoall<D: Data + ?Sized>(&self, input: &D) -> Result<Vec<D::Item>> {
        let mut output = zeroed_vec(input.items().len());
        self.here("alltoall").alltoall_items(input.items(), &mut output)?;
        Ok(output)
    }

    /// As [`alltoall`](Self::alltoall), into an `output` as long as `input`.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let mut senders = [0; 3];
    /// world.alltoall_into(&[world.rank(); 3], &mut senders)?;
    /// assert_eq!(senders, [0, 1, 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn alltoall_into<D, B>(&self, input: &D, output: &mut B) -> Result<()>
    where
        D: Data + ?Sized,
        B: Data<Item = D::Item> + ?Sized,
    {
        self.here("alltoall_into").alltoall_items(input.items(), output.items_mut())
    }
}
