//! Barrier, broadcast, and the collectives in which each rank gives or gets one block.

use pcdp::raw::{Blocks, Collective, ElementType, Operand};

use super::*;
use crate::request::Form;
use crate::request::collective::{Spread, carry_out, check_own};
use crate::request::stage::{Access, Stage};
use crate::request::transfer::Data;

/// A rank's one block; `None` for `MPI_IN_PLACE`, whose count and type mean nothing.
fn own_block(
    (address, count, datatype): Data,
    all: &Spread,
    rank: usize,
    sends: bool,
) -> Result<Option<Buffer>> {
    if address.is_in_place() {
        return Ok(None);
    }
    let own = Buffer::new(address, count, datatype)?;
    let (one, other) = ((own.element, own.bytes), all.block(rank));
    if sends { check_own(one, other) } else { check_own(other, one) }.map(|()| Some(own))
}

/// Stages the two sides of a gather.
fn gathering(
    call: Call,
    stage: &mut Stage,
    own: &Option<Buffer>,
    all: &Spread,
) -> Result<(Operand<'static>, &'static mut [u8], Blocks<'static>)> {
    let (output, blocks) =
        all.write(call, stage, if own.is_some() { Access::Write } else { Access::Update })?;
    let Some(own) = own else { return Ok((Operand::Output, output, blocks)) };
    Ok((Operand::Bytes(stage.read_apart(call, own, output)?), output, blocks))
}

/// What a rank other than the root knows of the root's blocks.
fn blocks_elsewhere(own: &Buffer, equal: bool) -> Blocks<'static> {
    if equal { Blocks::Equal(own.bytes) } else { Blocks::Ranges(&[]) }
}

pub fn barrier(call: Call, handle: CommHandle, form: Form) -> Result<()> {
    let comm = Comm::get(handle)?;
    carry_out(call, (&comm, handle), form, ElementType::NOTHING, |_, _| Ok(Collective::Barrier))
}

pub fn bcast(
    call: Call,
    buffer: Address,
    count: i64,
    datatype: DatatypeHandle,
    root: i32,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = Comm::get(handle)?;
    let (buffer, root) = (Buffer::new(buffer, count, datatype)?, comm.member(root, "root")?);
    // The runtime never writes to the root's data.
    let access = if comm.rank == root { Access::Read } else { Access::Write };
    carry_out(call, (&comm, handle), form, buffer.element, move |call, stage| {
        Ok(Collective::Bcast { data: stage.write(call, &buffer, access)?, root })
    })
}

fn gather_any(
    call: Call,
    own: Data,
    all: &dyn Fn(usize) -> Result<Spread>,
    equal: bool,
    root: i32,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = Comm::get(handle)?;
    let root = comm.member(root, "root")?;
    if comm.rank != root {
        let own = Buffer::new(own.0, own.1, own.2)?;
        return carry_out(call, (&comm, handle), form, own.element, move |call, stage| {
            let (input, blocks) =
                (Operand::Bytes(stage.read(call, &own)?), blocks_elsewhere(&own, equal));
            Ok(Collective::Gather { input, output: &mut [], blocks, root })
        });
    }
    let all = all(comm.size)?;
    let own = own_block(own, &all, root, true)?;
    carry_out(call, (&comm, handle), form, all.block(root).0, move |call, stage| {
        let (input, output, blocks) = gathering(call, stage, &own, &all)?;
        Ok(Collective::Gather { input, output, blocks, root })
    })
}

pub fn gather(
    call: Call,
    out: Address,
    out_count: i64,
    out_type: DatatypeHandle,
    into: Address,
    in_count: i64,
    in_type: DatatypeHandle,
    root: i32,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    let all = |ranks| Spread::equal((into, in_count, in_type), ranks);
    gather_any(call, (out, out_count, out_type), &all, true, root, comm, form)
}

pub fn gatherv(
    call: Call,
    out: Address,
    out_count: i64,
    out_type: DatatypeHandle,
    into: Address,
    counts: Number,
    places: Number,
    in_type: DatatypeHandle,
    root: i32,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    let all = |ranks| Spread::listed(into, counts, places, in_type, ranks);
    gather_any(call, (out, out_count, out_type), &all, false, root, comm, form)
}

fn scatter_any(
    call: Call,
    all: &dyn Fn(usize) -> Result<Spread>,
    equal: bool,
    own: Data,
    root: i32,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = Comm::get(handle)?;
    let root = comm.member(root, "root")?;
    if comm.rank != root {
        let own = Buffer::new(own.0, own.1, own.2)?;
        return carry_out(call, (&comm, handle), form, own.element, move |call, stage| {
            let output = Some(stage.write(call, &own, Access::Write)?);
            Ok(Collective::Scatter {
                input: &[],
                blocks: blocks_elsewhere(&own, equal),
                output,
                root,
            })
        });
    }
    let all = all(comm.size)?;
    let own = own_block(own, &all, root, false)?;
    carry_out(call, (&comm, handle), form, all.block(root).0, move |call, stage| {
        let output = own.as_ref().map(|own| stage.write(call, own, Access::Write)).transpose()?;
        let (input, blocks) = all.read(call, stage, output.as_deref().unwrap_or_default())?;
        Ok(Collective::Scatter { input, blocks, output, root })
    })
}

pub fn scatter(
    call: Call,
    out: Address,
    out_count: i64,
    out_type: DatatypeHandle,
    into: Address,
    in_count: i64,
    in_type: DatatypeHandle,
    root: i32,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    let all = |ranks| Spread::equal((out, out_count, out_type), ranks);
    scatter_any(call, &all, true, (into, in_count, in_type), root, comm, form)
}

pub fn scatterv(
    call: Call,
    out: Address,
    counts: Number,
    places: Number,
    out_type: DatatypeHandle,
    into: Address,
    in_count: i64,
    in_type: DatatypeHandle,
    root: i32,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    let all = |ranks| Spread::listed(out, counts, places, out_type, ranks);
    scatter_any(call, &all, false, (into, in_count, in_type), root, comm, form)
}

fn allgather_any(
    call: Call,
    own: Data,
    all: Spread,
    comm: (&Comm, CommHandle),
    form: Form,
) -> Result<()> {
    let own = own_block(own, &all, comm.0.rank, true)?;
    carry_out(call, comm, form, all.block(0).0, move |call, stage| {
        let (input, output, blocks) = gathering(call, stage, &own, &all)?;
        Ok(Collective::Allgather { input, output, blocks })
    })
}

pub fn allgather(
    call: Call,
    out: Address,
    out_count: i64,
    out_type: DatatypeHandle,
    into: Address,
    in_count: i64,
    in_type: DatatypeHandle,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = Comm::get(handle)?;
    let all = Spread::equal((into, in_count, in_type), comm.size)?;
    allgather_any(call, (out, out_count, out_type), all, (&comm, handle), form)
}

pub fn allgatherv(
    call: Call,
    out: Address,
    out_count: i64,
    out_type: DatatypeHandle,
    into: Address,
    counts: Number,
    places: Number,
    in_type: DatatypeHandle,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = Comm::get(handle)?;
    let all = Spread::listed(into, counts, places, in_type, comm.size)?;
    allgather_any(call, (out, out_count, out_type), all, (&comm, handle), form)
}
