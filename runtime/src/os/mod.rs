//! The calls that only Linux has. Nothing here knows about ranks or messages.

pub mod code;
pub mod cores;
pub mod fence;
#[cfg_attr(loom, path = "model/futex.rs")]
pub mod futex;
pub mod hints;
pub mod mapping;
pub mod passing;
pub mod process;
#[cfg_attr(loom, path = "model/sync.rs")]
pub mod sync;
pub mod threads;
