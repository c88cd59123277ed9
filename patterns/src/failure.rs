//! What goes wrong in the user's closures and inputs, and how every rank comes to know of it.
//! It knows none of the patterns.

use std::any::Any;
use std::fmt::{self, Debug, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use pcdp::raw::Call;
use pcdp::{Comm, Error, Min, Result};
use serde::{Deserialize, Serialize};

/// What a closure that can fail returns. `?` works on any error.
pub type Fallible<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A closure that panicked or failed, or an input that cannot be used. A pattern returns it, on
/// every rank, inside [`pcdp::Error::Other`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// Where it happened, as a rank of the whole job.
    pub rank: usize,
    /// The pattern's function that the program called.
    pub call: String,
    /// Where it did so, as `file:line`.
    pub place: String,
    /// The item, message or file that was being worked on. Empty if there was none.
    pub item: String,
    /// What went wrong.
    pub cause: String,
}

impl Failure {
    /// The failure inside an error, if it is one.
    pub fn of(error: &Error) -> Option<&Self> {
        match error {
            Error::Other(inner) => inner.downcast_ref(),
            _ => None,
        }
    }

    /// A failure of member `rank` of `comm`.
    pub(crate) fn new(comm: &Comm, call: Call, rank: usize, item: String, cause: String) -> Self {
        let rank = comm.raw(call).world_rank(rank).unwrap_or(rank);
        Self { rank, call: call.name.into(), place: call.site.to_string(), item, cause }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rank, call, place, item, cause } = self;
        let colon = if item.is_empty() { "" } else { ": " };
        write!(f, "rank {rank}, {call} at {place}: {item}{colon}{cause}")
    }
}

impl std::error::Error for Failure {}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::other(failure)
    }
}

/// Runs the user's code, and turns a panic into a cause.
#[inline(always)]
pub fn guarded<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(code)).map_err(panic_in_words)
}

/// Runs the user's code, and turns a panic or an error into a cause.
#[inline(always)]
pub fn attempt<T>(code: impl FnOnce() -> Fallible<T>) -> Result<T, String> {
    guarded(code)?.map_err(|error| error_in_words(&*error))
}

#[cold]
fn panic_in_words(panic: Box<dyn Any + Send>) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    match text.or(panic.downcast_ref::<&str>().copied()) {
        Some(text) => format!("panicked: {text}"),
        None => "panicked".into(),
    }
}

/// An error with its sources, since only words cross ranks.
#[cold]
pub fn error_in_words(error: &dyn std::error::Error) -> String {
    let mut words = error.to_string();
    for source in std::iter::successors(error.source(), |error| error.source()) {
        let source = source.to_string();
        if !words.contains(&source) {
            words = format!("{words}: {source}");
        }
    }
    words
}

/// The start of a value's `Debug` form.
#[cold]
pub fn glimpse(value: &impl Debug) -> String {
    const LONGEST: usize = 100;
    struct Short(String);
    impl Write for Short {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let end = text.floor_char_boundary(LONGEST - self.0.len());
            self.0.push_str(&text[..end]);
            if end == text.len() { Ok(()) } else { Err(fmt::Error) }
        }
    }
    let mut short = Short(String::new());
    if write!(short, "{value:?}").is_err() {
        short.0.push('…');
    }
    short.0
}

/// Gives every rank the failure of the lowest rank that has one. A collective.
#[track_caller]
pub fn agree<T>(comm: &Comm, outcome: Result<T, Failure>) -> Result<T> {
    let mut first = usize::MAX;
    let mine = if outcome.is_err() { comm.rank() } else { usize::MAX };
    comm.allreduce(&mine, &mut first, Min)?;
    if first == usize::MAX {
        return Ok(outcome?);
    }
    let mut failure = outcome.err();
    comm.bcast_obj(&mut failure, first)?;
    Err(failure.expect("the root has failed").into())
}
