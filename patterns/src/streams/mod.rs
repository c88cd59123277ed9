//! Streams of items between ranks. A sender runs only a fixed window ahead of its receiver.

mod flow;
mod pipeline;
mod topics;

pub use pipeline::Pipeline;
pub use topics::{Publisher, Topic, Topics};
