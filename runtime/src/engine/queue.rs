//! The queues in which receives wait for messages, and messages for receives.
//!
//! Most matches are near the front, and are found by looking. Hash indexes are built only when a
//! search goes deeper, and only over the entries that have come since the last such search.

use rustc_hash::FxHashMap;

use super::key::{Key, SHAPES};

/// Entries that a search looks at before it turns to an index.
const GLANCE: usize = 4;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Entry {
    key: Key,
    /// `NONE` once removed.
    id: u32,
}

/// The first entries of a queue, chained by key.
#[derive(Default)]
struct Index {
    /// The first and last position with each key.
    chains: FxHashMap<Key, (u32, u32)>,
    next: Vec<u32>,
}

impl Index {
    /// The oldest entry whose key, once opened by `open`, is `key`.
    fn first(&mut self, entries: &[Entry], open: u8, key: &Key) -> Option<usize> {
        let known = self.next.len();
        for (at, entry) in (known as u32..).zip(&entries[known..]) {
            self.next.push(NONE);
            if entry.id != NONE {
                let chain = self.chains.entry(entry.key.opened(open)).or_insert((NONE, at));
                let link =
                    if chain.0 == NONE { &mut chain.0 } else { &mut self.next[chain.1 as usize] };
                *link = at;
                chain.1 = at;
            }
        }
        let (first, _) = self.chains.get_mut(key)?;
        while entries.get(*first as usize)?.id == NONE {
            *first = self.next[*first as usize];
        }
        Some(*first as usize)
    }

    fn clear(&mut self) {
        // Clearing costs the capacity, which one deep queue must not raise for ever.
        let used = self.chains.len();
        self.chains.clear();
        self.chains.shrink_to(4 * used);
        self.next.clear();
    }
}

/// Numbers under keys, oldest first. A position is good until the next push or removal.
#[derive(Default)]
pub struct Queue {
    entries: Vec<Entry>,
    /// The position of the oldest entry.
    front: usize,
    live: usize,
    /// A bit for the [`Key::shape`] of each entry.
    shapes: u8,
    /// By the shape that each gives its keys. Empty until a search goes deep.
    indexes: Vec<Index>,
    indexed: bool,
}

