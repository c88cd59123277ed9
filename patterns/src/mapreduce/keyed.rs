//! The steps that bring records together by key: reduce, group and join.
//! How records travel is left to `shuffle`, and how they fit in memory to `table`.

use std::borrow::Borrow;
use std::hash::Hash;

use pcdp::Result;

use super::dataset::Placement;
use super::shuffle::{Sorter, exchange};
use super::store::{Store, Writer};
use super::table::{self, Gather, Table};
use super::{Dataset, Key, Step};
use crate::Value;
use crate::codec::heap_bytes;

/// Takes the keys and values of a map, and combines those of one key before they leave the rank.
pub struct Emitter<'a, K, V> {
    table: Table<K, V>,
    combine: &'a dyn Fn(&mut V, V),
    sorter: Sorter,
    outcome: Step,
}

impl<K: Key, V: Value> Emitter<'_, K, V> {
    /// Adds a value to a key's. The key is borrowed, and copied only if it is new.
    #[inline]
    pub fn emit<Q>(&mut self, key: &Q, value: V)
    where
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
        K: Borrow<Q>,
    {
        match self.table.grow(key, heap_bytes(&value)) {
            Some(total) => (self.combine)(total, value),
            None => self.table.insert(key.to_owned(), value),
        }
        if self.table.is_full() {
            self.flush();
        }
    }

    #[inline(never)]
    fn flush(&mut self) {
        let mut records = self.table.drain();
        if self.outcome.is_ok() {
            self.outcome = records.try_for_each(|(key, value)| self.sorter.push(&key, &value));
        }
    }
}

impl<T> Dataset<T> {
    /// Map, combine, shuffle and reduce. `map` emits keys and values, and `combine` adds a value
    /// to the total of its key. It must be associative; values meet in the order of their records.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let numbers = pcdp_patterns::MapReduce::new(&world).dataset(1..=4_u32)?;
    /// let sums = numbers.map_reduce(|n, out| out.emit(&(n % 2), *n), |sum, n| *sum += n)?;
    /// if let Some(mut sums) = sums.collect()? {
    ///     sums.sort();
    ///     assert_eq!(sums, [(0, 12), (1, 8)]);
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn map_reduce<K: Key + 'static, V: Value + 'static>(
        &self,
        map: impl FnMut(&T, &mut Emitter<'_, K, V>),
        combine: impl Fn(&mut V, V),
    ) -> Result<Dataset<(K, V)>> {
        self.map_reduce_as("map_reduce", map, combine)
    }

    #[track_caller]
    fn map_reduce_as<K: Key + 'static, V: Value + 'static>(
        &self,
        name: &'static str,
        mut map: impl FnMut(&T, &mut Emitter<'_, K, V>),
        combine: impl Fn(&mut V, V),
    ) -> Result<Dataset<(K, V)>> {
        let (job, combine) = (&self.job, &combine);
        let parts = job.step(name, || {
            let (table, sorter) = (Table::new(job, 0), Sorter::by_rank(job));
            let mut out = Emitter { table, combine, sorter, outcome: Ok(()) };
            self.each(|record| {
                map(record, &mut out);
                std::mem::replace(&mut out.outcome, Ok(()))
            })?;
            out.flush();
            out.outcome.and_then(|()| out.sorter.finish())
        })?;
        let (store, gather) = (exchange(job, name, parts)?, Gather::total(combine));
        self.keyed(name, |out| gather.merge::<K>(job, store, 1, out))
    }

    /// The dataset of what `write` writes, which has this rank's keys and no others.
    #[track_caller]
    fn keyed<U: Value + 'static>(
        &self,
        name: &'static str,
        write: impl FnOnce(&mut Writer) -> Step,
    ) -> Result<Dataset<U>> {
        Ok(Dataset::stored(&self.job, self.job.fill(name, write)?, Placement::ByKey))
    }
}

impl<K: Key + 'static, V: Value + 'static> Dataset<(K, V)> {
    /// One record for each key, with its values combined as in [`map_reduce`](Self::map_reduce).
    #[track_caller]
    pub fn reduce_by_key(&self, combine: impl Fn(&mut V, V)) -> Result<Self>
    where
        K: Clone,
        V: Clone,
    {
        self.map_reduce_as(
            "reduce_by_key",
            |(key, value), out| out.emit(key, value.clone()),
            combine,
        )
    }

    /// One record for each key, with its values in the order of their records.
    #[track_caller]
    pub fn group_by_key(&self) -> Result<Dataset<(K, Vec<V>)>> {
        const NAME: &str = "group_by_key";
        let store = self.shuffled(NAME)?;
        self.keyed(NAME, |out| Gather::<V, _>::list().merge::<K>(&self.job, store, 1, out))
    }

    /// A record for each pair of one here and one in `right` that have the same key. The table is
    /// made of `right`, so that had better be the smaller. Both must be on the same ranks.
    ///
    /// ```
    /// # pcdp::testing::run(1, |world| {
    /// let job = pcdp_patterns::MapReduce::new(&world);
    /// let (ages, names) = (job.dataset([(1, 36), (2, 41)])?, job.dataset([(2, 'b'), (3, 'c')])?);
    /// assert_eq!(ages.join(&names)?.collect()?, Some(vec![(2, (41, 'b'))]));
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn join<W: Value + 'static>(
        &self,
        right: &Dataset<(K, W)>,
    ) -> Result<Dataset<(K, (V, W))>> {
        const NAME: &str = "join";
        // On other ranks, or in another order, equal keys would go to different places.
        let alike = self.job.members()? == right.job.members()?;
        let cause = "the two datasets are not spread over the same ranks in the same order";
        self.job.step(NAME, || if alike { Ok(()) } else { Err(cause.to_owned().into()) })?;
        let (left, right) = (self.shuffled(NAME)?, right.shuffled(NAME)?);
        self.keyed(NAME, |out| table::join::<K, V, W>(&self.job, left, right, 1, out))
    }

    /// Changes the values. The keys stay where they are, which spares a later step its shuffle.
    #[track_caller]
    pub fn map_values<W: Value + 'static>(
        &self,
        mut map: impl FnMut(&V) -> W,
    ) -> Result<Dataset<(K, W)>> {
        self.derive("map_values", self.placement, |(key, value), out| out.push(&(key, map(value))))
    }

    /// The records whose keys belong to this rank.
    #[track_caller]
    fn shuffled(&self, name: &'static str) -> Result<Store> {
        if let Some(store) = self.share.store().filter(|_| self.placement == Placement::ByKey) {
            return Ok(store.clone());
        }
        let parts = self.job.step(name, || {
            let mut sorter = Sorter::by_rank(&self.job);
            self.each(|(key, value)| sorter.push(key, value))?;
            sorter.finish()
        })?;
        exchange(&self.job, name, parts)
    }
}
