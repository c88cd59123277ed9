//! The collectives in which a rank exchanges blocks with its neighbours in a topology.

use pcdp::raw::{Collective, Neighbours};

use super::*;
use crate::object::topology::Topology;
use crate::request::Form;
use crate::request::collective::carry_out;
use crate::request::spread::{Spread, common_element};
use crate::request::stage::Access;

#[derive(Clone, Copy)]
enum Sent {
    SameToAll(Data),
    OneEach(Parts),
}

/// Each neighbour that exists, with the number of its block.
fn edges(ranks: impl Iterator<Item = (usize, i32)>) -> Vec<(usize, usize)> {
    ranks.filter_map(|(block, rank)| Some((rank.try_into().ok()?, block))).collect()
}

fn exchange(call: Call, sent: Sent, into: Parts, comm: CommHandle, form: Form) -> Result<()> {
    let comm = Comm::get(comm)?;
    let Some(topology) = &comm.topology else {
        return fail!(MPI_ERR_TOPOLOGY, "the communicator has no topology");
    };
    let (sources, destinations) = topology.neighbours(comm.rank);
    let ranks = destinations.iter().copied();
    let (sent, to) = match sent {
        Sent::SameToAll(data) => (Spread::new(data.into(), 1)?, edges(ranks.map(|rank| (0, rank)))),
        Sent::OneEach(parts) => (Spread::new(parts, ranks.len())?, edges(ranks.enumerate())),
    };
    let received = Spread::new(into, sources.len())?;
    // What a grid's rank sends downwards arrives from above, which matters if both are one rank.
    let swap = usize::from(matches!(topology, Topology::Grid(_)));
    let from = edges((0..sources.len()).map(|at| (at ^ swap, sources[at ^ swap])));
    // The blocks of missing neighbours keep their contents.
    let access = if from.len() == sources.len() { Access::Write } else { Access::Update };

    carry_out(call, &comm, form, common_element([&sent, &received]), move |call, stage| {
        let (output, output_blocks) = received.write(call, stage, access)?;
        let (input, input_blocks) = sent.read(call, stage, output)?;
        let to = to.iter().map(|&(rank, block)| (rank, input_blocks.of(block))).collect();
        let from = from.iter().map(|&(rank, block)| (rank, output_blocks.of(block))).collect();
        Ok(Collective::Exchange { input, output, neighbours: stage.keep(Neighbours { to, from }) })
    })
}

pub fn neighbor_allgather(
    call: Call,
    sent: Data,
    into: Parts,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    exchange(call, Sent::SameToAll(sent), into, comm, form)
}

pub fn neighbor_alltoall(
    call: Call,
    sent: Parts,
    into: Parts,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    exchange(call, Sent::OneEach(sent), into, comm, form)
}
