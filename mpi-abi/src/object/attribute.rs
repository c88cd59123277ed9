//! Attributes: values that a program attaches to a communicator or a datatype, under keys whose
//! callbacks say how they are copied and deleted. No lock is held while a callback runs.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI32, Ordering};

use crate::argument::Callback;
use crate::constants::*;
use crate::error::{Error, Result, fail};
use crate::handle::Handle;
use crate::sync::Lock;

static KEYS: Lock<BTreeMap<i32, Key>> = Lock::new(BTreeMap::new());
/// Above every predefined key. No number is used twice.
static NEXT_KEY: AtomicI32 = AtomicI32::new(1024);

#[derive(Clone, Copy)]
pub struct Key {
    number: i32,
    /// The kind of handle that it is for.
    kind: usize,
    copy: Callback,
    delete: Callback,
    state: usize,
}

impl Key {
    pub fn create<H: Handle>(copy: Callback, delete: Callback, state: usize) -> i32 {
        let number = NEXT_KEY.fetch_add(1, Ordering::Relaxed);
        KEYS.lock().insert(number, Self { number, kind: H::KIND, copy, delete, state });
        number
    }

    fn get<H: Handle>(number: i32) -> Result<Self> {
        match KEYS.lock().get(&number) {
            Some(key) if key.kind == H::KIND => Ok(*key),
            _ => fail!(
                MPI_ERR_KEYVAL,
                "{number} is not a key that the program has for a {}",
                H::NOUN
            ),
        }
    }

    /// Attributes that have the key keep its callbacks.
    pub fn free<H: Handle>(number: i32) -> Result<()> {
        Self::get::<H>(number)?;
        KEYS.lock().remove(&number);
        Ok(())
    }

    fn failed(self, callback: &str, code: i32) -> Error {
        Error::new(code, format!("the {callback} callback of key {} returned {code}", self.number))
    }
}

/// One object's attributes, oldest first.
#[derive(Default)]
pub struct Attributes(Lock<Vec<(Key, usize)>>);

impl Attributes {
    fn find<H: Handle>(&self, number: i32) -> Result<(Key, Option<usize>)> {
        match self.0.lock().iter().find(|(key, _)| key.number == number) {
            Some(&(key, value)) => Ok((key, Some(value))),
            None => Ok((Key::get::<H>(number)?, None)),
        }
    }

    pub fn get<H: Handle>(&self, number: i32) -> Result<Option<usize>> {
        Ok(self.find::<H>(number)?.1)
    }

    pub fn set<H: Handle>(&self, owner: H, number: i32, value: usize) -> Result<()> {
        let (key, _) = self.find::<H>(number)?;
        self.delete(owner, number)?;
        self.0.lock().push((key, value));
        Ok(())
    }

    pub fn delete<H: Handle>(&self, owner: H, number: i32) -> Result<()> {
        let (key, Some(value)) = self.find::<H>(number)? else { return Ok(()) };
        match key.delete.delete_attribute(owner.word(), number, value, key.state) {
            MPI_SUCCESS => self.0.lock().retain(|(key, _)| key.number != number),
            code => return Err(key.failed("delete", code)),
        }
        Ok(())
    }

    /// Deletes them all, the newest first.
    pub fn clear<H: Handle>(&self, owner: H) -> Result<()> {
        let newest = || self.0.lock().last().map(|(key, _)| key.number);
        std::iter::from_fn(newest).try_for_each(|number| self.delete(owner, number))
    }

    pub fn copy_to(&self, owner: impl Handle, copies: &Self) -> Result<()> {
        let originals = self.0.lock().clone();
        for (key, value) in originals {
            let copy = key.copy.copy_attribute(owner.word(), key.number, key.state, value);
            let copy = copy.map_err(|code| key.failed("copy", code))?;
            copies.0.lock().extend(copy.map(|copy| (key, copy)));
        }
        Ok(())
    }
}
