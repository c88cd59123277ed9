//! The collectives in which a rank exchanges blocks with its neighbours in a topology.

use pcdp::raw::{Collective, Neighbours};

use super::*;
use crate::object::topology::Topology;
use crate::request::Form;
use crate::request::collective::{Spread, carry_out, common, untyped};
use crate::request::stage::Access;

/// Makes a buffer with a block for each of so many neighbours.
type Side<'a> = &'a dyn Fn(usize) -> Result<Spread>;

/// Each neighbour that exists, with the number of its block.
fn edges(ranks: impl Iterator<Item = (usize, i32)>) -> Vec<(usize, usize)> {
    ranks.filter_map(|(block, rank)| Some((rank.try_into().ok()?, block))).collect()
}

/// With `one_block`, all neighbours are sent the same.
fn exchange(
    call: Call,
    sent: Side,
    one_block: bool,
    received: Side,
    handle: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = Comm::get(handle)?;
    let Some(topology) = &comm.topology else {
        return fail!(MPI_ERR_TOPOLOGY, "the communicator has no topology");
    };
    let (sources, destinations) = topology.neighbours(comm.rank);
    let (sent, received) =
        (sent(if one_block { 1 } else { destinations.len() })?, received(sources.len())?);
    let to = edges(
        destinations.iter().enumerate().map(|(at, rank)| (if one_block { 0 } else { at }, *rank)),
    );
    // What a grid's rank sends downwards arrives from above, which matters if both are one rank.
    let swap = usize::from(matches!(topology, Topology::Grid(_)));
    let from = edges((0..sources.len()).map(|at| (at ^ swap, sources[at ^ swap])));
    // The blocks of missing neighbours keep their contents.
    let access = if from.len() == sources.len() { Access::Write } else { Access::Update };

    let element = common(sent.element().into_iter().chain(received.element())).unwrap_or(untyped());
    carry_out(call, (&comm, handle), form, element, move |call, stage| {
        let (output, output_blocks) = received.write(call, stage, access)?;
        let (input, input_blocks) = sent.read(call, stage, output)?;
        let to = to.iter().map(|&(rank, block)| (rank, input_blocks.of(block))).collect();
        let from = from.iter().map(|&(rank, block)| (rank, output_blocks.of(block))).collect();
        Ok(Collective::Exchange { input, output, neighbours: stage.keep(Neighbours { to, from }) })
    })
}

pub fn neighbor_allgather(
    call: Call,
    out: Address,
    out_count: i64,
    out_type: DatatypeHandle,
    into: Address,
    in_count: i64,
    in_type: DatatypeHandle,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    let sent = |blocks| Spread::equal((out, out_count, out_type), blocks);
    let received = |blocks| Spread::equal((into, in_count, in_type), blocks);
    exchange(call, &sent, true, &received, comm, form)
}

pub fn neighbor_allgatherv(
    call: Call,
    out: Address,
    out_count: i64,
    out_type: DatatypeHandle,
    into: Address,
    counts: Number,
    places: Number,
    in_type: DatatypeHandle,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    let sent = |blocks| Spread::equal((out, out_count, out_type), blocks);
    let received = |blocks| Spread::listed(into, counts, places, in_type, blocks);
    exchange(call, &sent, true, &received, comm, form)
}

pub fn neighbor_alltoall(
    call: Call,
    out: Address,
    out_count: i64,
    out_type: DatatypeHandle,
    into: Address,
    in_count: i64,
    in_type: DatatypeHandle,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    let sent = |blocks| Spread::equal((out, out_count, out_type), blocks);
    let received = |blocks| Spread::equal((into, in_count, in_type), blocks);
    exchange(call, &sent, false, &received, comm, form)
}

pub fn neighbor_alltoallv(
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
    form: Form,
) -> Result<()> {
    let sent = |blocks| Spread::listed(out, out_counts, out_places, out_type, blocks);
    let received = |blocks| Spread::listed(into, in_counts, in_places, in_type, blocks);
    exchange(call, &sent, false, &received, comm, form)
}

pub fn neighbor_alltoallw(
    call: Call,
    out: Address,
    out_counts: Number,
    out_places: Number,
    out_types: In<DatatypeHandle>,
    into: Address,
    in_counts: Number,
    in_places: Number,
    in_types: In<DatatypeHandle>,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    let sent = |blocks| Spread::mixed(out, out_counts, out_places, out_types, blocks);
    let received = |blocks| Spread::mixed(into, in_counts, in_places, in_types, blocks);
    exchange(call, &sent, false, &received, comm, form)
}
