//! Calls on graph topologies, whole and distributed. Ranks keep their order.

use pcdp::bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use pcdp::raw::{Blocks, Collective, ElementType, packed};

use super::*;
use crate::object::info::Info;
use crate::object::topology::{Edges, Graph, Topology};

fn graph_of(comm: &Comm) -> Result<&Graph> {
    match comm.topology.as_ref() {
        Some(Topology::Graph(graph)) => Ok(graph),
        _ => fail!(MPI_ERR_TOPOLOGY, "the communicator has no graph topology"),
    }
}

fn read_graph(comm: &Comm, nodes: i32, ends: In<i32>, edges: In<i32>) -> Result<Graph> {
    let ends = ends.all(nodes)?;
    let edges = edges.all(ends.last().copied().unwrap_or(0))?;
    Graph::new(ends, edges, comm.size)
}

pub fn graph_create(
    call: Call,
    comm: CommHandle,
    nodes: i32,
    ends: In<i32>,
    edges: In<i32>,
    _reorder: i32,
    new: Out<CommHandle>,
) -> Result<()> {
    let (comm, new) = (Comm::get(comm)?, new.cell()?);
    let graph = read_graph(&comm, nodes, ends, edges)?;
    let inside = (comm.rank < graph.ends.len()).then_some(0);
    new.set(comm.split(call, inside, 0, Some(Topology::Graph(graph)))?);
    Ok(())
}

pub fn graph_map(
    _: Call,
    comm: CommHandle,
    nodes: i32,
    ends: In<i32>,
    edges: In<i32>,
    rank: Out<i32>,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let inside = comm.rank < read_graph(&comm, nodes, ends, edges)?.ends.len();
    rank.set(if inside { comm.rank as i32 } else { MPI_UNDEFINED })
}

pub fn graphdims_get(_: Call, comm: CommHandle, nodes: Out<i32>, edges: Out<i32>) -> Result<()> {
    let comm = Comm::get(comm)?;
    let graph = graph_of(&comm)?;
    nodes.set(graph.ends.len() as i32)?;
    edges.set(graph.edges.len() as i32)
}

pub fn graph_get(
    _: Call,
    comm: CommHandle,
    node_room: i32,
    edge_room: i32,
    ends: Out<i32>,
    edges: Out<i32>,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let graph = graph_of(&comm)?;
    ends.fill(node_room, &graph.ends)?;
    edges.fill(edge_room, &graph.edges)
}

pub fn graph_neighbors_count(_: Call, comm: CommHandle, rank: i32, degree: Out<i32>) -> Result<()> {
    let comm = Comm::get(comm)?;
    degree.set(graph_of(&comm)?.neighbours(comm.member(rank, "rank")?).len() as i32)
}

pub fn graph_neighbors(
    _: Call,
    comm: CommHandle,
    rank: i32,
    room: i32,
    neighbours: Out<i32>,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    neighbours.fill(room, graph_of(&comm)?.neighbours(comm.member(rank, "rank")?))
}

fn read_edges(comm: &Comm, count: i32, ranks: In<i32>, weights: In<i32>) -> Result<Edges> {
    let ranks = ranks.all(count)?;
    ranks.iter().try_for_each(|rank| comm.member(*rank, "neighbour").map(drop))?;
    let weights = match weights.address() {
        MPI_UNWEIGHTED => None,
        MPI_WEIGHTS_EMPTY if count > 0 => {
            return fail!(MPI_ERR_ARG, "{count} edges have MPI_WEIGHTS_EMPTY");
        }
        _ => Some(weights.all(count)?),
    };
    Ok(Edges { ranks, weights })
}

pub fn dist_graph_create_adjacent(
    call: Call,
    comm: CommHandle,
    in_degree: i32,
    sources: In<i32>,
    in_weights: In<i32>,
    out_degree: i32,
    destinations: In<i32>,
    out_weights: In<i32>,
    info: InfoHandle,
    _reorder: i32,
    new: Out<CommHandle>,
) -> Result<()> {
    let (comm, new, _) = (Comm::get(comm)?, new.cell()?, Info::hints(info)?);
    let sources = read_edges(&comm, in_degree, sources, in_weights)?;
    let destinations = read_edges(&comm, out_degree, destinations, out_weights)?;
    new.set(comm.split(call, Some(0), 0, Some(Topology::Distributed { sources, destinations }))?);
    Ok(())
}

/// What one end of an edge is told of it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "pcdp::bytemuck")]
#[repr(C)]
struct News {
    direction: i32,
    other_end: i32,
    weight: i32,
}

