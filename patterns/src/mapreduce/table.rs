//! Bringing one rank's records together by key, in a hash table that keeps to the budget. When the
//! keys do not fit, the records are cut into buckets by hash, and each bucket has its turn.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::collections::hash_map::{Drain, Entry};
use std::hash::Hash;

use foldhash::fast::FixedState;

use super::shuffle::split;
use super::store::{Store, Writer};
use super::{Key, MapReduce, Problem, Step};
use crate::Value;
use crate::codec::heap_bytes;
use crate::failure::{glimpse, guarded};

/// Keys that are still together after so many cuts have one hash, and no cut will part them.
const DEEPEST: u64 = 12;

/// A hash table that knows about how much memory it takes.
pub struct Table<K, A> {
    map: HashMap<K, A, FixedState>,
    bytes: usize,
    limit: usize,
}

impl<K: Key, A> Table<K, A> {
    /// A table has spare room, and while it grows the old one is there too.
    const ENTRY_BYTES: usize = (size_of::<(K, A)>() + 1) * 3;

    /// Hashing is fixed, so a job gives the same order in every run. But a table that is filled in
    /// the order of one with the same `seed` is slow.
    pub fn new(job: &MapReduce, seed: u64) -> Self {
        Self {
            map: HashMap::with_hasher(FixedState::with_seed(seed)),
            bytes: 0,
            limit: job.table_bytes(),
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes > self.limit
    }

    /// The entry of a key, which is about to grow by so many bytes at most.
    #[inline]
    pub fn grow<Q: Hash + Eq + ?Sized>(&mut self, key: &Q, bytes: usize) -> Option<&mut A>
    where
        K: Borrow<Q>,
    {
        self.bytes += bytes;
        self.map.get_mut(key)
    }

    pub fn insert(&mut self, key: K, entry: A) {
        self.bytes += Self::ENTRY_BYTES + heap_bytes(&key);
        self.map.insert(key, entry);
    }

    pub fn drain(&mut self) -> Drain<'_, K, A> {
        self.bytes = 0;
        self.map.drain()
    }
}

/// How the values of one key become one entry.
pub struct Gather<'a, V, A> {
    pub first: fn(V) -> A,
    pub add: &'a dyn Fn(&mut A, V),
    /// What a value adds to its entry, beside what it owns.
    pub value_bytes: usize,
}

impl<'a, V> Gather<'a, V, V> {
    pub fn total(combine: &'a dyn Fn(&mut V, V)) -> Self {
        Self { first: |value| value, add: combine, value_bytes: 0 }
    }
}

impl<V: Value> Gather<'_, V, Vec<V>> {
    pub fn list() -> Self {
        Self { first: |value| vec![value], add: &Vec::push, value_bytes: 2 * size_of::<V>() }
    }
}

impl<V: Value, A> Gather<'_, V, A> {
    /// The table of all of a store's records. `None` if it is too large and a cut would help.
    fn table<K: Key>(
        &self,
        job: &MapReduce,
        store: &Store,
        level: u64,
    ) -> Step<Option<Table<K, A>>> {
        let mut table = Table::new(job, level);
        let whole = store.read_while(|(key, value): (K, V)| {
            table.bytes += self.value_bytes + heap_bytes(&value);
            match table.map.entry(key) {
                Entry::Occupied(mut entry) => guarded(|| (self.add)(entry.get_mut(), value))
                    .map_err(|cause| {
                        Problem::new(format!("key {}", glimpse(entry.key())), cause)
                    })?,
                Entry::Vacant(entry) => {
                    table.bytes += Table::<K, A>::ENTRY_BYTES + heap_bytes(entry.key());
                    entry.insert((self.first)(value));
                }
            }
            Ok(!table.is_full() || table.map.len() == 1 || level > DEEPEST)
        })?;
        Ok(whole.then_some(table))
    }

    /// Writes one record for each key. `level` is 1 for a store that has not been cut.
    pub fn merge<K: Key>(&self, job: &MapReduce, store: Store, level: u64, out: &mut Writer) -> Step
    where
        A: Value,
    {
        if let Some(mut table) = self.table::<K>(job, &store, level)? {
            return table.drain().try_for_each(|record| out.push(&record));
        }
        let mut buckets = split::<K, V>(job, store, level)?.into_iter();
        buckets.try_for_each(|bucket| self.merge::<K>(job, bucket, level + 1, out))
    }
}

/// Writes a record for each pair of a left and a right record with one key.
pub fn join<K: Key, V: Value, W: Value>(
    job: &MapReduce,
    left: Store,
    right: Store,
    level: u64,
    out: &mut Writer,
) -> Step {
    if let Some(table) = Gather::<W, _>::list().table::<K>(job, &right, level)? {
        return left.read(|(key, value): (K, V)| {
            let mut others = table.map.get(&key).into_iter().flatten();
            others.try_for_each(|other| out.push(&(&key, (&value, other))))
        });
    }
    let (left, right) = (split::<K, V>(job, left, level)?, split::<K, W>(job, right, level)?);
    left.into_iter()
        .zip(right)
        .try_for_each(|(left, right)| join::<K, V, W>(job, left, right, level + 1, out))
}
