//! Ends many requests in one turn of the lock. It takes only those that have succeeded, on a rank
//! that is not being recorded, and leaves any other to [`Request::wait`].

use super::waiting::operation;
use super::{Call, Raw, Request, Status};
use crate::Result;
use crate::progress::{Entered, Goal};

/// Holds the rank's lock, so while it lives no call may be made and no request dropped.
pub struct Collector<'a>(Entered<'a>);

/// What became of a request that a [`Collector`] was offered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collected {
    /// It is over.
    Yes,
    /// It is not done.
    NotYet,
    /// It has to be waited for singly.
    No,
}

impl<'a> Raw<'a> {
    /// `None` if the rank's requests have to be waited for singly now.
    #[inline(always)]
    pub fn collector(&self) -> Option<Collector<'a>> {
        let state = self.group.rank.resume();
        (!state.is_wary()).then_some(Collector(state))
    }
}

impl Collector<'_> {
    /// Ends a request that has allocated nothing. Its status is worked out only for `report`.
    #[inline(always)]
    pub fn collect(
        &mut self,
        request: &mut Request,
        report: Option<impl FnOnce(Status)>,
    ) -> Collected {
        let Some((group, id)) = &request.pending else {
            report.zip(request.status_if_over()).into_iter().for_each(|(report, it)| report(it));
            return Collected::Yes;
        };
        if !group.is_spare(&self.0) {
            return Collected::No;
        }
        let (id, engine) = (*id, &mut self.0.engine);
        let operation = &engine.operations[id];
        if !operation.done {
            return Collected::NotYet;
        } else if operation.failure.is_some() {
            return Collected::No;
        }
        if let Some(report) = report {
            report(Status::new(group, operation.envelope));
        }
        engine.operations.abandon(id);
        if let Some((group, _)) = request.pending.take() {
            group.drop_spare(&self.0);
        }
        Collected::Yes
    }

    /// Waits until the first of `requests` is done. Reports say that the call waits for them all.
    #[inline(always)]
    pub fn await_first<'r>(
        &mut self,
        call: &Call,
        requests: impl Iterator<Item = &'r Request> + Clone,
    ) -> Result<()> {
        let first = requests.clone().next().and_then(|first| first.pending.as_ref());
        let Some((group, id)) = first.filter(|(group, _)| self.0.is_of(&group.rank)) else {
            return Ok(());
        };
        let all = || Goal::All(requests.clone().filter_map(|it| operation(it, group)).collect());
        let most = requests.size_hint().1.unwrap_or(1);
        self.0.block_on_many(call, most, |state| state.engine.operations[*id].done, all)
    }
}
