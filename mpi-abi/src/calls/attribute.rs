//! Calls on the attributes of communicators and datatypes.

use std::sync::atomic::{AtomicI32, Ordering};

use super::*;
use crate::error::codes::LAST_USED;
use crate::object::attribute::Key;

/// The attributes that every communicator has. Each is a pointer to an `int`.
fn predefined(key: i32) -> Option<Option<&'static AtomicI32>> {
    static TAG_UB: AtomicI32 = AtomicI32::new(i32::MAX);
    static HOST: AtomicI32 = AtomicI32::new(MPI_PROC_NULL);
    static IO: AtomicI32 = AtomicI32::new(MPI_ANY_SOURCE);
    static WTIME_IS_GLOBAL: AtomicI32 = AtomicI32::new(0);
    static UNIVERSE_SIZE: AtomicI32 = AtomicI32::new(0);
    Some(match key {
        MPI_TAG_UB => Some(&TAG_UB),
        MPI_HOST => Some(&HOST),
        MPI_IO => Some(&IO),
        MPI_WTIME_IS_GLOBAL => Some(&WTIME_IS_GLOBAL),
        MPI_LASTUSEDCODE => Some(&LAST_USED),
        MPI_UNIVERSE_SIZE => {
            UNIVERSE_SIZE.store(Comm::get(MPI_COMM_WORLD).ok()?.size as i32, Ordering::Relaxed);
            Some(&UNIVERSE_SIZE)
        }
        MPI_APPNUM => None,
        _ => return None,
    })
}

fn answer(value: Option<usize>, attribute: Address, flag: Out<i32>) -> Result<()> {
    flag.set(value.is_some().into())?;
    value.map_or(Ok(()), |value| attribute.set_pointer(value, &"attribute"))
}

pub fn comm_create_keyval(
    _: Call,
    copy: Callback,
    delete: Callback,
    key: Out<i32>,
    state: Address,
) -> Result<()> {
    key.set(Key::create::<CommHandle>(copy, delete, state.value()))
}

pub fn comm_free_keyval(_: Call, key: Out<i32>) -> Result<()> {
    Key::free::<CommHandle>(key.get()?)?;
    key.set(MPI_KEYVAL_INVALID)
}

pub fn comm_set_attr(_: Call, comm: CommHandle, key: i32, value: Address) -> Result<()> {
    Comm::share(comm)?.attributes.set(comm, key, value.value())
}

pub fn comm_get_attr(
    _: Call,
    comm: CommHandle,
    key: i32,
    attribute: Address,
    flag: Out<i32>,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let value = match predefined(key) {
        Some(number) => number.map(|number| number.as_ptr() as usize),
        None => comm.attributes.get::<CommHandle>(key)?,
    };
    answer(value, attribute, flag)
}

pub fn comm_delete_attr(_: Call, comm: CommHandle, key: i32) -> Result<()> {
    Comm::share(comm)?.attributes.delete(comm, key)
}

pub fn type_create_keyval(
    _: Call,
    copy: Callback,
    delete: Callback,
    key: Out<i32>,
    state: Address,
) -> Result<()> {
    key.set(Key::create::<DatatypeHandle>(copy, delete, state.value()))
}

pub fn type_free_keyval(_: Call, key: Out<i32>) -> Result<()> {
    Key::free::<DatatypeHandle>(key.get()?)?;
    key.set(MPI_KEYVAL_INVALID)
}

pub fn type_set_attr(_: Call, datatype: DatatypeHandle, key: i32, value: Address) -> Result<()> {
    Datatype::get(datatype)?.attributes.set(datatype, key, value.value())
}

pub fn type_get_attr(
    _: Call,
    datatype: DatatypeHandle,
    key: i32,
    attribute: Address,
    flag: Out<i32>,
) -> Result<()> {
    answer(Datatype::get(datatype)?.attributes.get::<DatatypeHandle>(key)?, attribute, flag)
}

pub fn type_delete_attr(_: Call, datatype: DatatypeHandle, key: i32) -> Result<()> {
    Datatype::get(datatype)?.attributes.delete(datatype, key)
}
