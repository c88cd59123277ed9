//! A source and a chain of stages, spread over the ranks. Stages on one rank call each other.
//! A stage knows its sink, and not whether that leads to another rank.

use pcdp::raw::Call;
use pcdp::{Comm, Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::flow::{Inlet, Lookout, Outlet, tag};
use crate::failure::{agree, attempt, guarded};
use crate::post::Post;
use crate::{Failure, Fallible, codec};

/// Why a rank's stages end early.
enum Halt {
    Failed(Box<Failure>),
    /// Another rank has failed or died, which the agreement at the end will tell.
    Stopped,
    Runtime(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        match error {
            Error::RankFailed { .. } => Self::Stopped,
            error => Self::Runtime(error),
        }
    }
}

type Flow<T = ()> = Result<T, Halt>;
type Sink<'s, T> = &'s mut dyn FnMut(T) -> Flow;
/// Runs this rank's part of some stages. If it has the last, that puts its items in the sink.
type Stages<'a, T> = Box<dyn FnOnce(&Plan, Sink<'_, T>) -> Flow + 'a>;

/// Items that pass through stages in order, each stage on a rank of its own as far as there are
/// ranks. A stage that is slow holds back those before it, so memory does not grow.
///
/// Every rank builds the same pipeline. The source is rank 0's, and each closure is called only on
/// its stage's rank, where it may keep state. Ranks beyond the last stage have nothing to do.
///
/// ```
/// # pcdp::testing::run(3, |world| {
/// let squares = pcdp_patterns::Pipeline::new(&world, 1..=6_u32)
///     .filter(|n| n % 2 == 0)
///     .map(|n| n * n)
///     .collect()?;
/// assert!(squares.is_none_or(|squares| squares == [4, 16, 36]));
/// # Ok(()) }).unwrap();
/// ```
#[must_use = "a pipeline runs in `for_each` or `collect`"]
pub struct Pipeline<'a, T> {
    comm: &'a Comm,
    /// How many stages there are. The source is the first.
    length: usize,
    stages: Stages<'a, T>,
}

impl<'a, T: Serialize + DeserializeOwned + 'a> Pipeline<'a, T> {
    /// Starts from the items of rank 0, which are read as there is room for them.
    #[track_caller]
    pub fn new(comm: &'a Comm, source: impl IntoIterator<Item = T> + 'a) -> Self {
        let call = Call::here("Pipeline::new");
        let stages = move |plan: &Plan, sink: Sink<'_, T>| {
            if plan.post.comm.rank() == 0 {
                let (mut source, mut stage) = (source.into_iter(), Stage::new(plan, call));
                while let Some(item) = stage.check(guarded(|| source.next()))? {
                    sink(item)?;
                    stage.count += 1;
                }
            }
            Ok(())
        };
        Self { comm, length: 1, stages: Box::new(stages) }
    }

    /// Adds a stage that gives one item for each.
    #[track_caller]
    pub fn map<U>(self, mut map: impl FnMut(T) -> U + 'a) -> Pipeline<'a, U> {
        self.then("map", move |item| Ok([map(item)]))
    }

    /// As [`map`](Self::map), for a function that can fail.
    #[track_caller]
    pub fn try_map<U>(self, mut map: impl FnMut(T) -> Fallible<U> + 'a) -> Pipeline<'a, U> {
        self.then("try_map", move |item| Ok([map(item)?]))
    }

    /// Adds a stage that passes on the items that `keep` is true of.
    #[track_caller]
    pub fn filter(self, mut keep: impl FnMut(&T) -> bool + 'a) -> Self {
        self.then("filter", move |item| Ok(Some(item).filter(&mut keep)))
    }

    /// Adds a stage that gives any number of items for each.
    #[track_caller]
    pub fn flat_map<I: IntoIterator>(
        self,
        mut map: impl FnMut(T) -> I + 'a,
    ) -> Pipeline<'a, I::Item> {
        self.then("flat_map", move |item| Ok(map(item)))
    }

    /// Adds the last stage, and runs the pipeline. A failure of any stage is returned by all ranks.
    #[track_caller]
    pub fn for_each(self, mut visit: impl FnMut(T) -> Fallible + 'a) -> Result<()> {
        let whole = self.then("for_each", move |item| visit(item).map(|()| None::<()>));
        whole.run("for_each", &mut |()| Ok(())).map(drop)
    }

    /// Runs the pipeline, and gives its items on the rank of its last stage.
    #[track_caller]
    pub fn collect(self) -> Result<Option<Vec<T>>> {
        let mut items = Vec::new();
        let is_last = self.run("collect", &mut |item| {
            items.push(item);
            Ok(())
        })?;
        Ok(is_last.then_some(items))
    }

    /// True on the rank of the last stage.
    #[track_caller]
    fn run(self, name: &'static str, sink: Sink<'_, T>) -> Result<bool> {
        let plan = Plan { post: Post::open(self.comm, name)?, length: self.length };
        let outcome = match (self.stages)(&plan, sink) {
            Ok(()) | Err(Halt::Stopped) => Ok(plan.rank_of(self.length - 1) == self.comm.rank()),
            Err(Halt::Failed(failure)) => Err(*failure),
            Err(Halt::Runtime(error)) => return Err(error),
        };
        agree(&plan.post.comm, outcome)
    }

    #[track_caller]
    fn then<I: IntoIterator>(
        self,
        name: &'static str,
        mut step: impl FnMut(T) -> Fallible<I> + 'a,
    ) -> Pipeline<'a, I::Item> {
        let (Self { comm, length, stages: before }, call) = (self, Call::here(name));
        let stages = move |plan: &Plan, sink: Sink<'_, I::Item>| {
            let mut stage = Stage::new(plan, call);
            let consume: Sink<'_, T> = &mut |item| {
                let mut made = stage.check(attempt(|| Ok(step(item)?.into_iter())))?;
                while let Some(item) = stage.check(guarded(|| made.next()))? {
                    sink(item)?;
                }
                stage.count += 1;
                Ok(())
            };
            let (from, to) = (plan.rank_of(length - 1), plan.rank_of(length));
            match comm.rank() {
                me if from != to && me == from => Stage::new(plan, call).feed(to, plan, before),
                me if from != to && me == to => Stage::new(plan, call).drain(from, consume),
                _ => before(plan, consume),
            }
        };
        Pipeline { comm, length: length + 1, stages: Box::new(stages) }
    }
}

