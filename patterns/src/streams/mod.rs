//! Streams of items between ranks. A sender runs only a fixed window ahead of its receiver.
//! `flow` has that window, and knows neither of the two patterns that use it.

mod flow;
mod pipeline;
mod topics;

pub use pipeline::Pipeline;
pub use topics::{Publisher, Topic, Topics};
