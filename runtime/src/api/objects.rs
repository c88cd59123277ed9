//! Messages that hold anything serde can encode.

use pcdp_protocol::codec;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::raw::{self, ElementType, Inbound, Outbound, Raw, SendMode, Storage};
use crate::{Comm, Error, Request, Result, Source, Status, Tag};

impl Raw<'_> {
    pub(crate) fn encode<T: Serialize + ?Sized>(&self, value: &T) -> Result<Vec<u8>> {
        let name = std::any::type_name::<T>();
        codec::encode(value)
            .map_err(|error| self.bad_object(format!("cannot encode {name}: {error}")))
    }

    /// Decodes an object that came from rank `source` of the communicator.
    pub(crate) fn decode<T: DeserializeOwned>(&self, bytes: &[u8], source: usize) -> Result<T> {
        decode(bytes, source).map_err(|cause| self.bad_object(cause))
    }

    fn bad_object(&self, cause: String) -> Error {
        Error::Object(self.group.rank.fault(&self.call, cause))
    }

    fn object_from(&self, source: Source, tag: Tag) -> Result<Inbound> {
        if source == Source::Nobody {
            return Err(self.group.invalid(&self.call, "there is no object to receive from None"));
        }
        let item = std::alloc::Layout::new::<u8>();
        Ok(Inbound { element: ElementType::OBJECT, item, source, tag: tag.0 })
    }
}

fn decode<T: DeserializeOwned>(bytes: &[u8], source: usize) -> Result<T, String> {
    codec::decode(bytes).map_err(|error| {
        let (name, length) = (std::any::type_name::<T>(), bytes.len());
        format!(
            "the object of {length} bytes from rank {source} does not decode as {name}: {error}"
        )
    })
}

fn unpack<T: DeserializeOwned>(
    storage: Storage,
    status: raw::Status,
) -> Result<(T, Status), String> {
    Ok((decode(storage.bytes(), status.source)?, Status::counting(status, 1)))
}

impl Comm {
    /// Sends anything that serde can encode, and returns once a receive has taken it.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// match world.rank() {
    ///     0 => world.send_obj(&"ABCD", 1, 99)?,
    ///     _ => assert_eq!(world.recv_obj::<String>(0, 99)?.0, "ABCD"),
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn send_obj<T: Serialize + ?Sized>(
        &self,
        value: &T,
        dest: impl Into<Option<usize>>,
        tag: u32,
    ) -> Result<()> {
        let (raw, mode) = (self.here("send_obj"), SendMode::Synchronous);
        raw.send(
            &raw.encode(value)?,
            Outbound { element: ElementType::OBJECT, dest: dest.into(), tag, mode },
        )
    }

    /// Receives an object. The encoding does not say its type, so the errors are: a message of
    /// elements, bytes that do not decode, and bytes left over.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// match world.rank() {
    ///     0 => world.send_obj(&(1_u8, Some("one")), 1, 0)?,
    ///     _ => assert_eq!(world.recv_obj::<(u8, Option<String>)>(0, 0)?.0.0, 1),
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn recv_obj<T: DeserializeOwned>(
        &self,
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<(T, Status)> {
        let raw = self.here("recv_obj");
        let (storage, status) = raw.recv_allocating(raw.object_from(source.into(), tag.into())?)?;
        Ok((raw.decode(storage.bytes(), status.source)?, Status::counting(status, 1)))
    }

    /// Encodes an object now, and starts sending it.
    ///
    /// ```
    /// # pcdp::testing::run(1, |world| {
    /// let sent = world.isend_obj(&vec!["a", "b"], 0, 0)?;
    /// assert_eq!(world.recv_obj::<Vec<String>>(0, 0)?.0, ["a", "b"]);
    /// sent.wait()?;
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn isend_obj<T: Serialize + ?Sized>(
        &self,
        value: &T,
        dest: impl Into<Option<usize>>,
        tag: u32,
    ) -> Result<Request<()>> {
        let (raw, mode) = (self.here("isend_obj"), SendMode::Standard);
        let to = Outbound { element: ElementType::OBJECT, dest: dest.into(), tag, mode };
        Request::sending(raw, raw.encode(value)?.into(), to, |_, status| {
            Ok(((), Status::counting(status, 1)))
        })
    }

    /// Starts receiving an object of any size. It is decoded when it is waited for.
    ///
    /// ```
    /// # pcdp::testing::run(1, |world| {
    /// let request = world.irecv_obj::<String>(0, 0)?;
    /// world.send_obj("hello", 0, 0)?;
    /// assert_eq!(request.wait()?.0, "hello");
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn irecv_obj<T: DeserializeOwned>(
        &self,
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<Request<T>> {
        let raw = self.here("irecv_obj");
        let request = raw.irecv_allocating(raw.object_from(source.into(), tag.into())?)?;
        Ok(Request::new(request, Storage::default(), unpack))
    }

    /// Replaces `value` on every other rank by the root's.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let mut name = if world.rank() == 0 { "input.dat".to_string() } else { String::new() };
    /// world.bcast_obj(&mut name, 0)?;
    /// assert_eq!(name, "input.dat");
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn bcast_obj<T: Serialize + DeserializeOwned>(
        &self,
        value: &mut T,
        root: usize,
    ) -> Result<()> {
        let (raw, is_root) = (self.here("bcast_obj"), self.rank() == root);
        let mut bytes = if is_root { raw.encode(value)? } else { Vec::new() };
        raw.bcast_growing(&mut bytes, ElementType::OBJECT, root)?;
        if !is_root {
            *value = raw.decode(&bytes, root)?;
        }
        Ok(())
    }
}
