//! Probes that set their message aside, so that no other thread's receive can take it.
#![allow(unsafe_code)]

use std::alloc::Layout;

use serde::de::DeserializeOwned;

use super::element::{bytes_mut, element_type};
use crate::raw::{self, Call, ElementType, Storage};
use crate::{Comm, Data, Item, Result, Source, Status, Tag};

/// A message that only this handle can receive. See [`Comm::matched_probe`].
///
/// Dropping it discards the message, and its sender goes on as if it had been received.
#[must_use = "a matched message that is dropped is discarded"]
pub struct Message {
    comm: Comm,
    raw: raw::Matched,
    status: Status,
}

impl Message {
    /// Its envelope.
    pub fn status(&self) -> Status {
        self.status
    }

    fn receive(
        self,
        call: &Call,
        buffer: Option<&mut [u8]>,
        element: &'static ElementType,
        item: Layout,
    ) -> Result<(Storage, Status)> {
        // SAFETY: the request is waited for, or dropped, while the buffer is still borrowed.
        let (status, storage) =
            unsafe { self.raw.irecv(call, buffer, element, item) }?.wait(call)?;
        Ok((storage.unwrap_or_default(), Status::counting(status, item.size())))
    }

    /// Receives it as [`Comm::recv`] does.
    #[track_caller]
    pub fn recv<D: Data + ?Sized>(self, buffer: &mut D) -> Result<Status> {
        let (element, item) = (element_type::<D::Item>(), Layout::new::<D::Item>());
        Ok(self.receive(&Call::here("recv"), Some(bytes_mut(buffer)), element, item)?.1)
    }

    /// Receives it as [`Comm::recv_vec`] does.
    #[track_caller]
    pub fn recv_vec<I: Item>(self) -> Result<Vec<I>> {
        let call = Call::here("recv_vec");
        Ok(self.receive(&call, None, element_type::<I>(), Layout::new::<I>())?.0.into_vec())
    }

    /// Receives it as [`Comm::recv_obj`] does.
    #[track_caller]
    pub fn recv_obj<T: DeserializeOwned>(self) -> Result<T> {
        let (comm, call) = (self.comm.clone(), Call::here("recv_obj"));
        let (bytes, status) =
            self.receive(&call, None, ElementType::OBJECT, Layout::new::<u8>())?;
        comm.raw(call).decode(bytes.bytes(), status.source)
    }
}

impl std::fmt::Debug for Message {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Message").field(&self.status).finish()
    }
}

impl Comm {
    fn set_aside(
        &self,
        call: Call,
        source: Source,
        tag: Tag,
        waits: bool,
    ) -> Result<Option<Message>> {
        let found = self.raw(call).matched_probe(source, tag.0, waits)?;
        Ok(found.map(|(raw, status, size)| Message {
            comm: self.clone(),
            raw,
            status: Status::counting(status, size),
        }))
    }

    /// Waits for a message and sets it aside, for a thread that must see the envelope to know how
    /// to receive it. After a plain [`probe`](Self::probe), another thread could take it first.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// if world.rank() == 0 {
    ///     world.send(&[1.5, 2.5], 1, 0)?;
    ///     world.send(&7_u8, 1, 1)?;
    ///     return world.send_obj("stop", 1, 2);
    /// }
    /// loop {
    ///     let message = world.matched_probe(0, pcdp::ANY)?;
    ///     match message.status().tag {
    ///         0 => assert_eq!(message.recv_vec::<f64>()?, [1.5, 2.5]),
    ///         1 => assert_eq!(message.recv(&mut [0_u8; 4])?.count, 1),
    ///         _ => break assert_eq!(message.recv_obj::<String>()?, "stop"),
    ///     }
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn matched_probe(&self, source: impl Into<Source>, tag: impl Into<Tag>) -> Result<Message> {
        let found = self.set_aside(Call::here("matched_probe"), source.into(), tag.into(), true)?;
        Ok(found.expect("a probe that waits finds its message"))
    }

    /// As [`matched_probe`](Self::matched_probe), but `None` if no such message has come yet.
    ///
    /// ```
    /// # pcdp::testing::run(1, |world| {
    /// assert!(world.matched_iprobe(pcdp::ANY, 0)?.is_none());
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn matched_iprobe(
        &self,
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<Option<Message>> {
        self.set_aside(Call::here("matched_iprobe"), source.into(), tag.into(), false)
    }
}
