//! Collectives that go on while the program computes. Their requests own their buffers.

use super::ElementOf;
use crate::api::element::element_type;
use crate::api::request::unpack_buffer;
use crate::raw::Storage;
use crate::{Buffer, Comm, Operator, Request, Result, Status};

impl Comm {
    /// Starts a barrier, which is done once every rank has started it.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let arrived = world.ibarrier()?;
    /// // Work that needs no other rank goes here.
    /// arrived.wait()?;
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn ibarrier(&self) -> Result<Request<()>> {
        let raw = self.here("ibarrier").ibarrier()?;
        Ok(Request::new(raw, Storage::default(), |_, status| Ok(((), Status::counting(status, 1)))))
    }

    /// Starts a [`bcast`](Self::bcast). The request gives `data` back, holding the root's.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let request = world.ibcast([world.rank(); 2], 1)?;
    /// assert_eq!(request.wait()?.0, [1, 1]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn ibcast<B: Buffer>(&self, data: B, root: usize) -> Result<Request<B>> {
        let (data, element) = (data.into_items().into(), element_type::<B::Item>());
        let raw = self.here("ibcast").ibcast(data, element, root)?;
        Ok(Request::new(raw, Storage::default(), unpack_buffer))
    }

    /// Starts an [`allreduce`](Self::allreduce). The request gives `data` back, holding the result.
    ///
    /// ```
    /// # pcdp::testing::run(4, |world| {
    /// let request = world.iallreduce(world.rank(), pcdp::Sum)?;
    /// assert_eq!(request.wait()?.0, 6);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn iallreduce<B, O>(&self, data: B, _operator: O) -> Result<Request<B>>
    where
        B: Buffer,
        O: Operator<ElementOf<B>>,
    {
        let (data, element) = (data.into_items().into(), element_type::<B::Item>());
        let raw = self.here("iallreduce").iallreduce(data, element, const { &O::BUILTIN })?;
        Ok(Request::new(raw, Storage::default(), unpack_buffer))
    }
}
