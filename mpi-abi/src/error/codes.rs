//! Error codes and their texts.
//!
//! The library's own codes are the standard's classes, since many programs compare them directly.
//! What went wrong in detail is kept for each thread, and `MPI_Error_string` adds it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI32, Ordering};

use super::{Result, ensure, fail};
use crate::constants::*;
use crate::sync::Lock;

/// The largest class in use, which a program reads as the attribute `MPI_LASTUSEDCODE`.
pub static LAST_USED: AtomicI32 = AtomicI32::new(MPI_ERR_LASTCODE);
static ADDED: Lock<BTreeMap<i32, Added>> = Lock::new(BTreeMap::new());

thread_local! {
    static LATEST: RefCell<(i32, String)> = const { RefCell::new((MPI_SUCCESS, String::new())) };
}

/// A class or code that the program has added.
struct Added {
    class: i32,
    text: Option<Vec<u8>>,
}

pub fn remember(code: i32, details: String) {
    // A call from a thread's destructor finds the cell gone, and has only the class to go by.
    let _ = LATEST.try_with(|latest| latest.replace((code, details)));
}

/// A standard class's name and meaning.
pub fn standard(code: i32) -> Option<(&'static str, &'static str)> {
    match code {
        MPI_ERR_LASTCODE => Some(("MPI_ERR_LASTCODE", "last error code")),
        MPI_T_ERR_CANNOT_INIT..=MPI_T_ERR_PVAR_NO_ATOMIC => {
            Some(("MPI_T_ERR", "the tool interface is not supported"))
        }
        _ => ERROR_CLASSES.get(code as usize).copied(),
    }
}

pub fn class(code: i32) -> Result<i32> {
    match ADDED.lock().get(&code) {
        Some(added) => Ok(added.class),
        None if standard(code).is_some() => Ok(code),
        None => fail!(MPI_ERR_ARG, "{code} is no error code"),
    }
}

pub fn text(code: i32) -> Result<Vec<u8>> {
    let Some((name, meaning)) = standard(code) else {
        return with_added(code, |added| Ok(added.text.clone().unwrap_or_default()));
    };
    let details = LATEST.try_with(|latest| latest.borrow().clone()).unwrap_or_default();
    Ok(match details {
        (latest, details) if latest == code && !details.is_empty() => {
            format!("{name}: {}", pcdp_symbols::resolve(&details)).into()
        }
        _ => format!("{name}: {meaning}").into(),
    })
}

fn with_added<T>(code: i32, action: impl FnOnce(&mut Added) -> Result<T>) -> Result<T> {
    match ADDED.lock().get_mut(&code) {
        Some(added) => action(added),
        None => fail!(MPI_ERR_ARG, "{code} is not an error code that the program has added"),
    }
}

/// Adds a code of `class`, or else a class.
pub fn add(class: Option<i32>) -> Result<i32> {
    if let Some(class) = class {
        ensure!(self::class(class)? == class, MPI_ERR_ARG, "{class} is a code and not a class");
    }
    let mut added = ADDED.lock();
    let code = added.keys().next_back().unwrap_or(&MPI_ERR_LASTCODE) + 1;
    added.insert(code, Added { class: class.unwrap_or(code), text: None });
    LAST_USED.store(code, Ordering::Relaxed);
    Ok(code)
}

pub fn remove_class(class: i32) -> Result<()> {
    remove(class, "class", |added| added.class == class)
}

pub fn remove_code(code: i32) -> Result<()> {
    remove(code, "code", |added| added.class != code)
}

fn remove(code: i32, noun: &str, is_one: impl FnOnce(&Added) -> bool) -> Result<()> {
    with_added(code, |added| {
        ensure!(is_one(added), MPI_ERR_ARG, "{code} is not an error {noun}");
        ensure!(added.text.is_none(), MPI_ERR_ARG, "error {noun} {code} still has a string");
        Ok(())
    })?;
    let mut added = ADDED.lock();
    let has_codes = added.iter().any(|(other, added)| *other != code && added.class == code);
    ensure!(!has_codes, MPI_ERR_ARG, "error class {code} still has codes");
    added.remove(&code);
    LAST_USED.store(*added.keys().next_back().unwrap_or(&MPI_ERR_LASTCODE), Ordering::Relaxed);
    Ok(())
}

pub fn set_text(code: i32, text: Option<Vec<u8>>) -> Result<()> {
    with_added(code, |added| {
        ensure!(text.is_some() || added.text.is_some(), MPI_ERR_ARG, "code {code} has no string");
        added.text = text;
        Ok(())
    })
}
