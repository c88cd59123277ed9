//! Calls on Cartesian topologies. Ranks keep their order.

use super::*;
use crate::object::topology::{Grid, Topology, balanced_factors};

fn grid_of(comm: &Comm) -> Result<&Grid> {
    match comm.topology.as_ref() {
        Some(Topology::Grid(grid)) => Ok(grid),
        _ => fail!(MPI_ERR_TOPOLOGY, "the communicator has no Cartesian topology"),
    }
}

fn read_grid(comm: &Comm, count: i32, dims: In<i32>, periods: In<i32>) -> Result<Grid> {
    ensure!(count >= 0, MPI_ERR_DIMS, "the number of dimensions is negative: {count}");
    Grid::new(
        dims.all(count)?,
        periods.all(count)?.iter().map(|flag| *flag != 0).collect(),
        comm.size,
    )
}

pub fn dims_create(_: Call, ranks: i32, count: i32, dims: Out<i32>) -> Result<()> {
    ensure!(ranks > 0, MPI_ERR_ARG, "a grid cannot have {ranks} ranks");
    ensure!(count >= 0, MPI_ERR_DIMS, "the number of dimensions is negative: {count}");
    let dims = dims.cells(count)?;
    let (free, fixed): (Vec<_>, Vec<_>) = dims.iter().partition(|dim| dim.get() == 0);
    let divides = |left: i32, dim: i32| (dim > 0 && left % dim == 0).then(|| left / dim);
    let left = fixed.iter().map(|dim| dim.get()).try_fold(ranks, divides);
    let Some(factors) = left.and_then(|left| balanced_factors(left, free.len())) else {
        let dims: Vec<_> = dims.iter().map(|dim| dim.get()).collect();
        return fail!(MPI_ERR_DIMS, "no grid of {ranks} ranks has the dimensions {dims:?}");
    };
    free.iter().zip(factors).for_each(|(dim, factor)| dim.set(factor));
    Ok(())
}

pub fn topo_test(_: Call, comm: CommHandle, kind: Out<i32>) -> Result<()> {
    kind.set(match Comm::get(comm)?.topology.as_ref() {
        Some(Topology::Grid(_)) => MPI_CART,
        Some(Topology::Graph(_)) => MPI_GRAPH,
        Some(Topology::Distributed { .. }) => MPI_DIST_GRAPH,
        None => MPI_UNDEFINED,
    })
}

pub fn cart_create(
    call: Call,
    comm: CommHandle,
    count: i32,
    dims: In<i32>,
    periods: In<i32>,
    _reorder: i32,
    new: Out<CommHandle>,
) -> Result<()> {
    let (comm, new) = (Comm::get(comm)?, new.cell()?);
    let grid = read_grid(&comm, count, dims, periods)?;
    let inside = (comm.rank < grid.size()).then_some(0);
    new.set(comm.split(call, inside, 0, Some(Topology::Grid(grid)))?);
    Ok(())
}

pub fn cart_sub(call: Call, comm: CommHandle, remain: In<i32>, new: Out<CommHandle>) -> Result<()> {
    let (comm, new) = (Comm::get(comm)?, new.cell()?);
    let grid = grid_of(&comm)?;
    let (mut sub, mut corner) =
        (Grid { dims: vec![], periodic: vec![] }, grid.coordinates(comm.rank));
    for (dim, _) in
        remain.all(grid.dims.len() as i64)?.iter().enumerate().filter(|(_, kept)| **kept != 0)
    {
        sub.dims.push(grid.dims[dim]);
        sub.periodic.push(grid.periodic[dim]);
        corner[dim] = 0;
    }
    new.set(comm.split(call, Some(grid.rank(&corner)?), 0, Some(Topology::Grid(sub)))?);
    Ok(())
}

pub fn cart_map(
    _: Call,
    comm: CommHandle,
    count: i32,
    dims: In<i32>,
    periods: In<i32>,
    rank: Out<i32>,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let inside = comm.rank < read_grid(&comm, count, dims, periods)?.size();
    rank.set(if inside { comm.rank as i32 } else { MPI_UNDEFINED })
}

pub fn cartdim_get(_: Call, comm: CommHandle, count: Out<i32>) -> Result<()> {
    count.set(grid_of(&*Comm::get(comm)?)?.dims.len() as i32)
}

pub fn cart_get(
    _: Call,
    comm: CommHandle,
    room: i32,
    dims: Out<i32>,
    periods: Out<i32>,
    coordinates: Out<i32>,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let grid = grid_of(&comm)?;
    dims.fill(room, &grid.dims)?;
    periods.fill(room, &grid.periodic.iter().map(|flag| i32::from(*flag)).collect::<Vec<_>>())?;
    coordinates.fill(room, &grid.coordinates(comm.rank))
}

pub fn cart_rank(_: Call, comm: CommHandle, coordinates: In<i32>, rank: Out<i32>) -> Result<()> {
    let comm = Comm::get(comm)?;
    let grid = grid_of(&comm)?;
    rank.set(grid.rank(&coordinates.all(grid.dims.len() as i64)?)?)
}

pub fn cart_coords(
    _: Call,
    comm: CommHandle,
    rank: i32,
    room: i32,
    coordinates: Out<i32>,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    coordinates.fill(room, &grid_of(&comm)?.coordinates(comm.member(rank, "rank")?))
}

pub fn cart_shift(
    _: Call,
    comm: CommHandle,
    dim: i32,
    steps: i32,
    source: Out<i32>,
    dest: Out<i32>,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let grid = grid_of(&comm)?;
    let count = grid.dims.len();
    ensure!(
        (dim as usize) < count,
        MPI_ERR_DIMS,
        "the grid has {count} dimensions, so no direction {dim}"
    );
    source.set(grid.step(comm.rank, dim as usize, -i64::from(steps)))?;
    dest.set(grid.step(comm.rank, dim as usize, steps.into()))
}
