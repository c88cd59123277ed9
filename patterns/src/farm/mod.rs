//! The task farm. Rank 0 holds the items and deals them out in batches, and runs some itself.
//! This file has the calls and the tags; the two sides are in `manager` and `worker`.

mod ledger;
mod manager;
mod pace;
mod progress;
mod recovery;
mod worker;

use pcdp::raw::Call;
use pcdp::{Comm, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::ledger::{Ledger, Tasks};
use self::manager::Manager;
use crate::post::Post;
use crate::{Fallible, Value};

const MANAGER: usize = 0;

/// The tags of the farm's messages.
mod tag {
    /// To a worker: a count, and then so many items.
    pub const BATCH: u32 = 0;
    /// To a worker: the same, with one item that may kill it.
    pub const TRIAL: u32 = 1;
    /// To a worker: give back the batches after the next.
    pub const RECALL: u32 = 2;
    /// To a worker: the end, with the failure if there was one. It is sent back as the last word.
    pub const STOP: u32 = 3;
    /// From a worker: how its oldest batch went.
    pub const REPORT: u32 = 4;
    /// From a worker: the number of batches that it gives back.
    pub const RETURNED: u32 = 5;
    /// From a worker: it is about to run its trial.
    pub const STARTED: u32 = 6;
}

/// Runs a closure on many items, each on whichever rank is free.
///
/// Every rank makes the same call. The items are rank 0's, and the other ranks' are not read. The
/// results come to rank 0, in the order of the items; the other ranks get `None`.
///
/// ```
/// # pcdp::testing::run(3, |world| {
/// let lengths = pcdp_patterns::Farm::new(&world).map(["a", "bcd"].map(String::from), |s| s.len())?;
/// assert_eq!(lengths, (world.rank() == 0).then(|| vec![1, 3]));
/// # Ok(()) }).unwrap();
/// ```
///
/// A panic or an error in the closure stops the farm, and every rank gets a
/// [`Failure`](crate::Failure) that names the item and the rank.
///
/// Under `pcdprun --keep-going`, the items of a worker that dies are run again, and each result
/// comes once. Rank 0, which the farm cannot do without, then runs items only if no worker is left.
/// An item that kills one worker after another is reported as a failure. Before rank 0 runs items
/// that only one worker has died with, it names them on standard error.
#[derive(Clone, Copy, Debug)]
pub struct Farm<'a> {
    comm: &'a Comm,
    shows_progress: bool,
    attempts: u32,
}

impl<'a> Farm<'a> {
    /// A farm of the ranks of `comm`.
    pub fn new(comm: &'a Comm) -> Self {
        Self { comm, shows_progress: true, attempts: 3 }
    }

    /// Whether a farm that runs for over a second shows a progress bar, if the job's standard
    /// error is a terminal. It does by default.
    pub fn progress(self, shows_progress: bool) -> Self {
        Self { shows_progress, ..self }
    }

    /// How many workers may die with one item before it is reported: 3 by default, and at least 2,
    /// since a first death does not show which of a worker's items was to blame.
    pub fn attempts(self, attempts: u32) -> Self {
        Self { attempts, ..self }
    }

    /// Gives `task(item)` for each item. Items are read as they are needed.
    #[track_caller]
    pub fn map<T: Value, R: Serialize + DeserializeOwned>(
        self,
        items: impl IntoIterator<Item = T>,
        mut task: impl FnMut(T) -> R,
    ) -> Result<Option<Vec<R>>> {
        self.run("map", items, Tasks::Given, |item, _| Ok(task(item)))
    }

    /// As [`map`](Self::map), for a task that can fail.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let words = ["1", "two"].map(String::from);
    /// let numbers = pcdp_patterns::Farm::new(&world).try_map(words, |s| Ok(s.parse::<u8>()?));
    /// assert!(numbers.unwrap_err().to_string().contains(r#"item 1 ("two"): invalid digit"#));
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn try_map<T: Value, R: Serialize + DeserializeOwned>(
        self,
        items: impl IntoIterator<Item = T>,
        mut task: impl FnMut(T) -> Fallible<R>,
    ) -> Result<Option<Vec<R>>> {
        self.run("try_map", items, Tasks::Given, |item, _| task(item))
    }

    /// A parallel loop. It returns once every item is done, and its memory does not grow with
    /// their number.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let (mut mine, mut total) = (0, 0);
    /// pcdp_patterns::Farm::new(&world).for_each(0..1000_u64, |i| {
    ///     mine += i;
    ///     Ok(())
    /// })?;
    /// world.allreduce(&mine, &mut total, pcdp::Sum)?;
    /// assert_eq!(total, 499_500);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn for_each<T: Value>(
        self,
        items: impl IntoIterator<Item = T>,
        mut task: impl FnMut(T) -> Fallible,
    ) -> Result<()> {
        self.run("for_each", items, Tasks::Given, |item, _| task(item)).map(drop)
    }

    /// Divide and conquer: a task adds tasks by pushing them on the list that it is given.
    ///
    /// Each task has a result. They come in the order of a plain recursion, whichever ranks ran
    /// them: a task, and then all that descends from each task that it added.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let sums = pcdp_patterns::Farm::new(&world).recurse([0..1000_u64], |range, more| {
    ///     let middle = range.start.midpoint(range.end);
    ///     if range.end - range.start > 100 {
    ///         more.extend([range.start..middle, middle..range.end]);
    ///         return Ok(0);
    ///     }
    ///     Ok(range.sum())
    /// })?;
    /// assert!(sums.is_none_or(|sums| sums.iter().sum::<u64>() == 499_500));
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn recurse<T: Value, R: Serialize + DeserializeOwned>(
        self,
        items: impl IntoIterator<Item = T>,
        task: impl FnMut(T, &mut Vec<T>) -> Fallible<R>,
    ) -> Result<Option<Vec<R>>> {
        self.run("recurse", items, Tasks::Recursive, task)
    }

    #[track_caller]
    fn run<T: Value, R: Serialize + DeserializeOwned>(
        self,
        name: &'static str,
        items: impl IntoIterator<Item = T>,
        tasks: Tasks,
        mut task: impl FnMut(T, &mut Vec<T>) -> Fallible<R>,
    ) -> Result<Option<Vec<R>>> {
        let post = Post { comm: self.comm.shrink()?, call: Call::here(name) };
        let leader = |comm: &Comm| comm.raw(post.call).world_rank(MANAGER);
        if leader(&post.comm)? != leader(self.comm)? {
            // The items have gone with rank 0. This waits for it, and so says what became of it.
            self.comm.recv(&mut [0_u8; 0], MANAGER, u32::MAX)?;
        }
        if post.comm.rank() != MANAGER {
            return worker::serve(&post, &mut task).map(|()| None);
        }
        let ledger = Ledger::new(items.into_iter(), tasks);
        Manager::new(&post, self, ledger).run(&mut task).map(Some)
    }
}
