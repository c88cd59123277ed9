//! Values as bytes. Many can stand end to end in one buffer, which is how batches travel.
//! It knows no ranks, so its errors are only causes.

use std::any::type_name;
use std::fmt::Debug;

use pcdp_protocol::codec;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// What a pattern can move between ranks, and show in an error.
pub trait Value: Serialize + DeserializeOwned + Debug {}

impl<T: Serialize + DeserializeOwned + Debug> Value for T {}

/// Adds a value to the end of `bytes`.
#[inline]
pub fn append<T: Serialize + ?Sized>(bytes: &mut Vec<u8>, value: &T) -> Result<(), String> {
    codec::append(bytes, value).map_err(|why| format!("cannot encode {}: {why}", type_name::<T>()))
}

/// Takes a value off the start of `bytes`.
#[inline]
pub fn take<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T, String> {
    codec::take(bytes).map_err(undecodable::<T>)
}

/// Decodes a value that takes up all of `bytes`.
#[inline]
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    codec::decode(bytes).map_err(undecodable::<T>)
}

fn undecodable<T>(why: codec::CodecError) -> String {
    format!("cannot decode {}: {why}", type_name::<T>())
}

/// About how many bytes a value owns on the heap.
#[inline]
pub fn heap_bytes<T: Serialize>(value: &T) -> usize {
    const ALLOCATOR_OVERHEAD: usize = 24;
    if !std::mem::needs_drop::<T>() {
        return 0;
    }
    let mut size = ALLOCATOR_OVERHEAD;
    // A value that cannot be encoded is reported when it is written out.
    let _ = codec::write(value, |piece| size += piece.len());
    size
}
