//! The one use of bincode: values as bytes, and length-prefixed packets of them.

mod guard;

use bincode::config::{Config, standard};
use bincode::error::{DecodeError, EncodeError};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::guard::{Checked, Output};

/// The most bytes that one encoded value may take.
pub const MAX_VALUE_BYTES: usize = 1 << 32;

/// The most stack that the nesting of one value may take: half of what a new thread has.
const MAX_STACK_BYTES: usize = 1 << 20;

/// The most bytes that one packet may hold.
pub const MAX_PACKET_BYTES: usize = 64 << 20;

/// The body of the first packet in each direction. Its form never changes, so that ranks and
/// launchers of different versions can refuse each other by name.
pub const GREETING: &str = concat!("pcdp ", env!("CARGO_PKG_VERSION"));

const PREFIX_BYTES: usize = size_of::<u32>();

/// Why bytes and a value could not be turned into each other.
#[derive(Debug, thiserror::Error)]
pub enum CodecError {
    /// The value's `Serialize` failed.
    #[error("{}", why_not_encoded(.0))]
    Encode(#[from] EncodeError),
    /// The bytes are not a value of the type asked for.
    #[error("{}", why_not_decoded(.0))]
    Decode(#[from] DecodeError),
    /// The value ended before the bytes did.
    #[error("{0} bytes were left over")]
    LeftOver(usize),
    /// A value or a packet is over its limit.
    #[error("{bytes} bytes is over the limit of {limit}")]
    TooLong {
        /// Its size.
        bytes: usize,
        /// The limit.
        limit: usize,
    },
}

fn why_not_encoded(error: &EncodeError) -> String {
    match error {
        EncodeError::Other(cause) => cause.to_string(),
        EncodeError::OtherString(cause) => cause.clone(),
        _ => error.to_string(),
    }
}

fn why_not_decoded(error: &DecodeError) -> String {
    match error {
        DecodeError::UnexpectedEnd { .. } => "the bytes end before the value does".into(),
        DecodeError::OtherString(cause) => cause.clone(),
        _ => error.to_string(),
    }
}

fn config() -> impl Config {
    standard().with_fixed_int_encoding()
}

fn within(bytes: usize, limit: usize) -> Result<(), CodecError> {
    if bytes > limit { Err(CodecError::TooLong { bytes, limit }) } else { Ok(()) }
}

/// Gives a value's encoding to `write`, piece by piece.
#[inline]
pub fn write<T: Serialize + ?Sized>(value: &T, write: impl FnMut(&[u8])) -> Result<(), CodecError> {
    Ok(bincode::serde::encode_into_writer(value, Output::new(write), config())?)
}

/// Adds a value to the end of `bytes`.
#[inline]
pub fn append<T: Serialize + ?Sized>(bytes: &mut Vec<u8>, value: &T) -> Result<(), CodecError> {
    let before = bytes.len();
    write(value, |piece| bytes.extend_from_slice(piece))?;
    within(bytes.len() - before, MAX_VALUE_BYTES)
}

/// Encodes a value.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, CodecError> {
    // Most objects are small, and this spares them several steps of growth.
    let mut bytes = Vec::with_capacity(128);
    append(&mut bytes, value).map(|()| bytes)
}

/// Takes a value off the start of `bytes`.
#[inline]
pub fn take<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T, CodecError> {
    let (Checked(value), used) = bincode::serde::decode_from_slice(bytes, config())?;
    *bytes = &bytes[used..];
    Ok(value)
}

/// Decodes a value that takes up all of `bytes`.
#[inline]
pub fn decode<T: DeserializeOwned>(mut bytes: &[u8]) -> Result<T, CodecError> {
    let value = take(&mut bytes)?;
    match bytes.len() {
        0 => Ok(value),
        left => Err(CodecError::LeftOver(left)),
    }
}

/// Puts a length before `body`, so that a stream can carry it.
pub fn packet(body: &[u8]) -> Result<Vec<u8>, CodecError> {
    within(body.len(), MAX_PACKET_BYTES)?;
    Ok([&(body.len() as u32).to_le_bytes(), body].concat())
}

/// Cuts a stream of bytes back into packets.
#[derive(Debug, Default)]
pub struct Packets {
    bytes: Vec<u8>,
    taken: usize,
}

impl Packets {
    /// Adds bytes read from the stream.
    pub fn extend(&mut self, bytes: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.taken));
        self.bytes.extend_from_slice(bytes);
    }

    /// The body of the next packet, once all of it is here.
    pub fn next_body(&mut self) -> Result<Option<&[u8]>, CodecError> {
        let Some((prefix, rest)) = self.bytes[self.taken..].split_first_chunk::<PREFIX_BYTES>()
        else {
            return Ok(None);
        };
        let length = u32::from_le_bytes(*prefix) as usize;
        within(length, MAX_PACKET_BYTES)?;
        let body = rest.get(..length);
        self.taken += body.map_or(0, |body| PREFIX_BYTES + body.len());
        Ok(body)
    }
}
