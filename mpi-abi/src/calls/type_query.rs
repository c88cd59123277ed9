//! Calls that commit, free, name and examine datatypes.

use std::sync::atomic::Ordering;

use super::*;
use crate::datatype::{DATATYPES, PAIRS, Recipe};

pub fn type_commit(_: Call, datatype: Out<DatatypeHandle>) -> Result<()> {
    Datatype::get(datatype.get()?)?.committed.store(true, Ordering::Relaxed);
    Ok(())
}

pub fn type_free(_: Call, datatype: Out<DatatypeHandle>) -> Result<()> {
    let handle = datatype.get()?;
    DATATYPES.get(handle)?.attributes.clear(handle)?;
    DATATYPES.remove(handle)?;
    datatype.set(MPI_DATATYPE_NULL)
}

pub fn type_size(_: Call, datatype: DatatypeHandle, size: Number) -> Result<()> {
    size.set(Datatype::size(datatype)? as i64)
}

pub fn type_get_extent(
    _: Call,
    datatype: DatatypeHandle,
    lower: Number,
    extent: Number,
) -> Result<()> {
    let bounds = Datatype::definition(datatype)?.shape.bounds;
    lower.set(bounds.lower)?;
    extent.set(bounds.length())
}

pub fn type_get_true_extent(
    _: Call,
    datatype: DatatypeHandle,
    lower: Number,
    extent: Number,
) -> Result<()> {
    let span = Datatype::definition(datatype)?.shape.span;
    lower.set(span.lower)?;
    extent.set(span.length())
}

fn refuse_large(recipe: &Recipe) -> Result<()> {
    ensure!(
        recipe.counts.is_empty(),
        MPI_ERR_TYPE,
        "only the _c call can decode a datatype that a _c call made"
    );
    Ok(())
}

pub fn type_get_envelope(
    _: Call,
    datatype: DatatypeHandle,
    ints: Out<i32>,
    addresses: Out<i32>,
    datatypes: Out<i32>,
    combiner: Out<i32>,
) -> Result<()> {
    let recipe = &Datatype::definition(datatype)?.recipe;
    refuse_large(recipe)?;
    ints.set(recipe.ints.len() as i32)?;
    addresses.set(recipe.addresses.len() as i32)?;
    datatypes.set(recipe.parts.len() as i32)?;
    combiner.set(recipe.combiner)
}

pub fn type_get_envelope_c(
    _: Call,
    datatype: DatatypeHandle,
    ints: Out<i64>,
    addresses: Out<i64>,
    counts: Out<i64>,
    datatypes: Out<i64>,
    combiner: Out<i32>,
) -> Result<()> {
    let recipe = &Datatype::definition(datatype)?.recipe;
    ints.set(recipe.ints.len() as i64)?;
    addresses.set(recipe.addresses.len() as i64)?;
    counts.set(recipe.counts.len() as i64)?;
    datatypes.set(recipe.parts.len() as i64)?;
    combiner.set(recipe.combiner)
}

pub fn type_get_contents(
    call: Call,
    datatype: DatatypeHandle,
    int_room: i32,
    address_room: i32,
    type_room: i32,
    ints: Out<i32>,
    addresses: Out<i64>,
    datatypes: Out<DatatypeHandle>,
) -> Result<()> {
    refuse_large(&Datatype::definition(datatype)?.recipe)?;
    let [a, b, c] = [int_room, address_room, type_room].map(i64::from);
    // With no room for counts, their array is not touched.
    type_get_contents_c(call, datatype, a, b, 0, c, ints, addresses, addresses, datatypes)
}

pub fn type_get_contents_c(
    call: Call,
    datatype: DatatypeHandle,
    int_room: i64,
    address_room: i64,
    count_room: i64,
    type_room: i64,
    ints: Out<i32>,
    addresses: Out<i64>,
    counts: Out<i64>,
    datatypes: Out<DatatypeHandle>,
) -> Result<()> {
    let recipe = &Datatype::definition(datatype)?.recipe;
    ensure!(
        recipe.combiner != MPI_COMBINER_NAMED,
        MPI_ERR_TYPE,
        "a predefined type has no contents"
    );
    let needed =
        [recipe.ints.len(), recipe.addresses.len(), recipe.counts.len(), recipe.parts.len()];
    let rooms = [int_room, address_room, count_room, type_room];
    let fits = needed.iter().zip(rooms).all(|(needed, room)| *needed as i64 <= room);
    ensure!(fits, MPI_ERR_ARG, "the arrays are smaller than MPI_Type_get_envelope says");
    ints.fill(int_room, &recipe.ints)?;
    addresses.fill(address_room, &recipe.addresses)?;
    counts.fill(count_room, &recipe.counts)?;
    for (part, place) in recipe.parts.iter().zip(datatypes.cells(recipe.parts.len() as i64)?) {
        place.set(part.clone().register(call, true)?);
    }
    Ok(())
}

pub fn type_match_size(
    _: Call,
    class: i32,
    size: i32,
    datatype: Out<DatatypeHandle>,
) -> Result<()> {
    let candidates: &[_] = match class {
        MPI_TYPECLASS_INTEGER => {
            &[MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16]
        }
        MPI_TYPECLASS_REAL => &[MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16],
        MPI_TYPECLASS_COMPLEX => &[MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32],
        _ => &[],
    };
    let fits = |handle: &&_| Datatype::size(**handle).is_ok_and(|bytes| bytes == size as usize);
    match candidates.iter().find(fits) {
        Some(found) => datatype.set(*found),
        None => fail!(MPI_ERR_ARG, "type class {class} has no type of {size} bytes"),
    }
}

pub fn type_get_value_index(
    _: Call,
    value: DatatypeHandle,
    index: DatatypeHandle,
    pair: Out<DatatypeHandle>,
) -> Result<()> {
    Datatype::get(value)?;
    Datatype::get(index)?;
    let found = PAIRS.iter().find(|known| (known.value, known.index) == (value, index));
    pair.set(found.map_or(MPI_DATATYPE_NULL, |known| known.handle))
}

pub fn type_set_name(_: Call, datatype: DatatypeHandle, name: In<u8>) -> Result<()> {
    *Datatype::get(datatype)?.name.lock() = name.text()?;
    Ok(())
}

pub fn type_get_name(
    _: Call,
    datatype: DatatypeHandle,
    name: Out<u8>,
    length: Out<i32>,
) -> Result<()> {
    let text = match datatype {
        MPI_DATATYPE_NULL => "MPI_DATATYPE_NULL".into(),
        _ => Datatype::get(datatype)?.name.lock().clone(),
    };
    length.set(name.set_text(&text, MPI_MAX_OBJECT_NAME)?)
}

pub fn get_address(_: Call, location: Address, address: Out<i64>) -> Result<()> {
    address.set(location.value() as i64)
}

pub fn aint_add(address: i64, displacement: i64) -> i64 {
    address.wrapping_add(displacement)
}

pub fn aint_diff(address: i64, other: i64) -> i64 {
    address.wrapping_sub(other)
}