/// Where the stages run.
struct Plan {
    post: Post,
    length: usize,
}

impl Plan {
    fn rank_of(&self, stage: usize) -> usize {
        stage * self.post.comm.size().min(self.length) / self.length
    }
}

/// One stage, or one end of the link that leads to it, in the name of the call that added it.
struct Stage {
    post: Post,
    /// How many items it is done with.
    count: u64,
}

impl Stage {
    fn new(plan: &Plan, call: Call) -> Self {
        Self { post: Post { comm: plan.post.comm.clone(), call }, count: 0 }
    }

    #[inline]
    fn check<T>(&self, outcome: Result<T, String>) -> Flow<T> {
        let failure = |cause| self.post.failure(format!("item {}", self.count), cause);
        outcome.map_err(|cause| Halt::Failed(Box::new(failure(cause))))
    }

    /// Runs the stages before this one, and sends their items to its rank.
    fn feed<T: Serialize>(mut self, dest: usize, plan: &Plan, before: Stages<'_, T>) -> Flow {
        let (mut outlet, mut body) = (Outlet::default(), Vec::new());
        let mut lookout = Lookout::new(&self.post);
        let outcome = before(plan, &mut |item| {
            body.clear();
            self.check(codec::append(&mut body, &item))?;
            outlet.send(&self.post, dest, tag::ITEM, &body)?;
            self.count += 1;
            if !outlet.is_full() && !lookout.is_due() {
                return Ok(());
            }
            while let Some(word) = match outlet.is_full() {
                true => Some(self.post.recv(dest)?),
                false => self.post.try_recv(dest)?,
            } {
                match word.tag {
                    tag::CREDIT => outlet.take_credit(&self.post, &word)?,
                    _ => return Err(Halt::Stopped),
                }
            }
            lookout.has_looked();
            Ok(())
        });
        if !matches!(outcome, Err(Halt::Runtime(_))) {
            self.post.send(dest, tag::END, &[])?;
            while self.post.recv(dest)?.tag != tag::DONE {}
        }
        outcome
    }

    /// Passes on the items that come from `source`. After a failure they are dropped.
    fn drain<T: DeserializeOwned>(mut self, source: usize, consume: Sink<'_, T>) -> Flow {
        let (mut inlet, mut outcome) = (Inlet::default(), Ok(()));
        loop {
            let letter = self.post.recv(source)?;
            if letter.tag == tag::END {
                self.post.send(source, tag::DONE, &[])?;
                return outcome;
            } else if outcome.is_ok() {
                outcome = self.check(codec::decode(letter.body.bytes())).and_then(&mut *consume);
                self.count += 1;
                match outcome {
                    Ok(()) => inlet.used(&self.post, &letter)?,
                    Err(Halt::Runtime(_)) => return outcome,
                    Err(_) => self.post.send(source, tag::STOP, &[])?,
                }
            }
        }
    }
}
