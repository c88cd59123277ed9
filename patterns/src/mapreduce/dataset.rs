//! Records spread over the ranks, and what can be done with them one at a time.
//! It knows nothing of keys but whether the records are placed by them.

use std::marker::PhantomData;
use std::rc::Rc;

use pcdp::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::shuffle::exchange;
use super::store::{Store, Writer};
use super::{MapReduce, Step};
use crate::failure::{attempt, glimpse, guarded};
use crate::{Fallible, Value};

/// One rank's records.
pub(super) trait Share<T> {
    /// Visits each in order. A problem is put down to the record, unless it names another item.
    fn each(&self, visit: &mut dyn FnMut(&T) -> Step) -> Step;

    /// The records' blocks, if that is how they are kept.
    fn store(&self) -> Option<&Store> {
        None
    }

    /// Gets ready to have the records themselves encoded. A collective.
    #[track_caller]
    fn prepare_to_encode(&self, _job: &MapReduce) -> Result<()> {
        Ok(())
    }
}

struct Stored<T>(Store, PhantomData<T>);

impl<T: Value> Share<T> for Stored<T> {
    fn each(&self, visit: &mut dyn FnMut(&T) -> Step) -> Step {
        self.0.read(|record: T| {
            visit(&record).map_err(|it| it.or_in(|| format!("record {}", glimpse(&record))))
        })
    }

    fn store(&self) -> Option<&Store> {
        Some(&self.0)
    }
}

/// Which ranks hold which records.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Placement {
    Anywhere,
    /// Every record is on the rank that its key belongs to, so it needs no shuffle.
    ByKey,
}

/// Records of type `T`, of which each rank holds a share. [`MapReduce`] makes the first.
///
/// Each method is a collective, does its work at once, and leaves the dataset as it was, to be
/// used again. The order of the records is rank 0's, then rank 1's, and so on.
pub struct Dataset<T> {
    pub(super) job: MapReduce,
    pub(super) share: Rc<dyn Share<T>>,
    pub(super) placement: Placement,
}

impl<T> Clone for Dataset<T> {
    fn clone(&self) -> Self {
        Self { job: self.job.clone(), share: self.share.clone(), placement: self.placement }
    }
}

impl<T> std::fmt::Debug for Dataset<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Dataset").finish_non_exhaustive()
    }
}

impl<T: Value + 'static> Dataset<T> {
    pub(super) fn stored(job: &MapReduce, store: Store, placement: Placement) -> Self {
        Self { job: job.clone(), share: Rc::new(Stored(store, PhantomData)), placement }
    }

    /// The records that `keep` is true of.
    #[track_caller]
    pub fn filter(&self, mut keep: impl FnMut(&T) -> bool) -> Result<Self> {
        let write = |record: &T, out: &mut Writer| match keep(record) {
            true => out.push(record),
            false => Ok(()),
        };
        self.share.prepare_to_encode(&self.job)?;
        self.derive("filter", self.placement, write)
    }

    /// All the records, on rank 0.
    #[track_caller]
    pub fn collect(&self) -> Result<Option<Vec<T>>> {
        let comm = &self.job.comm;
        self.share.prepare_to_encode(&self.job)?;
        let mut parts = vec![Store::default(); comm.size()];
        parts[0] = match self.share.store() {
            Some(store) => store.clone(),
            None => self.job.fill("collect", |out| self.each(|record| out.push(record)))?,
        };
        let (store, mut records) = (exchange(&self.job, "collect", parts)?, Vec::new());
        let keep = |record| {
            records.push(record);
            Ok(())
        };
        self.job.step("collect", || store.read(keep))?;
        Ok((comm.rank() == 0).then_some(records))
    }
}

impl<T> Dataset<T> {
    /// One record for each.
    #[track_caller]
    pub fn map<U: Value + 'static>(&self, mut map: impl FnMut(&T) -> U) -> Result<Dataset<U>> {
        self.derive("map", Placement::Anywhere, |record, out| out.push(&map(record)))
    }

    /// As [`map`](Self::map), for a function that can fail.
    #[track_caller]
    pub fn try_map<U: Value + 'static>(
        &self,
        mut map: impl FnMut(&T) -> Fallible<U>,
    ) -> Result<Dataset<U>> {
        self.derive("try_map", Placement::Anywhere, |record, out| {
            out.push(&attempt(|| map(record))?)
        })
    }

    /// Any number of records for each.
    #[track_caller]
    pub fn flat_map<I: IntoIterator<Item: Value + 'static>>(
        &self,
        mut map: impl FnMut(&T) -> I,
    ) -> Result<Dataset<I::Item>> {
        self.derive("flat_map", Placement::Anywhere, |record, out| {
            map(record).into_iter().try_for_each(|made| out.push(&made))
        })
    }

    /// Calls `visit` on each record, on the rank that holds it.
    #[track_caller]
    pub fn for_each(&self, mut visit: impl FnMut(&T) -> Fallible) -> Result<()> {
        self.job.step("for_each", || self.each(|record| Ok(attempt(|| visit(record))?)))
    }

    /// Each rank adds its records to `start`, and the ranks' totals are merged in their order.
    /// Every rank gets the result.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let ranks = pcdp_patterns::MapReduce::new(&world).dataset([world.rank()])?;
    /// assert_eq!(ranks.fold(0, |sum, rank| *sum += rank, |sum, other| *sum += other)?, 3);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn fold<A: Serialize + DeserializeOwned>(
        &self,
        start: A,
        add: impl FnMut(&mut A, &T),
        merge: impl FnMut(&mut A, A),
    ) -> Result<A> {
        self.fold_as("fold", start, add, merge)
    }

    /// The number of records, on every rank.
    #[track_caller]
    pub fn count(&self) -> Result<u64> {
        self.fold_as("count", 0, |count, _| *count += 1, |count, other| *count += other)
    }

    #[track_caller]
    fn fold_as<A: Serialize + DeserializeOwned>(
        &self,
        name: &'static str,
        mut start: A,
        mut add: impl FnMut(&mut A, &T),
        mut merge: impl FnMut(&mut A, A),
    ) -> Result<A> {
        let add = |record: &T| {
            add(&mut start, record);
            Ok(())
        };
        self.job.step(name, || self.each(add))?;
        let mut totals = self.job.comm.allgather_obj(&start)?.into_iter();
        self.job.step(name, || {
            let mut total = totals.next().expect("there is a rank");
            totals.for_each(|other| merge(&mut total, other));
            Ok(total)
        })
    }

    /// Visits this rank's records with code that may panic.
    pub(super) fn each(&self, mut visit: impl FnMut(&T) -> Step) -> Step {
        self.share.each(&mut |record| guarded(|| visit(record))?)
    }

    /// The dataset of what `write` writes for each record.
    #[track_caller]
    pub(super) fn derive<U: Value + 'static>(
        &self,
        name: &'static str,
        placement: Placement,
        mut write: impl FnMut(&T, &mut Writer) -> Step,
    ) -> Result<Dataset<U>> {
        let store = self.job.fill(name, |out| self.each(|record| write(record, out)))?;
        Ok(Dataset::stored(&self.job, store, placement))
    }
}
