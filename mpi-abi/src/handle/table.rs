//! The objects of one kind. Slots never move, so looking a handle up takes no lock.
//!
//! The table trusts what the standard demands of programs: no thread frees a handle while another
//! passes it to a call, and no two threads use one request at once.
#![allow(unsafe_code)]

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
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
/// Ends the list of vacant slots. It names the last segment, which is never made.
const END: usize = usize::MAX;

pub fn kind(word: usize) -> usize {
    (word % ONE_GENERATION) >> INDEX_BITS
}

pub struct Table<H, T> {
    /// The first segment, which is found in a third of the instructions.
    first: [Slot<T>; FIRST_SEGMENT],
    /// The others, by their numbers.
    segments: [OnceLock<Box<[Slot<T>]>>; SEGMENTS],
    vacant: UnsafeCell<Vacant>,
    vacant_lock: Lock<()>,
    handle: PhantomData<H>,
}

struct Slot<T> {
    /// Its handle while it has a value. Otherwise the next vacant slot's, or [`END`].
    word: AtomicUsize,
    value: UnsafeCell<MaybeUninit<T>>,
}

impl<T> Slot<T> {
    const fn new() -> Self {
        Self { word: AtomicUsize::new(END), value: UnsafeCell::new(MaybeUninit::uninit()) }
    }

    #[inline(always)]
    fn value(&self) -> *mut T {
        self.value.get().cast()
    }
}

pub enum Fate {
    Kept,
    /// It owns nothing any more, so it goes without being dropped.
    Spent,
}

struct Vacant {
    /// The handle that the slot freed last will have next, or [`END`].
    freed: usize,
    /// The lowest index that has not been used.
    next: usize,
}

impl Vacant {
    /// Adds a slot that has no value, whose next handle is `word`.
    #[inline(always)]
    fn push<T>(&mut self, slot: &Slot<T>, word: usize) {
        slot.word.store(std::mem::replace(&mut self.freed, word), Ordering::Release);
    }
}

// SAFETY: `vacant` is used under its lock or by the only thread there is, and a slot's value by
// those who hold its handle, as the top of this file says.
unsafe impl<H, T: Send> Sync for Table<H, T> {}

impl<H: Handle, T> Table<H, T> {
    pub const fn new() -> Self {
        Self {
            first: [const { Slot::new() }; FIRST_SEGMENT],
            segments: [const { OnceLock::new() }; SEGMENTS],
            vacant: UnsafeCell::new(Vacant { freed: END, next: 0 }),
            vacant_lock: Lock::new(()),
            handle: PhantomData,
        }
    }

    #[inline(always)]
    fn slot(&self, word: usize) -> Option<&Slot<T>> {
        if let Some(slot) = self.first.get(word % (1 << INDEX_BITS)) {
            return Some(slot);
        }
        std::hint::cold_path();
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

    /// Makes a slot vacant that has not been used.
    #[cold]
    fn grow(&self) -> Result<()> {
        self.with_vacant(|vacant| {
            let (index, segment) = (vacant.next, vacant.next >> PLACE_BITS);
            ensure!(segment < SEGMENTS - 1, MPI_ERR_NO_MEM, "all {} handles are in use", H::NOUN);
            let size = (FIRST_SEGMENT << segment).min(1 << PLACE_BITS);
            if segment > 0 {
                self.segments[segment].get_or_init(|| (0..size).map(|_| Slot::new()).collect());
            }
            let is_last = index & PLACE_MASK == size - 1;
            vacant.next = if is_last { (segment + 1) << PLACE_BITS } else { index + 1 };
            let slot = self.slot(index).expect("its segment has been made");
            vacant.push(slot, H::KIND << INDEX_BITS | index);
            Ok(())
        })
    }

    #[inline(always)]
    fn pop_vacant(&self) -> Option<(&Slot<T>, usize)> {
        self.with_vacant(
            #[inline(always)]
            |vacant| {
                let slot = self.slot(vacant.freed)?;
                Some((
                    slot,
                    std::mem::replace(&mut vacant.freed, slot.word.load(Ordering::Relaxed)),
                ))
            },
        )
    }

    pub fn insert(&self, value: T) -> Result<H> {
        self.insert_with(|| Ok(value))
    }

    /// Finds a slot first, so that the object is written straight into it.
    #[inline(always)]
    pub fn insert_with(&self, make: impl FnOnce() -> Result<T>) -> Result<H> {
        let (slot, word) = loop {
            match self.pop_vacant() {
                Some(vacant) => break vacant,
                None => self.grow()?,
            }
        };
        let value = match make() {
            Ok(value) => value,
            Err(error) => {
                self.with_vacant(move |vacant| vacant.push(slot, word));
                return Err(error);
            }
        };
        // SAFETY: nobody else has this handle yet.
        unsafe { slot.value().write(value) };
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
        // SAFETY: it is live, the caller holds the handle, and no borrow lasts across a removal.
        let value = unsafe { slot.value().read() };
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
        // Read once, since a faulty program's status or buffer may lie over the variable.
        let given = handle.get();
        let slot = self.live(given).ok_or_else(|| given.invalid())?;
        // SAFETY: as in `find`.
        let (result, fate) = action(unsafe { &mut *slot.value() });
        if let Fate::Spent = fate {
            handle.set(H::NULL);
            self.vacate(slot, given);
        }
        Ok(result)
    }

    #[inline(always)]
    fn vacate(&self, slot: &Slot<T>, handle: H) {
        leaks::freed(handle);
        let next = handle.word().wrapping_add(ONE_GENERATION);
        self.with_vacant(move |vacant| vacant.push(slot, next));
    }

    /// The object, which the caller must stop using before it lets the handle be removed or
    /// runs any of the program's code.
    #[inline(always)]
    pub fn find(&self, handle: H) -> Option<&T> {
        // SAFETY: it is live. Only `insert`, `remove` and `update` write, and none runs on it meanwhile.
        self.live(handle).map(|slot| unsafe { &*slot.value() })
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
        let value = self.live(handle).map(|slot| unsafe { &mut *slot.value() });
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
        let slots =
            self.first.iter().chain(self.segments.iter().filter_map(OnceLock::get).flatten());
        slots.filter_map(|slot| {
            let word = slot.word.load(Ordering::Acquire);
            std::ptr::eq(self.slot(word)?, slot).then(|| H::from_word(word))
        })
    }

    /// The handle in use whose lower half is `word`, or else `word` itself.
    pub fn complete(&self, word: usize) -> H {
        let whole = self.slot(word).map(|slot| slot.word.load(Ordering::Acquire));
        H::from_word(whole.filter(|whole| whole % ONE_GENERATION == word).unwrap_or(word))
    }
}
