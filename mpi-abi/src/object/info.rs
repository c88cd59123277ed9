//! Info objects: keys and values, in the order in which the keys were first set.

use std::sync::Arc;

use crate::constants::*;
use crate::error::Result;
use crate::handle::{InfoHandle, Table};
use crate::sync::Lock;

pub static INFOS: Table<InfoHandle, Arc<Lock<Info>>> = Table::new();

#[derive(Clone, Default)]
pub struct Info(pub Vec<(Vec<u8>, Vec<u8>)>);

impl Info {
    /// A copy of the object.
    pub fn get(handle: InfoHandle) -> Result<Self> {
        if handle == MPI_INFO_ENV {
            Ok(Self::environment())
        } else {
            Ok(INFOS.get(handle)?.lock().clone())
        }
    }

    /// As an argument that carries hints, and so may be `MPI_INFO_NULL`.
    pub fn hints(handle: InfoHandle) -> Result<Self> {
        if handle == MPI_INFO_NULL { Ok(Self::default()) } else { Self::get(handle) }
    }

    pub fn register(self) -> Result<InfoHandle> {
        INFOS.insert(Arc::new(Lock::new(self)))
    }

    /// How the process was started.
    pub fn environment() -> Self {
        let mut info = Self::default();
        let mut words = std::env::args_os().map(std::ffi::OsString::into_encoded_bytes);
        info.set(b"command", &words.next().unwrap_or_default());
        let arguments = words.collect::<Vec<_>>().join(&b' ');
        if !arguments.is_empty() {
            info.set(b"argv", &arguments[..arguments.len().min(MPI_MAX_INFO_VAL as usize - 1)]);
        }
        if let Ok(world) = super::comm::Comm::get(MPI_COMM_WORLD) {
            info.set(b"maxprocs", world.size.to_string().as_bytes());
        }
        info
    }

    pub fn value(&self, key: &[u8]) -> Option<&[u8]> {
        self.0.iter().find(|(known, _)| known == key).map(|(_, value)| &value[..])
    }

    pub fn set(&mut self, key: &[u8], value: &[u8]) {
        match self.0.iter_mut().find(|(known, _)| known == key) {
            Some((_, old)) => *old = value.into(),
            None => self.0.push((key.into(), value.into())),
        }
    }
}
