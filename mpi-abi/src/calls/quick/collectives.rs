//! Blocking collectives on a basic datatype.

use std::ops::Range;

use pcdp::raw::{Blocks, Collective, Operand};

use super::*;
use crate::argument::{Address, Parts};

/// The input of a collective that writes `result`.
#[inline(always)]
fn operand(data: Data, result: &[u8]) -> Option<Operand<'static>> {
    if data.address.is_in_place() {
        return Some(Operand::Output);
    }
    let (bytes, _) = input(data)?;
    (!overlap(bytes, result)).then_some(Operand::Bytes(bytes))
}

/// The data that reaches to the end of the last block, and where the blocks are in it.
#[inline(always)]
fn spread<'a>(
    comm: &Comm,
    parts: Parts,
    ranges: &'a mut Vec<Range<usize>>,
) -> Option<(Data, Blocks<'a>)> {
    match parts {
        Parts::Equal(first) => {
            let whole = first.with_count(first.count.checked_mul(comm.size as i64)?);
            Some((whole, Blocks::Equal(input(first)?.0.len())))
        }
        Parts::Listed { address, counts, places, datatype } => {
            let (size, mut reach) = (Basic::get(datatype)?.size(), 0);
            *ranges = Vec::with_capacity(comm.size);
            for rank in 0..comm.size {
                let count = u32::try_from(counts.at(rank).ok()?).ok()? as usize;
                let place = u32::try_from(places.at(rank).ok()?).ok()? as usize;
                ranges.push(place * size..(place + count) * size);
                reach = reach.max(if count > 0 { place + count } else { 0 });
            }
            Some((Data { address, count: reach as i64, datatype }, Blocks::Ranges(ranges)))
        }
        Parts::Mixed { .. } => None,
    }
}

#[inline(always)]
pub fn barrier(call: Call, comm: CommHandle) -> Outcome {
    outcome(Comm::quick(comm)?.raw(call).barrier())
}

#[inline(always)]
pub fn bcast(call: Call, data: Data, root: i32, comm: CommHandle) -> Outcome {
    let (comm, (data, basic)) = (Comm::quick(comm)?, output(data)?);
    outcome(comm.raw(call).bcast(data, &basic.element, comm.root(root).ok()?))
}

#[inline(always)]
pub fn reduce(
    call: Call,
    own: Address,
    into: Data,
    op: OpHandle,
    root: i32,
    comm: CommHandle,
) -> Outcome {
    let comm = Comm::quick(comm)?;
    let root = comm.root(root).ok()?;
    let is_root = root == comm.rank;
    let (result, basic) = output(if is_root { into } else { into.with_count(0) })?;
    let own = operand(into.at(own), result).filter(|_| is_root || !own.is_in_place())?;
    outcome(comm.raw(call).reduce(own, result, &basic.element, basic.builtin(op)?, root))
}

#[inline(always)]
pub fn allreduce(call: Call, own: Address, into: Data, op: OpHandle, comm: CommHandle) -> Outcome {
    let (comm, (result, basic)) = (Comm::quick(comm)?, output(into)?);
    let own = operand(into.at(own), result)?;
    outcome(comm.raw(call).allreduce(own, result, &basic.element, basic.builtin(op)?))
}

#[inline(always)]
pub fn scan(call: Call, own: Address, into: Data, op: OpHandle, comm: CommHandle) -> Outcome {
    let (comm, (output, basic)) = (Comm::quick(comm)?, output(into)?);
    let (input, operator) = (operand(into.at(own), output)?, basic.builtin(op)?);
    outcome(comm.raw(call).collective(Collective::Scan { input, output, operator }, &basic.element))
}

