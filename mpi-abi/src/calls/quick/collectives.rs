//! Blocking collectives on a basic datatype.

use std::ops::Range;

use pcdp::raw::{Blocks, Operand};

use super::*;
use crate::operator::builtin;

/// The input of a collective that writes `result`.
#[inline(always)]
fn operand(data: Data, result: &[u8]) -> Option<Operand<'static>> {
    if data.0.is_in_place() {
        return Some(Operand::Output);
    }
    let (bytes, _) = input(data)?;
    (!overlap(bytes, result)).then_some(Operand::Bytes(bytes))
}

#[inline(always)]
pub fn barrier(call: Call, comm: CommHandle) -> Outcome {
    outcome(Comm::quick(comm)?.raw(call).barrier())
}

#[inline(always)]
pub fn bcast(
    call: Call,
    buffer: Address,
    count: i64,
    datatype: DatatypeHandle,
    root: i32,
    comm: CommHandle,
) -> Outcome {
    let (comm, (data, basic)) = (Comm::quick(comm)?, output((buffer, count, datatype))?);
    outcome(comm.raw(call).bcast(data, &basic.element, member(comm, root)?))
}

#[inline(always)]
pub fn reduce(
    call: Call,
    out: Address,
    into: Address,
    count: i64,
    datatype: DatatypeHandle,
    op: OpHandle,
    root: i32,
    comm: CommHandle,
) -> Outcome {
    let comm = Comm::quick(comm)?;
    let (root, is_root) = (member(comm, root)?, root as usize == comm.rank);
    let (result, basic) = output((into, if is_root { count } else { 0 }, datatype))?;
    let own = operand((out, count, datatype), result).filter(|_| is_root || !out.is_in_place())?;
    outcome(comm.raw(call).reduce(own, result, &basic.element, builtin(op, basic.kind)?, root))
}

#[inline(always)]
pub fn allreduce(
    call: Call,
    out: Address,
    into: Address,
    count: i64,
    datatype: DatatypeHandle,
    op: OpHandle,
    comm: CommHandle,
) -> Outcome {
    let (comm, (result, basic)) = (Comm::quick(comm)?, output((into, count, datatype))?);
    let own = operand((out, count, datatype), result)?;
    outcome(comm.raw(call).allreduce(own, result, &basic.element, builtin(op, basic.kind)?))
}

/// The buffer in which every rank's block arrives, if the blocks sent are described alike.
#[inline(always)]
fn arrivals(
    comm: &Comm,
    sent: Data,
    (into, count, datatype): Data,
) -> Option<(&'static mut [u8], Blocks<'static>, &'static Basic)> {
    let (all, basic) = output((into, count.checked_mul(comm.size as i64)?, datatype))?;
    let alike = (sent.1, sent.2) == (count, datatype) || sent.0.is_in_place();
    alike.then(|| (all, Blocks::Equal(count as usize * basic.size()), basic))
}

#[inline(always)]
pub fn allgather(
    call: Call,
    out: Address,
    out_count: i64,
    out_type: DatatypeHandle,
    into: Address,
    in_count: i64,
    in_type: DatatypeHandle,
    comm: CommHandle,
) -> Outcome {
    let (comm, sent) = (Comm::quick(comm)?, (out, out_count, out_type));
    let (all, blocks, basic) = arrivals(comm, sent, (into, in_count, in_type))?;
    outcome(comm.raw(call).allgather(operand(sent, all)?, all, blocks, &basic.element))
}

#[inline(always)]
pub fn alltoall(
    call: Call,
    out: Address,
    out_count: i64,
    out_type: DatatypeHandle,
    into: Address,
    in_count: i64,
    in_type: DatatypeHandle,
    comm: CommHandle,
) -> Outcome {
    let comm = Comm::quick(comm)?;
    let (all, blocks, basic) =
        arrivals(comm, (out, out_count, out_type), (into, in_count, in_type))?;
    let sent = match operand((out, in_count * comm.size as i64, in_type), all)? {
        Operand::Bytes(sent) => Some((sent, blocks)),
        Operand::Output => None,
    };
    outcome(comm.raw(call).alltoall(sent, all, blocks, &basic.element))
}

/// The bytes of each rank's block, and how many elements reach to the end of the last.
#[inline(always)]
fn listed(
    comm: &Comm,
    counts: Number,
    places: Number,
    datatype: DatatypeHandle,
) -> Option<(Vec<Range<usize>>, i64)> {
    let size = Basic::get(datatype)?.size();
    let (mut ranges, mut reach) = (Vec::with_capacity(comm.size), 0);
    for rank in 0..comm.size {
        let count = u32::try_from(counts.at(rank).ok()?).ok()? as usize;
        let place = u32::try_from(places.at(rank).ok()?).ok()? as usize;
        ranges.push(place * size..(place + count) * size);
        reach = reach.max(if count > 0 { place + count } else { 0 });
    }
    Some((ranges, reach as i64))
}

#[inline(always)]
pub fn allgatherv(
    call: Call,
    out: Address,
    out_count: i64,
    out_type: DatatypeHandle,
    into: Address,
    counts: Number,
    places: Number,
    in_type: DatatypeHandle,
    comm: CommHandle,
) -> Outcome {
    let comm = Comm::quick(comm)?;
    let (ranges, reach) = listed(comm, counts, places, in_type)?;
    let (all, basic) = output((into, reach, in_type))?;
    let alike = (out_count, out_type) == (counts.at(comm.rank).ok()?, in_type) || out.is_in_place();
    let own = operand((out, out_count, out_type), all).filter(|_| alike)?;
    outcome(comm.raw(call).allgather(own, all, Blocks::Ranges(&ranges), &basic.element))
}

#[inline(always)]
pub fn alltoallv(
    call: Call,
    out: Address,
    out_counts: Number,
    out_places: Number,
    out_type: DatatypeHandle,
    into: Address,
    in_counts: Number,
    in_places: Number,
    in_type: DatatypeHandle,
    comm: CommHandle,
) -> Outcome {
    let comm = Comm::quick(comm).filter(|_| out_type == in_type && !out.is_in_place())?;
    let (out_ranges, out_reach) = listed(comm, out_counts, out_places, out_type)?;
    let (in_ranges, in_reach) = listed(comm, in_counts, in_places, in_type)?;
    let ((sent, basic), (all, _)) =
        (input((out, out_reach, out_type))?, output((into, in_reach, in_type))?);
    if overlap(sent, all) || out_ranges[comm.rank].len() != in_ranges[comm.rank].len() {
        return None;
    }
    let sent = Some((sent, Blocks::Ranges(&out_ranges)));
    outcome(comm.raw(call).alltoall(sent, all, Blocks::Ranges(&in_ranges), &basic.element))
}
