//! Ready-made ways to share work between the ranks of a [`pcdp`] job.
//!
//! Every rank makes the same call, on one rank as on many:
//!
//! ```
//! let world = pcdp::init()?;
//! if let Some(squares) = pcdp_patterns::Farm::new(&world).map(0..5_u64, |n| n * n)? {
//!     assert_eq!(squares, [0, 1, 4, 9, 16]);
//! }
//! # Ok::<(), pcdp::Error>(())
//! ```
//!
//! | Problem | Pattern |
//! |---|---|
//! | Independent tasks, or divide and conquer | [`Farm`] |
//! | Counting, grouping and joining data that may not fit in memory | [`MapReduce`] |
//! | State that other ranks call on | [`Actors`] |
//! | Items that pass through steps in order | [`Pipeline`] |
//! | Events for whoever wants them | [`Topics`] |

mod actors;
mod codec;
mod failure;
mod farm;
mod mapreduce;
mod post;
mod streams;

pub use actors::{Actor, ActorRef, Actors, Context, Pending, System};
pub use codec::Value;
pub use failure::{Failure, Fallible};
pub use farm::Farm;
pub use mapreduce::{Dataset, Emitter, Key, Line, MapReduce};
pub use streams::{Pipeline, Publisher, Topic, Topics};
