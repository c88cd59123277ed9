//! Blocking sends, receives and probes of elements.

use super::element::{bytes, bytes_mut, inbound, outbound};
use crate::raw::SendMode::{Standard, Synchronous};
use crate::{Comm, Data, Item, Result, Source, Status, Tag};

impl Comm {
    /// Sends `data`, and returns once a receive has taken it, whatever its size. So a program
    /// that works on small data works on large.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// if world.rank() == 0 {
    ///     world.send(&[1.0_f64, 2.0], 1, 7)?;
    /// } else {
    ///     let mut buffer = [0.0_f64; 8];
    ///     let status = world.recv(&mut buffer, pcdp::ANY, 7)?;
    ///     assert_eq!((status.source, &buffer[..status.count]), (0, &[1.0, 2.0][..]));
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    #[inline]
    pub fn send<D: Data + ?Sized>(
        &self,
        data: &D,
        dest: impl Into<Option<usize>>,
        tag: u32,
    ) -> Result<()> {
        self.here("send").send(bytes(data), outbound::<D::Item>(dest, tag, Synchronous))
    }

    /// Sends `data`, and may return before its receive starts, as `MPI_Send` may. Messages of up
    /// to 1 MiB are buffered, except under `--strict`.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// match world.rank() {
    ///     0 => world.send_eager(&42_u32, 1, 0)?,
    ///     _ => assert_eq!(world.recv_vec::<u32>(0, 0)?.0, [42]),
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    #[inline]
    pub fn send_eager<D: Data + ?Sized>(
        &self,
        data: &D,
        dest: impl Into<Option<usize>>,
        tag: u32,
    ) -> Result<()> {
        self.here("send_eager").send(bytes(data), outbound::<D::Item>(dest, tag, Standard))
    }

    /// Receives into the start of `buffer`. A longer message, or one of another type, is an error.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let mut value = world.rank() as u64;
    /// match world.rank() {
    ///     0 => drop(world.recv(&mut value, 1, pcdp::ANY)?),
    ///     _ => world.send(&value, 0, 5)?,
    /// }
    /// assert_eq!(value, 1);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    #[inline]
    pub fn recv<D: Data + ?Sized>(
        &self,
        buffer: &mut D,
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<Status> {
        let status = self.here("recv").recv(bytes_mut(buffer), inbound::<D::Item>(source, tag))?;
        Ok(Status::counting(status, size_of::<D::Item>()))
    }

    /// Receives a message of any length. It is one step, so threads cannot take each other's.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// match world.rank() {
    ///     0 => world.send(&vec![0.5_f32; 1000], 1, 0)?,
    ///     _ => assert_eq!(world.recv_vec::<f32>(0, 0)?.0.len(), 1000),
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    #[inline]
    pub fn recv_vec<I: Item>(
        &self,
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<(Vec<I>, Status)> {
        let (storage, status) = self.here("recv_vec").recv_allocating(inbound::<I>(source, tag))?;
        Ok((storage.into_vec(), Status::counting(status, size_of::<I>())))
    }

    /// Sends and receives at once, so that ranks in a ring or a pair cannot block each other.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let (rank, size) = (world.rank(), world.size());
    /// let (right, left) = ((rank + 1) % size, (rank + size - 1) % size);
    /// let mut from_left = 0;
    /// world.sendrecv(&rank, right, 0, &mut from_left, left, 0)?;
    /// assert_eq!(left, from_left);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    #[inline]
    pub fn sendrecv<D: Data + ?Sized, B: Data + ?Sized>(
        &self,
        data: &D,
        dest: impl Into<Option<usize>>,
        send_tag: u32,
        buffer: &mut B,
        source: impl Into<Source>,
        recv_tag: impl Into<Tag>,
    ) -> Result<Status> {
        let to = outbound::<D::Item>(dest, send_tag, Standard);
        let from = inbound::<B::Item>(source, recv_tag);
        let status = self.here("sendrecv").sendrecv(bytes(data), to, bytes_mut(buffer), from)?;
        Ok(Status::counting(status, size_of::<B::Item>()))
    }

    /// Waits for a message, and says what it is without receiving it.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// if world.rank() == 0 {
    ///     world.send(&[7_u16; 3], 1, 9)?;
    /// } else {
    ///     let status = world.probe(pcdp::ANY, pcdp::ANY)?;
    ///     world.recv(&mut vec![0_u16; status.count], status.source, status.tag)?;
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn probe(&self, source: impl Into<Source>, tag: impl Into<Tag>) -> Result<Status> {
        let found = self.here("probe").probe(source.into(), tag.into().0, true)?;
        let (status, size) = found.expect("a probe that waits finds its message");
        Ok(Status::counting(status, size))
    }

    /// As [`probe`](Self::probe), but `None` if no such message has come yet.
    ///
    /// ```
    /// # pcdp::testing::run(1, |world| {
    /// assert_eq!(world.iprobe(pcdp::ANY, 0)?, None);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn iprobe(&self, source: impl Into<Source>, tag: impl Into<Tag>) -> Result<Option<Status>> {
        let found = self.here("iprobe").probe(source.into(), tag.into().0, false)?;
        Ok(found.map(|(status, size)| Status::counting(status, size)))
    }
}
