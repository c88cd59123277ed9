//! Collectives that run in the background. Whichever thread drives the rank also polls them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::{Entered, State};
use crate::call::Call;
use crate::engine::OpId;
use crate::error::{Error, Result};
use crate::memory::Storage;

type Body = Pin<Box<dyn Future<Output = Result<Storage>> + Send>>;

/// One collective under way.
pub struct Task {
    /// The operation that stands for it.
    pub id: OpId,
    /// The call that started it.
    pub call: Call,
    /// The send or receive that it waits for, if it has got as far as one.
    pub awaits: Option<OpId>,
    /// `None` while a thread polls it.
    body: Option<Body>,
}

/// A rank's tasks.
#[derive(Default)]
pub struct Tasks(Vec<Task>);

impl Tasks {
    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// All of them.
    pub fn iter(&self) -> impl Iterator<Item = &Task> {
        self.0.iter()
    }

    /// Adds a task, whose result will be that of operation `id`.
    pub fn add(&mut self, id: OpId, call: Call, body: Body) {
        self.0.push(Task { id, call, awaits: None, body: Some(body) });
    }

    /// Notes that a task can go on once `operation` is done.
    pub fn suspend(&mut self, id: OpId, operation: OpId) {
        if let Some(task) = self.0.iter_mut().find(|task| task.id == id) {
            task.awaits = Some(operation);
        }
    }
}

impl State {
    /// Whether a task is being polled, or should be.
    pub(super) fn is_running(&self, task: &Task) -> bool {
        task.body.is_none() || task.awaits.is_none_or(|id| self.engine.operations[id].done)
    }

    fn ready_task(&self) -> Option<usize> {
        self.tasks.iter().position(|task| task.body.is_some() && self.is_running(task))
    }

    pub(super) fn has_ready_task(&self) -> bool {
        self.ready_task().is_some()
    }
}

impl Entered<'_> {
    /// Polls the tasks that can go on, without the lock since they run the program's operators.
    /// True if there were any.
    pub fn run_tasks(&mut self) -> bool {
        let mut ran = false;
        while let Some(at) = self.ready_task() {
            let task = &mut self.tasks.0[at];
            let (id, call, body) = (task.id, task.call, task.body.take());
            task.awaits = None;
            let rank = self.rank;
            let polled = self.state.unlocked(|| {
                let mut body = body.expect("it was ready");
                let mut context = Context::from_waker(Waker::noop());
                match catch_unwind(AssertUnwindSafe(|| body.as_mut().poll(&mut context))) {
                    Ok(Poll::Pending) => Ok(body),
                    Ok(Poll::Ready(outcome)) => Err(outcome),
                    Err(_) => Err(Err(Error::other(rank.fault(&call, "the operator panicked")))),
                }
            });
            let at = self.tasks.iter().position(|task| task.id == id).expect("it was being polled");
            match polled {
                Ok(body) => self.tasks.0[at].body = Some(body),
                Err(outcome) => {
                    self.tasks.0.remove(at);
                    self.engine.end_task(id, outcome);
                }
            }
            self.epoch += 1;
            ran = true;
        }
        ran
    }

    /// Drops the tasks, but for any that is being polled.
    pub(super) fn drop_tasks(&mut self) {
        let idle: Vec<_> = self.tasks.0.extract_if(.., |task| task.body.is_some()).collect();
        self.state.unlocked(|| drop(idle));
    }
}
