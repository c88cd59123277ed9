//! Values as bytes. Many can stand end to end in one buffer, which is how batches travel.

use std::any::type_name;
use std::fmt::Debug;

use bincode::config::{Config, standard};
use bincode::enc::write::SizeWriter;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// What a pattern can move between ranks, and show in an error.
pub trait Value: Serialize + DeserializeOwned + Debug {}

impl<T: Serialize + DeserializeOwned + Debug> Value for T {}

const MAX_VALUE_BYTES: usize = 1 << 32;

fn config() -> impl Config {
    standard().with_fixed_int_encoding().with_limit::<MAX_VALUE_BYTES>()
}

/// Adds a value to the end of `bytes`.
#[inline]
pub fn append<T: Serialize + ?Sized>(bytes: &mut Vec<u8>, value: &T) -> Result<(), String> {
    match bincode::serde::encode_into_std_write(value, bytes, config()) {
        Ok(_) => Ok(()),
        Err(error) => Err(format!("cannot encode {}: {error}", type_name::<T>())),
    }
}

/// Takes a value off the start of `bytes`.
#[inline]
pub fn take<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T, String> {
    let (value, used) = bincode::serde::decode_from_slice(bytes, config())
        .map_err(|error| format!("cannot decode {}: {error}", type_name::<T>()))?;
    *bytes = &bytes[used..];
    Ok(value)
}

/// Decodes a value that takes up all of `bytes`.
#[inline]
pub fn decode<T: DeserializeOwned>(mut bytes: &[u8]) -> Result<T, String> {
    let value = take(&mut bytes)?;
    match bytes.len() {
        0 => Ok(value),
        left => Err(format!("cannot decode {}: {left} bytes were left over", type_name::<T>())),
    }
}

/// About how many bytes a value owns on the heap.
#[inline]
pub fn heap_bytes<T: Serialize>(value: &T) -> usize {
    const ALLOCATOR_OVERHEAD: usize = 24;
    if !std::mem::needs_drop::<T>() {
        return 0;
    }
    let mut size = SizeWriter::default();
    // A value that cannot be encoded is reported when it is written out.
    let _ = bincode::serde::encode_into_writer(value, &mut size, config());
    size.bytes_written + ALLOCATOR_OVERHEAD
}
