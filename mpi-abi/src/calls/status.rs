//! Calls that read and write a status.

use super::*;

/// How many there are of something, if that is a whole number.
fn set_count(count: Number, found: Option<u64>) -> Result<()> {
    count.set(found.map_or(MPI_UNDEFINED.into(), |found| found as i64))
}

pub fn get_count(
    _: Call,
    status: In<Status>,
    datatype: DatatypeHandle,
    count: Number,
) -> Result<()> {
    let (bytes, size) = (status.get()?.bytes, Datatype::size(datatype)? as u64);
    set_count(count, bytes.is_multiple_of(size).then(|| bytes / size.max(1)))
}

pub fn get_elements(
    _: Call,
    status: In<Status>,
    datatype: DatatypeHandle,
    count: Number,
) -> Result<()> {
    let signature = &Datatype::definition(datatype)?.shape.signature;
    set_count(count, signature.elements_in(status.get()?.bytes))
}

pub fn test_cancelled(_: Call, status: In<Status>, flag: Out<i32>) -> Result<()> {
    flag.set(status.get()?.cancelled)
}

pub fn status_get_source(_: Call, status: In<Status>, source: Out<i32>) -> Result<()> {
    source.set(status.get()?.source)
}

pub fn status_get_tag(_: Call, status: In<Status>, tag: Out<i32>) -> Result<()> {
    tag.set(status.get()?.tag)
}

pub fn status_get_error(_: Call, status: In<Status>, error: Out<i32>) -> Result<()> {
    error.set(status.get()?.error)
}

fn change(status: Out<Status>, change: impl FnOnce(&mut Status)) -> Result<()> {
    let mut changed = status.get()?;
    change(&mut changed);
    status.set(changed)
}

pub fn status_set_source(_: Call, status: Out<Status>, source: i32) -> Result<()> {
    change(status, |status| status.source = source)
}

pub fn status_set_tag(_: Call, status: Out<Status>, tag: i32) -> Result<()> {
    change(status, |status| status.tag = tag)
}

pub fn status_set_error(_: Call, status: Out<Status>, error: i32) -> Result<()> {
    change(status, |status| status.error = error)
}

pub fn status_set_cancelled(_: Call, status: Out<Status>, flag: i32) -> Result<()> {
    change(status, |status| status.cancelled = (flag != 0).into())
}

pub fn status_set_elements(
    _: Call,
    status: Out<Status>,
    datatype: DatatypeHandle,
    count: i64,
) -> Result<()> {
    let signature = &Datatype::definition(datatype)?.shape.signature;
    match signature.bytes_of(length(count, "the count")? as u64) {
        Some(bytes) => change(status, |status| status.bytes = bytes),
        None => fail!(MPI_ERR_COUNT, "{count} elements take more bytes than can be counted"),
    }
}
