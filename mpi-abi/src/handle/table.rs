//! The objects of one kind. Slots never move, so looking a handle up takes no lock.
//!
//! The table trusts what the standard demands of programs: no thread frees a handle while another
//! passes it to a call, and no two threads use one request at once.
#![allow(unsafe_code)]

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Handle, leaks};
use crate::constants::MPI_ERR_NO_MEM;
use crate::error::{Result, ensure};
use crate::job::Call;
use crate::sync::Lock;

const INDEX_BITS: u32 = 27;
const ONE_GENERATION: usize = 1 << 32;
/// An index is a segment's number and, in so many bits, a place in that segment.
const PLACE_BITS: u32 = 22;
const PLACE_MASK: usize = (1 << PLACE_BITS) - 1;
const SEGMENTS: usize = 1 << (INDEX_BITS - PLACE_BITS);
/// Each segment is twice the size of the one before, until its places run out.
const FIRST_SEGMENT: usize = 128;

pub fn kind(word: usize) -> usize {
    (word % ONE_GENERATION) >> INDEX_BITS
}

pub struct Table<H, T> {
    segments: [OnceLock<Box<[Slot<T>]>>; SEGMENTS],
    vacant: UnsafeCell<Vacant>,
    vacant_lock: Lock<()>,
    handle: PhantomData<H>,
}

struct Slot<T> {
    /// Its handle while it is in use, and otherwise zero.
    word: AtomicUsize,
    value: UnsafeCell<Option<T>>,
}

pub enum Fate {
    Kept,
    /// It owns nothing any more, so it goes without being dropped.
    Spent,
}

struct Vacant {
    /// The handles that freed slots will have next.
    freed: Vec<usize>,
    /// The lowest index that has not been used.
    next: usize,
}

// SAFETY: `vacant` is used under its lock or by the only thread there is, and a slot's value by
// those who hold its handle, as the top of this file says.
unsafe impl<H, T: Send> Sync for Table<H, T> {}

impl<H: Handle, T> Table<H, T> {
    pub const fn new() -> Self {
        Self {
            segments: [const { OnceLock::new() }; SEGMENTS],
            vacant: UnsafeCell::new(Vacant { freed: Vec::new(), next: 0 }),
            vacant_lock: Lock::new(()),
            handle: PhantomData,
        }
    }

    #[inline(always)]
    fn slot(&self, word: usize) -> Option<&Slot<T>> {
        self.segments[(word >> PLACE_BITS) % SEGMENTS].get()?.get(word & PLACE_MASK)
    }

    #[inline(always)]
    fn live(&self, handle: H) -> Option<&Slot<T>> {
        self.slot(handle.word()).filter(|slot| slot.word.load(Ordering::Acquire) == handle.word())
    }

    #[inline(always)]
    fn with_vacant<R>(&self, action: impl FnOnce(&mut Vacant) -> R) -> R {
        if !H::ONLY_WHILE_RUNNING || crate::job::has_threads() {
            return self.with_vacant_locked(action);
        }
        // SAFETY: the calls that come here have refused all threads but one.
        action(unsafe { &mut *self.vacant.get() })
    }

    #[inline(never)]
    fn with_vacant_locked<R>(&self, action: impl FnOnce(&mut Vacant) -> R) -> R {
        let _guard = self.vacant_lock.lock();
        // SAFETY: the lock is held.
        action(unsafe { &mut *self.vacant.get() })
    }

    #[cold]
    fn grow(&self) -> Result<usize> {
        self.with_vacant(|vacant| {
            let (index, segment) = (vacant.next, vacant.next >> PLACE_BITS);
            ensure!(segment < SEGMENTS, MPI_ERR_NO_MEM, "all {} handles are in use", H::NOUN);
            let size = (FIRST_SEGMENT << segment).min(1 << PLACE_BITS);
            let empty = |_| Slot { word: AtomicUsize::new(0), value: UnsafeCell::new(None) };
            self.segments[segment].get_or_init(|| (0..size).map(empty).collect());
            let is_last = index & PLACE_MASK == size - 1;
            vacant.next = if is_last { (segment + 1) << PLACE_BITS } else { index + 1 };
            Ok(H::KIND << INDEX_BITS | index)
        })
    }