impl Queue {
    /// Whether it holds nothing.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.live == 0
    }

    /// How many it holds.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.live
    }

    /// The numbers, oldest first.
    pub fn ids(&self) -> impl Iterator<Item = u32> {
        self.entries[self.front..].iter().map(|entry| entry.id).filter(|&id| id != NONE)
    }

    /// The number at a position.
    pub fn id_at(&self, position: usize) -> u32 {
        self.entries[position].id
    }

    /// Adds the newest entry.
    #[inline(always)]
    pub fn push(&mut self, key: Key, id: u32) {
        if self.entries.len() > 2 * self.live + 64 {
            self.compact();
        }
        self.entries.push(Entry { key, id });
        self.shapes |= 1 << key.shape();
        self.live += 1;
    }

    /// Takes out the entry at a position.
    #[inline(always)]
    pub fn remove(&mut self, position: usize) -> u32 {
        let id = std::mem::replace(&mut self.entries[position].id, NONE);
        self.live -= 1;
        if self.live == 0 {
            self.entries.clear();
            self.shapes = 0;
            self.forget_positions();
        } else {
            while self.entries[self.front].id == NONE {
                self.front += 1;
            }
            // Otherwise an entry that stays would push each later one further from the front.
            while !self.indexed && self.entries.pop_if(|entry| entry.id == NONE).is_some() {}
        }
        id
    }

    /// Takes out the oldest entry.
    #[inline(always)]
    pub fn remove_oldest(&mut self) {
        match &mut self.entries[self.front..] {
            [oldest, next, ..] if next.id != NONE => {
                (oldest.id, self.front, self.live) = (NONE, self.front + 1, self.live - 1);
            }
            _ => _ = self.remove(self.front),
        }
    }

    #[cold]
    fn compact(&mut self) {
        self.entries.retain(|entry| entry.id != NONE);
        self.forget_positions();
    }

    #[inline(always)]
    fn forget_positions(&mut self) {
        self.front = 0;
        if self.indexed {
            self.drop_indexes();
        }
    }

    #[cold]
    fn drop_indexes(&mut self) {
        self.indexed = false;
        self.indexes.iter_mut().for_each(Index::clear);
    }

    /// `Err` if the answer lies deeper than a glance.
    #[inline(always)]
    fn glance(&self, wanted: impl Fn(&Key) -> bool) -> Result<Option<usize>, ()> {
        let mut at = self.front;
        while let Some(entry) = self.entries.get(at) {
            if wanted(&entry.key) && entry.id != NONE {
                return Ok(Some(at));
            } else if at == self.front + GLANCE {
                return Err(());
            }
            at += 1;
        }
        Ok(None)
    }

    #[inline(never)]
    fn look_up(&mut self, open: u8, key: Key) -> Option<usize> {
        self.indexed = true;
        self.indexes.resize_with(SHAPES.into(), Index::default);
        self.indexes[usize::from(open)].first(&self.entries, open, &key)
    }

    /// In a queue of messages, the oldest that a receive with this key takes.
    #[inline(always)]
    pub fn find_message(&mut self, receive: &Key) -> Option<usize> {
        let seen = self.glance(|message| receive.accepts(message));
        seen.unwrap_or_else(|()| self.look_up(receive.shape(), *receive))
    }

    /// The number of the oldest entry, if that has just this key.
    #[inline(always)]
    pub fn oldest_with(&self, key: &Key) -> Option<u32> {
        self.entries.get(self.front).filter(|entry| entry.key == *key).map(|entry| entry.id)
    }

    /// In a queue of receives, the oldest that takes a message with this key.
    pub fn find_receive(&mut self, message: &Key) -> Option<usize> {
        if let Ok(seen) = self.glance(|receive| receive.accepts(message)) {
            return seen;
        }
        let shapes = self.shapes;
        let present = (0..SHAPES).filter(|open| shapes & 1 << open != 0);
        present.filter_map(|open| self.look_up(0, message.opened(open))).min()
    }

    /// The position of the entry that was pushed with this key and number.
    pub fn find_id(&mut self, key: &Key, id: u32) -> Option<usize> {
        if self.entries.last()?.id == id {
            return Some(self.entries.len() - 1);
        }
        let mut at = self.look_up(0, *key)?;
        while self.entries.get(at)?.id != id {
            at = self.indexes[0].next[at] as usize;
        }
        Some(at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::Peer;

    fn random_key(rng: &mut fastrand::Rng, wild: bool) -> Key {
        let mut field = |range| Some(rng.u32(range)).filter(|_| !wild || rng.u8(..4) > 0);
        let (peer, tag) = (field(0..3).map(Peer), field(0..12));
        Key::new(rng.u64(..2), peer, tag)
    }

    #[test]
    fn finds_what_a_plain_list_finds() {
        for seed in 0..60 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let holds_receives = seed % 2 == 0;
            let (mut queue, mut list) = (Queue::default(), Vec::<(Key, u32)>::new());
            for id in 0..3000 {
                if rng.u32(..100) < 70 - id / 500 % 2 * 50 {
                    list.push((random_key(&mut rng, holds_receives), id));
                    queue.push(list[list.len() - 1].0, id);
                } else if rng.u8(..10) == 0 && !list.is_empty() {
                    let (key, id) = list.remove(rng.usize(..list.len()));
                    assert_eq!(queue.find_id(&key, id).map(|at| queue.remove(at)), Some(id));
                } else {
                    let key = random_key(&mut rng, !holds_receives);
                    let (found, expected) = if holds_receives {
                        (queue.find_receive(&key), list.iter().position(|e| e.0.accepts(&key)))
                    } else {
                        (queue.find_message(&key), list.iter().position(|e| key.accepts(&e.0)))
                    };
                    assert_eq!(
                        found.map(|at| queue.remove(at)),
                        expected.map(|at| list.remove(at).1)
                    );
                }
            }
            assert!(queue.ids().eq(list.iter().map(|entry| entry.1)));
        }
    }
}
