//! Calls on info objects.

use super::*;
use crate::object::info::{INFOS, Info};

fn key_text(key: In<u8>) -> Result<Vec<u8>> {
    let key = key.text()?;
    let (length, limit) = (key.len(), MPI_MAX_INFO_KEY as usize - 1);
    ensure!(
        (1..=limit).contains(&length),
        MPI_ERR_INFO_KEY,
        "a key has 1 to {limit} bytes, not {length}"
    );
    Ok(key)
}

/// The value of `key`; sets `flag` to whether there is one.
fn look_up(info: InfoHandle, key: In<u8>, flag: Out<i32>) -> Result<Option<Vec<u8>>> {
    let value = Info::get(info)?.value(&key_text(key)?).map(Vec::from);
    flag.set(value.is_some().into())?;
    Ok(value)
}

pub fn info_create(_: Call, info: Out<InfoHandle>) -> Result<()> {
    info.set(Info::default().register()?)
}

pub fn info_create_env(_: Call, _: i32, _: Out<*mut u8>, info: Out<InfoHandle>) -> Result<()> {
    info.set(Info::environment().register()?)
}

pub fn info_dup(_: Call, info: InfoHandle, new: Out<InfoHandle>) -> Result<()> {
    new.set(Info::get(info)?.register()?)
}

pub fn info_free(_: Call, info: Out<InfoHandle>) -> Result<()> {
    INFOS.remove(info.get()?)?;
    info.set(MPI_INFO_NULL)
}

pub fn info_set(_: Call, info: InfoHandle, key: In<u8>, value: In<u8>) -> Result<()> {
    let (info, key, value) = (INFOS.get(info)?, key_text(key)?, value.text()?);
    let (length, limit) = (value.len(), MPI_MAX_INFO_VAL as usize - 1);
    ensure!(length <= limit, MPI_ERR_INFO_VALUE, "a value has at most {limit} bytes, not {length}");
    info.lock().set(&key, &value);
    Ok(())
}

pub fn info_delete(_: Call, info: InfoHandle, key: In<u8>) -> Result<()> {
    let (info, key) = (INFOS.get(info)?, key_text(key)?);
    let mut info = info.lock();
    ensure!(
        info.value(&key).is_some(),
        MPI_ERR_INFO_NOKEY,
        "there is no key `{}`",
        key.escape_ascii()
    );
    info.0.retain(|(known, _)| *known != key);
    Ok(())
}

pub fn info_get(
    _: Call,
    info: InfoHandle,
    key: In<u8>,
    room: i32,
    text: Out<u8>,
    flag: Out<i32>,
) -> Result<()> {
    ensure!(room >= 0, MPI_ERR_ARG, "the length is negative: {room}");
    if let Some(value) = look_up(info, key, flag)? {
        text.set_text(&value, room.saturating_add(1))?;
    }
    Ok(())
}

pub fn info_get_string(
    _: Call,
    info: InfoHandle,
    key: In<u8>,
    room: Out<i32>,
    text: Out<u8>,
    flag: Out<i32>,
) -> Result<()> {
    let Some(value) = look_up(info, key, flag)? else { return Ok(()) };
    text.set_text(&value, room.get()?)?;
    room.set(value.len() as i32 + 1)
}

pub fn info_get_valuelen(
    _: Call,
    info: InfoHandle,
    key: In<u8>,
    length: Out<i32>,
    flag: Out<i32>,
) -> Result<()> {
    look_up(info, key, flag)?.map_or(Ok(()), |value| length.set(value.len() as i32))
}

pub fn info_get_nkeys(_: Call, info: InfoHandle, count: Out<i32>) -> Result<()> {
    count.set(Info::get(info)?.0.len() as i32)
}

pub fn info_get_nthkey(_: Call, info: InfoHandle, n: i32, key: Out<u8>) -> Result<()> {
    let Info(entries) = Info::get(info)?;
    match entries.get(n as usize) {
        Some((text, _)) => key.set_text(text, MPI_MAX_INFO_KEY).map(drop),
        None => fail!(MPI_ERR_ARG, "there is no key number {n} among {}", entries.len()),
    }
}
