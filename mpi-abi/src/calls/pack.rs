//! `MPI_Pack` and its relatives. Packed data is the bytes that a send would carry, and no more.

use super::*;
use crate::datatype::external;
use crate::datatype::shape::scale;
use crate::datatype::signature::Signature;

/// The next `bytes` of a packed buffer of `size`; moves `position` past them.
#[inline(always)]
fn advance(packed: Address, size: i64, position: Number, bytes: usize) -> Result<Buffer> {
    let at = position.get()?;
    length(size, "the size")?;
    ensure!((0..=size).contains(&at), MPI_ERR_ARG, "position {at} is outside the {size} bytes");
    let left = size - at;
    ensure!(
        bytes as i64 <= left,
        MPI_ERR_TRUNCATE,
        "the data takes {bytes} bytes, and the packed buffer has {left} left"
    );
    let part =
        Buffer::placed(Data { address: packed, count: bytes as i64, datatype: MPI_PACKED }, at)?;
    position.set(at + bytes as i64).map(|()| part)
}

pub fn pack(
    _: Call,
    data: Data,
    packed: Address,
    size: i64,
    position: Number,
    comm: CommHandle,
) -> Result<()> {
    Comm::get(comm)?;
    let data = Buffer::new(data)?;
    data.copy_to(&advance(packed, size, position, data.bytes)?);
    Ok(())
}

pub fn unpack(
    _: Call,
    packed: Address,
    size: i64,
    position: Number,
    data: Data,
    comm: CommHandle,
) -> Result<()> {
    Comm::get(comm)?;
    let data = Buffer::new(data)?;
    advance(packed, size, position, data.bytes)?.copy_to(&data);
    Ok(())
}

pub fn pack_size(
    _: Call,
    count: i64,
    datatype: DatatypeHandle,
    comm: CommHandle,
    size: Number,
) -> Result<()> {
    Comm::get(comm)?;
    length(count, "the count")?;
    size.set(scale(count, Datatype::size(datatype)? as i64)?)
}

fn external_signature(
    representation: In<u8>,
    count: i64,
    datatype: DatatypeHandle,
) -> Result<Signature> {
    let name = representation.text()?;
    ensure!(
        name == b"external32",
        MPI_ERR_UNSUPPORTED_DATAREP,
        "`{}` is not `external32`",
        name.escape_ascii()
    );
    Ok(Datatype::definition(datatype)?.shape.array(0, length(count, "the count")?)?.signature)
}

pub fn pack_external(
    _: Call,
    representation: In<u8>,
    data: Data,
    packed: Address,
    size: i64,
    position: Number,
) -> Result<()> {
    let signature = external_signature(representation, data.count, data.datatype)?;
    let encoded = external::encode(&signature, &Buffer::new(data)?.packed()?);
    advance(packed, size, position, encoded.len())?.unpack(&encoded);
    Ok(())
}

pub fn unpack_external(
    _: Call,
    representation: In<u8>,
    packed: Address,
    size: i64,
    position: Number,
    data: Data,
) -> Result<()> {
    let signature = external_signature(representation, data.count, data.datatype)?;
    let data = Buffer::new(data)?;
    let encoded = advance(packed, size, position, external::size(&signature))?.packed()?;
    data.unpack(&external::decode(&signature, &encoded));
    Ok(())
}

pub fn pack_external_size(
    _: Call,
    representation: In<u8>,
    count: i64,
    datatype: DatatypeHandle,
    size: Number,
) -> Result<()> {
    length(count, "the count")?;
    size.set(scale(
        count,
        external::size(&external_signature(representation, 1, datatype)?) as i64,
    )?)
}
