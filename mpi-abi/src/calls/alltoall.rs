//! The collectives in which every rank has a block for every other.

use pcdp::raw::Collective;

use super::*;
use crate::request::Form;
use crate::request::collective::{Spread, carry_out, check_own, common, untyped};
use crate::request::stage::Access;

fn alltoall_any(
    call: Call,
    out: Address,
    sent: impl FnOnce() -> Result<Spread>,
    received: Spread,
    comm: (&Comm, CommHandle),
    form: Form,
) -> Result<()> {
    let sent = (!out.is_in_place()).then(sent).transpose()?;
    if let Some(sent) = &sent {
        check_own(sent.block(comm.0.rank), received.block(comm.0.rank))?;
    }
    let element = common(sent.iter().filter_map(Spread::element).chain(received.element()));
    carry_out(call, comm, form, element.unwrap_or(untyped()), move |call, stage| {
        let access = if sent.is_some() { Access::Write } else { Access::Update };
        let (output, blocks) = received.write(call, stage, access)?;
        let input = sent.as_ref().map(|sent| sent.read(call, stage, output)).transpose()?;
        Ok(Collective::Alltoall { input, output, blocks })
    })
}

pub fn alltoall(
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
    let sent = || Spread::equal((out, out_count, out_type), comm.size);
    let received = Spread::equal((into, in_count, in_type), comm.size)?;
    alltoall_any(call, out, sent, received, (&comm, handle), form)
}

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
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = Comm::get(handle)?;
    let sent = || Spread::listed(out, out_counts, out_places, out_type, comm.size);
    let received = Spread::listed(into, in_counts, in_places, in_type, comm.size)?;
    alltoall_any(call, out, sent, received, (&comm, handle), form)
}

pub fn alltoallw(
    call: Call,
    out: Address,
    out_counts: Number,
    out_places: Number,
    out_types: In<DatatypeHandle>,
    into: Address,
    in_counts: Number,
    in_places: Number,
    in_types: In<DatatypeHandle>,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = Comm::get(handle)?;
    let sent = || Spread::mixed(out, out_counts, out_places, out_types, comm.size);
    let received = Spread::mixed(into, in_counts, in_places, in_types, comm.size)?;
    alltoall_any(call, out, sent, received, (&comm, handle), form)
}
