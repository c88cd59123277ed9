//! Which request a wait for any takes, when several are done.
//!
//! The runtime goes round the list, so that none starves. Other MPIs take the first, and programs
//! come to expect that. So a short list is searched from its start if it is new: if the request
//! whose turn would be next is no longer there.

use std::cell::Cell;

use super::SENT;
use crate::constants::MPI_REQUEST_NULL;
use crate::handle::RequestHandle;
use crate::job::Call;

/// Searching a longer list from its start each time would be slow.
const SHORT: usize = 64;
/// Finished sends all look alike, and waits on two lists may alternate. So of this many searches
/// that seem to be of new lists, the last [`SHORT`] go on in turn regardless.
const CYCLE: usize = 1024;

thread_local! {
    static NEXT: Cell<Option<(usize, RequestHandle)>> = const { Cell::new(None) };
    static REWINDS: Cell<usize> = const { Cell::new(0) };
}

pub fn before_search(call: &Call, requests: &[Cell<RequestHandle>]) {
    let waits_on = |(at, next)| requests.get(at).map(Cell::get) == Some(next);
    if requests.len() <= SHORT && !NEXT.get().is_some_and(waits_on) {
        REWINDS.set((REWINDS.get() + 1) % CYCLE);
        if REWINDS.get() < CYCLE - SHORT {
            pcdp::raw::rewind(call);
        }
    }
}

pub fn after_search(requests: &[Cell<RequestHandle>], found: usize) {
    let mut later = requests.iter().map(Cell::get).enumerate().take(SHORT).skip(found + 1);
    NEXT.set(later.find(|(_, request)| ![MPI_REQUEST_NULL, SENT].contains(request)));
}
