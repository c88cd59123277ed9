//! Calls that examine groups and make them from others.

use std::sync::Arc;

use super::*;
use crate::object::group::{GROUPS, Group};

pub fn group_size(_: Call, group: GroupHandle, size: Out<i32>) -> Result<()> {
    size.set(Group::get(group)?.members.len() as i32)
}

pub fn group_rank(_: Call, group: GroupHandle, rank: Out<i32>) -> Result<()> {
    let me = Comm::get(MPI_COMM_WORLD)?.rank;
    rank.set(Group::get(group)?.position(me).map_or(MPI_UNDEFINED, |at| at as i32))
}

pub fn group_compare(_: Call, a: GroupHandle, b: GroupHandle, result: Out<i32>) -> Result<()> {
    result.set(Group::get(a)?.compare(&*Group::get(b)?))
}

pub fn group_translate_ranks(
    _: Call,
    from: GroupHandle,
    count: i32,
    ranks: In<i32>,
    to: GroupHandle,
    translated: Out<i32>,
) -> Result<()> {
    let (from, to) = (Group::get(from)?, Group::get(to)?);
    for (rank, translated) in ranks.all(count)?.into_iter().zip(translated.cells(count)?) {
        translated.set(if rank == MPI_PROC_NULL {
            rank
        } else {
            let member = from.members[from.index(rank.into())?];
            to.position(member).map_or(MPI_UNDEFINED, |at| at as i32)
        });
    }
    Ok(())
}

fn publish(
    call: Call,
    members: impl IntoIterator<Item = usize>,
    new: Out<GroupHandle>,
) -> Result<()> {
    new.cell()?.set(Arc::new(Group::new(members)).register(call)?);
    Ok(())
}

pub fn group_union(
    call: Call,
    a: GroupHandle,
    b: GroupHandle,
    new: Out<GroupHandle>,
) -> Result<()> {
    let (a, b) = (Group::get(a)?, Group::get(b)?);
    publish(call, a.members.iter().copied().chain(b.without(&a)), new)
}

pub fn group_intersection(
    call: Call,
    a: GroupHandle,
    b: GroupHandle,
    new: Out<GroupHandle>,
) -> Result<()> {
    publish(call, Group::get(a)?.shared_with(&*Group::get(b)?), new)
}

pub fn group_difference(
    call: Call,
    a: GroupHandle,
    b: GroupHandle,
    new: Out<GroupHandle>,
) -> Result<()> {
    publish(call, Group::get(a)?.without(&*Group::get(b)?), new)
}

fn include(
    call: Call,
    group: GroupHandle,
    ranks: impl Iterator<Item = i64>,
    new: Out<GroupHandle>,
) -> Result<()> {
    publish(call, Group::get(group)?.select(ranks)?.members, new)
}

fn exclude(
    call: Call,
    group: GroupHandle,
    ranks: impl Iterator<Item = i64>,
    new: Out<GroupHandle>,
) -> Result<()> {
    let group = Group::get(group)?;
    publish(call, group.without(&group.select(ranks)?), new)
}

pub fn group_incl(
    call: Call,
    group: GroupHandle,
    n: i32,
    ranks: In<i32>,
    new: Out<GroupHandle>,
) -> Result<()> {
    include(call, group, ranks.all(n)?.into_iter().map(i64::from), new)
}

pub fn group_excl(
    call: Call,
    group: GroupHandle,
    n: i32,
    ranks: In<i32>,
    new: Out<GroupHandle>,
) -> Result<()> {
    exclude(call, group, ranks.all(n)?.into_iter().map(i64::from), new)
}

/// The ranks that triples of first, last and stride stand for.
fn expand(count: i32, ranges: Out<[i32; 3]>) -> Result<impl Iterator<Item = i64>> {
    let ranges: Vec<_> =
        ranges.cells(count)?.iter().map(|range| range.get().map(i64::from)).collect();
    for &[first, last, stride] in &ranges {
        let reaches = stride != 0 && (last - first) * stride >= 0;
        ensure!(reaches, MPI_ERR_ARG, "steps of {stride} do not lead from {first} to {last}");
    }
    let ranks = |[first, last, stride]: [i64; 3]| {
        (0..=(last - first) / stride).map(move |step| first + step * stride)
    };
    Ok(ranges.into_iter().flat_map(ranks))
}

pub fn group_range_incl(
    call: Call,
    group: GroupHandle,
    n: i32,
    ranges: Out<[i32; 3]>,
    new: Out<GroupHandle>,
) -> Result<()> {
    include(call, group, expand(n, ranges)?, new)
}

pub fn group_range_excl(
    call: Call,
    group: GroupHandle,
    n: i32,
    ranges: Out<[i32; 3]>,
    new: Out<GroupHandle>,
) -> Result<()> {
    exclude(call, group, expand(n, ranges)?, new)
}

pub fn group_free(_: Call, group: Out<GroupHandle>) -> Result<()> {
    // The constructors return MPI_GROUP_EMPTY, and programs free whatever they are given.
    if group.get()? != MPI_GROUP_EMPTY {
        GROUPS.remove(group.get()?)?;
    }
    group.set(MPI_GROUP_NULL)
}