const ARRIVES: i32 = 0;
const LEAVES: i32 = 1;

/// Gives each rank its list, and returns what all have given this one.
fn exchange(call: Call, comm: &Comm, lists: &[Vec<News>]) -> Result<Vec<News>> {
    let (raw, element) = (comm.raw(call), ElementType::of::<u8>());
    let sizes: Vec<usize> = lists.iter().map(|list| size_of_val(&list[..])).collect();
    let (mut incoming, blocks) = (sizes.clone(), Blocks::Equal(size_of::<usize>()));
    raw.collective(
        Collective::Alltoall { input: None, output: cast_slice_mut(&mut incoming), blocks },
        element,
    )?;

    let mut received = vec![News::zeroed(); incoming.iter().sum::<usize>() / size_of::<News>()];
    let (sent, sent_ranges, ranges) = (lists.concat(), packed(sizes), packed(incoming));
    let input = Some((cast_slice(&sent), Blocks::Ranges(&sent_ranges)));
    let (output, blocks) = (cast_slice_mut(&mut received), Blocks::Ranges(&ranges));
    raw.collective(Collective::Alltoall { input, output, blocks }, element)?;
    Ok(received)
}

pub fn dist_graph_create(
    call: Call,
    comm: CommHandle,
    count: i32,
    sources: In<i32>,
    degrees: In<i32>,
    destinations: In<i32>,
    weights: In<i32>,
    info: InfoHandle,
    _reorder: i32,
    new: Out<CommHandle>,
) -> Result<()> {
    let (comm, new, _) = (Comm::get(comm)?, new.cell()?, Info::hints(info)?);
    let mut starts = Vec::new();
    for (source, degree) in sources.all(count)?.into_iter().zip(degrees.all(count)?) {
        starts.extend(std::iter::repeat_n(
            comm.member(source, "source")?,
            length(degree, "a degree")?,
        ));
    }
    let ends = read_edges(&comm, starts.len() as i32, destinations, weights)?;

    let mut news = vec![Vec::new(); comm.size];
    for (edge, (&from, &to)) in starts.iter().zip(&ends.ranks).enumerate() {
        let weight = ends.weights.as_ref().map_or(1, |weights| weights[edge]);
        news[from].push(News { direction: LEAVES, other_end: to, weight });
        news[to as usize].push(News { direction: ARRIVES, other_end: from as i32, weight });
    }
    let mine = exchange(call, &comm, &news)?;
    let side = |direction| {
        let edges = mine.iter().filter(|edge| edge.direction == direction);
        let (ranks, weights) = edges.map(|edge| (edge.other_end, edge.weight)).unzip();
        Edges { ranks, weights: ends.weights.is_some().then_some(weights) }
    };
    let topology = Topology::Distributed { sources: side(ARRIVES), destinations: side(LEAVES) };
    new.set(comm.split(call, Some(0), 0, Some(topology))?);
    Ok(())
}

fn edges_of(comm: &Comm) -> Result<[&Edges; 2]> {
    match comm.topology.as_ref() {
        Some(Topology::Distributed { sources, destinations }) => Ok([sources, destinations]),
        _ => fail!(MPI_ERR_TOPOLOGY, "the communicator has no distributed graph topology"),
    }
}

pub fn dist_graph_neighbors_count(
    _: Call,
    comm: CommHandle,
    in_degree: Out<i32>,
    out_degree: Out<i32>,
    weighted: Out<i32>,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let [sources, destinations] = edges_of(&comm)?;
    in_degree.set(sources.ranks.len() as i32)?;
    out_degree.set(destinations.ranks.len() as i32)?;
    weighted.set((sources.weights.is_some() || destinations.weights.is_some()).into())
}

pub fn dist_graph_neighbors(
    _: Call,
    comm: CommHandle,
    in_room: i32,
    sources: Out<i32>,
    in_weights: Out<i32>,
    out_room: i32,
    destinations: Out<i32>,
    out_weights: Out<i32>,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let places = [(in_room, sources, in_weights), (out_room, destinations, out_weights)];
    for (edges, (room, ranks, weights)) in edges_of(&comm)?.into_iter().zip(places) {
        ranks.fill(room, &edges.ranks)?;
        let wanted = ![MPI_UNWEIGHTED, MPI_WEIGHTS_EMPTY].contains(&weights.address());
        if let Some(known) = edges.weights.as_ref().filter(|_| wanted) {
            weights.fill(room, known)?;
        }
    }
    Ok(())
}