    pub fn insert(&self, value: T) -> Result<H> {
        self.insert_with(|| Ok(value))
    }

    /// Finds a slot first, so that the object is written straight into it.
    #[inline(always)]
    pub fn insert_with(&self, make: impl FnOnce() -> Result<T>) -> Result<H> {
        let word = match self.with_vacant(|vacant| vacant.freed.pop()) {
            Some(word) => word,
            None => self.grow()?,
        };
        let slot = self.slot(word).expect("`grow` has made the slot");
        let value = match make() {
            Ok(value) => value,
            Err(error) => {
                self.with_vacant(|vacant| vacant.freed.push(word));
                return Err(error);
            }
        };
        // SAFETY: nobody else has this handle yet, and what is overwritten is `None`.
        unsafe { slot.value.get().write(Some(value)) };
        slot.word.store(word, Ordering::Release);
        Ok(H::from_word(word))
    }

    /// Inserts an object that the program ought to free.
    #[inline]
    pub fn insert_for(&self, call: Call, value: T) -> Result<H> {
        self.insert(value).map(|handle| leaks::made(call, handle))
    }

    pub fn remove(&self, handle: H) -> Result<T> {
        let slot = self.live(handle).ok_or_else(|| handle.invalid())?;
        // SAFETY: the caller holds the handle, and no borrow lasts across a removal.
        let value = unsafe { (*slot.value.get()).take() }.ok_or_else(|| handle.invalid())?;
        self.vacate(slot, handle);
        Ok(value)
    }

    /// As `update`, and then frees the handle and makes it null, if `action` says so.
    #[inline(always)]
    pub fn update_or_free<R>(
        &self,
        handle: &Cell<H>,
        action: impl FnOnce(&mut T) -> (R, Fate),
    ) -> Result<R> {
        let slot = self.live(handle.get()).ok_or_else(|| handle.get().invalid())?;
        // SAFETY: as in `find`.
        let value = unsafe { &mut *slot.value.get() };
        let (result, fate) = action(value.as_mut().ok_or_else(|| handle.get().invalid())?);
        if let Fate::Spent = fate {
            std::mem::forget(value.take());
            self.vacate(slot, handle.replace(H::NULL));
        }
        Ok(result)
    }

    #[inline(always)]
    fn vacate(&self, slot: &Slot<T>, handle: H) {
        slot.word.store(0, Ordering::Release);
        leaks::freed(handle);
        let next = handle.word().wrapping_add(ONE_GENERATION);
        self.with_vacant(move |vacant| vacant.freed.push(next));
    }

    /// The object, which the caller must stop using before it lets the handle be removed or
    /// runs any of the program's code.
    #[inline(always)]
    pub fn find(&self, handle: H) -> Option<&T> {
        // SAFETY: only `insert`, `remove` and `update` write, and none runs on it meanwhile.
        unsafe { &*self.live(handle)?.value.get() }.as_ref()
    }

    /// As `find`, with the reason if there is none.
    #[inline(always)]
    pub fn borrow(&self, handle: H) -> Result<&T> {
        self.find(handle).ok_or_else(|| handle.invalid())
    }

    /// Changes an object that one thread uses at a time. `action` must not look the handle up.
    #[inline]
    pub fn update<R>(&self, handle: H, action: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        // SAFETY: as in `find`.
        let value = self.live(handle).and_then(|slot| unsafe { &mut *slot.value.get() }.as_mut());
        action(value.ok_or_else(|| handle.invalid())?)
    }

    #[inline(never)]
    pub fn get(&self, handle: H) -> Result<T>
    where
        T: Clone,
    {
        self.borrow(handle).cloned()
    }

    /// The handles in use.
    pub fn handles(&self) -> impl Iterator<Item = H> {
        let slots = self.segments.iter().filter_map(OnceLock::get).flatten();
        let words = slots.map(|slot| slot.word.load(Ordering::Acquire));
        words.filter(|word| *word != 0).map(H::from_word)
    }

    /// The handle in use whose lower half is `word`, or else `word` itself.
    pub fn complete(&self, word: usize) -> H {
        let whole = self.slot(word).map(|slot| slot.word.load(Ordering::Acquire));
        H::from_word(whole.filter(|whole| whole % ONE_GENERATION == word).unwrap_or(word))
    }
}
