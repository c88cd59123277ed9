//! Waiting for all, or any, of several requests. They are left in place, to be waited for singly.

use std::cell::Cell;
use std::sync::Arc;

use super::{Call, Request};
use crate::Result;
use crate::engine::OpId;
use crate::group::Group;
use crate::progress::{Entered, Goal, State};

/// A request's operation, if it has one on the same rank as `group`.
#[inline(always)]
pub(super) fn operation(request: &Request, group: &Group) -> Option<OpId> {
    let (own, id) = request.pending.as_ref()?;
    Arc::ptr_eq(&own.rank, &group.rank).then_some(*id)
}

/// Waits until every request is done.
#[inline]
pub fn await_all<'a>(
    call: &Call,
    requests: impl Iterator<Item = &'a Request> + Clone,
) -> Result<()> {
    let Some((group, _)) = requests.clone().find_map(|it| it.pending.as_ref()) else {
        return Ok(());
    };
    let ids = requests.filter_map(|request| operation(request, group));
    await_operations(&mut group.rank.enter(call)?, call, ids)
}

/// Waits until every operation is done.
#[inline(always)]
pub(super) fn await_operations(
    state: &mut Entered<'_>,
    call: &Call,
    ids: impl Iterator<Item = OpId> + Clone,
) -> Result<()> {
    let mut rest = ids.clone();
    let mut awaited = rest.next();
    let ready = |state: &mut State| {
        if !state.engine.operations.any_active() {
            return true;
        }
        while awaited.is_some_and(|id| state.engine.operations[id].done) {
            awaited = rest.next();
        }
        awaited.is_none()
    };
    let most = ids.size_hint().1.unwrap_or(1);
    state.block_on_many(call, most, ready, || Goal::All(ids.clone().collect()))?;
    if state.is_recording() {
        ids.for_each(|id| state.note_operation(id));
    }
    Ok(())
}

/// Waits until one of the requests at `0..length` is done, and gives its index. `None` if there
/// are no requests. One that is done is never passed over for ever.
pub fn await_any<'a>(
    call: &Call,
    length: usize,
    request_at: impl Fn(usize) -> Option<&'a Request>,
) -> Result<Option<usize>> {
    Search::new(call, length, request_at).run(true)
}

/// As [`await_any`], but `None` also if none is done now.
pub fn test_any<'a>(
    call: &Call,
    length: usize,
    request_at: impl Fn(usize) -> Option<&'a Request>,
) -> Result<Option<usize>> {
    Search::new(call, length, request_at).run(false)
}

/// Makes this thread's next search from the site of `call` take the first request that is done.
pub fn rewind(call: &Call) {
    Search::new(call, 0, |_| None).cursor(|cursor| cursor.set(REWOUND));
}

const REWOUND: usize = usize::MAX;
const CURSORS: usize = 31;

thread_local! {
    /// Where the next search starts, by its call's site. It moves on, so that all get a turn.
    static CURSOR: [Cell<usize>; CURSORS] = const { [const { Cell::new(0) }; CURSORS] };
}

/// A search for a request that is done. Each that it passes is told its index, and reports that
/// when it ends, so a list of thousands is not read again for each.
struct Search<'c, F> {
    call: &'c Call,
    length: usize,
    request_at: F,
}

impl<'a, 'c, F: Fn(usize) -> Option<&'a Request>> Search<'c, F> {
    fn new(call: &'c Call, length: usize, request_at: F) -> Self {
        Self { call, length, request_at }
    }

    fn cursor<T>(&self, act: impl FnOnce(&Cell<usize>) -> T) -> T {
        CURSOR.with(|cursors| act(&cursors[self.call.site.address() % CURSORS]))
    }

    fn starting_at(&self, start: usize) -> impl Iterator<Item = (usize, &'a Request)> {
        let indexes = (start..self.length).chain(0..start);
        indexes.filter_map(|index| Some((index, (self.request_at)(index)?)))
    }

    fn run(&self, waits: bool) -> Result<Option<usize>> {
        let cursor = self.cursor(Cell::get);
        let start = cursor.min(self.length);
        let Some((start, first)) = self.starting_at(start).next() else { return Ok(None) };
        self.cursor(|cursor| cursor.set(start + usize::from(first.pending.is_none())));
        let Some((group, _)) = &first.pending else { return Ok(Some(start)) };

        let mut state = group.rank.enter(self.call)?;
        if state.engine.steered {
            return self.steered(&mut state, group, waits);
        }
        // Requests that are done already must not keep the frames for the others waiting.
        state.pump();
        if cursor == REWOUND {
            state.engine.operations.noticed.clear();
        }
        let (mut found, mut seen) = (None, None);
        let ready = |state: &mut State| {
            let completions = Some(state.engine.operations.completions());
            if found.is_none() && std::mem::replace(&mut seen, completions) != completions {
                found = self.noticed(state, group).or_else(|| self.scan(state, group, start));
            }
            found.is_some()
        };
        if waits {
            let ids = || self.starting_at(0).filter_map(|(_, request)| operation(request, group));
            state.block_on(self.call, ready, || Goal::Any(ids().collect()))?;
        } else {
            state.missed_poll = (!state.advance(ready)).then_some((*self.call, None));
        }
        if state.is_recording() {
            let request = found.and_then(&self.request_at);
            request.and_then(|it| operation(it, group)).inspect(|&id| state.note_operation(id));
        }
        Ok(found)
    }

    #[cold]
    fn steered(
        &self,
        state: &mut Entered<'_>,
        group: &Group,
        waits: bool,
    ) -> Result<Option<usize>> {
        let mut requests = Vec::new();
        for (index, request) in self.starting_at(0) {
            let Some(id) = operation(request, group) else { return Ok(Some(index)) };
            requests.push((index, id));
        }
        state.pick_request(self.call, requests, !waits)
    }

    fn noticed(&self, state: &mut State, group: &Group) -> Option<usize> {
        loop {
            let index = state.engine.operations.noticed.pop_front()? as usize;
            let request =
                Some(index).filter(|&index| index < self.length).and_then(&self.request_at);
            let id = request.and_then(|request| operation(request, group));
            if id.is_some_and(|id| state.engine.operations[id].done) {
                return Some(index);
            }
        }
    }

    fn scan(&self, state: &mut State, group: &Group, start: usize) -> Option<usize> {
        let (index, _) = self.starting_at(start).find(|&(index, request)| {
            let Some(id) = operation(request, group) else { return true };
            let operation = &mut state.engine.operations[id];
            operation.watched_at = u32::try_from(index).ok();
            operation.done
        })?;
        self.cursor(|cursor| cursor.set(index + 1));
        Some(index)
    }
}
