//! The calls that only Linux has. Nothing here knows about ranks or messages.

pub mod cache;
pub mod fence;
pub mod futex;
pub mod mapping;
pub mod passing;
pub mod process;
pub mod threads;
