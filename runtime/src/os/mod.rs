//! The calls that only Linux has, and the instructions that only some processors have.
//! Nothing here knows about ranks or messages.

pub mod code;
pub mod cores;
pub mod fence;
#[cfg_attr(loom, path = "model/futex.rs")]
pub mod futex;
pub mod hints;
pub mod mapping;
pub mod passing;
pub mod process;
pub mod stream;
#[cfg_attr(loom, path = "model/sync.rs")]
pub mod sync;
pub mod threads;