#[inline(always)]
pub fn exscan(call: Call, own: Address, into: Data, op: OpHandle, comm: CommHandle) -> Outcome {
    let comm = Comm::quick(comm)?;
    let is_used = comm.rank > 0 || own.is_in_place();
    let (output, basic) = output(if is_used { into } else { into.with_count(0) })?;
    let (input, operator) = (operand(into.at(own), output)?, basic.builtin(op)?);
    outcome(
        comm.raw(call).collective(Collective::Exscan { input, output, operator }, &basic.element),
    )
}

/// The two sides of a gather, on a rank that gets the blocks.
#[inline(always)]
fn gathering<'a>(
    comm: &Comm,
    sent: Data,
    into: Parts,
    ranges: &'a mut Vec<Range<usize>>,
) -> Option<(Operand<'static>, &'static mut [u8], Blocks<'a>, &'static Basic)> {
    let (into, blocks) = spread(comm, into, ranges)?;
    let (all, basic) = output(into)?;
    let own = operand(sent, all)?;
    if let Operand::Bytes(own) = own
        && (sent.datatype != into.datatype || own.len() != blocks.of(comm.rank).len())
    {
        return None;
    }
    Some((own, all, blocks, basic))
}

#[inline(always)]
pub fn gather(call: Call, sent: Data, into: Parts, root: i32, comm: CommHandle) -> Outcome {
    let (comm, mut ranges) = (Comm::quick(comm)?, Vec::new());
    let root = comm.root(root).ok()?;
    let (input, output, blocks, basic) = if comm.rank == root {
        gathering(comm, sent, into, &mut ranges)?
    } else {
        let (own, basic) = input(sent).filter(|_| !sent.address.is_in_place())?;
        (Operand::Bytes(own), &mut [][..], into.seen_from_elsewhere(own.len()), basic)
    };
    outcome(
        comm.raw(call)
            .collective(Collective::Gather { input, output, blocks, root }, &basic.element),
    )
}

#[inline(always)]
pub fn scatter(call: Call, sent: Parts, into: Data, root: i32, comm: CommHandle) -> Outcome {
    let (comm, mut ranges) = (Comm::quick(comm)?, Vec::new());
    let root = comm.root(root).ok()?;
    let (own, basic) = output(into).filter(|_| !into.address.is_in_place())?;
    let (input, blocks) = if comm.rank == root {
        let (sent, blocks) = spread(comm, sent, &mut ranges)?;
        let (all, _) = input(sent)?;
        if sent.datatype != into.datatype || own.len() != blocks.of(root).len() || overlap(all, own)
        {
            return None;
        }
        (all, blocks)
    } else {
        (&[][..], sent.seen_from_elsewhere(own.len()))
    };
    let scatter = Collective::Scatter { input, blocks, output: Some(own), root };
    outcome(comm.raw(call).collective(scatter, &basic.element))
}

#[inline(always)]
pub fn allgather(call: Call, sent: Data, into: Parts, comm: CommHandle) -> Outcome {
    let (comm, mut ranges) = (Comm::quick(comm)?, Vec::new());
    let (own, all, blocks, basic) = gathering(comm, sent, into, &mut ranges)?;
    outcome(comm.raw(call).allgather(own, all, blocks, &basic.element))
}

#[inline(always)]
pub fn alltoall(call: Call, sent: Parts, into: Parts, comm: CommHandle) -> Outcome {
    let (comm, mut ranges, mut sent_ranges) = (Comm::quick(comm)?, Vec::new(), Vec::new());
    let (into, blocks) = spread(comm, into, &mut ranges)?;
    let (all, basic) = output(into)?;
    let sent = if sent.is_in_place() {
        None
    } else {
        let (sent, sent_blocks) = spread(comm, sent, &mut sent_ranges)?;
        let (bytes, _) = input(sent)?;
        let fits = sent_blocks.of(comm.rank).len() == blocks.of(comm.rank).len();
        if sent.datatype != into.datatype || !fits || overlap(bytes, all) {
            return None;
        }
        Some((bytes, sent_blocks))
    };
    outcome(comm.raw(call).alltoall(sent, all, blocks, &basic.element))
}
