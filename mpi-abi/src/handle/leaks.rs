//! Under `--strict`: which call made each handle, to name those that `MPI_Finalize` finds in use.

use std::collections::BTreeMap;

use crate::handle::Handle;
use crate::job::{self, Call};
use crate::sync::Lock;

static ORIGINS: Lock<BTreeMap<usize, (&str, Call)>> = Lock::new(BTreeMap::new());

#[inline(always)]
pub fn made<H: Handle>(call: Call, handle: H) -> H {
    if job::is_strict() {
        note(handle.word(), Some((H::NOUN, call)));
    }
    handle
}

#[inline(always)]
pub fn freed(handle: impl Handle) {
    if job::is_strict() {
        note(handle.word(), None);
    }
}

#[cold]
#[inline(never)]
fn note(word: usize, origin: Option<(&'static str, Call)>) {
    match origin {
        Some(origin) => ORIGINS.lock().insert(word, origin),
        None => ORIGINS.lock().remove(&word),
    };
}

/// A phrase for each line that made handles which `wanted` picks by their noun and which remain.
pub fn remaining(wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let mut counts = BTreeMap::new();
    for (noun, call) in ORIGINS.lock().values().filter(|(noun, _)| wanted(noun)) {
        *counts.entry((call.site.to_string(), call.name, *noun)).or_insert(0) += 1;
    }
    let phrase = |((site, name, noun), count)| match count {
        1 => format!("the {noun} of {name} at {site} was"),
        _ => format!("{count} {noun}s of {name} at {site} were"),
    };
    counts.into_iter().map(phrase).collect()
}
