//! The shapes that a communicator's ranks can be given, and who is whose neighbour in each.

use crate::constants::*;
use crate::error::{Result, ensure, fail};

#[derive(Clone)]
pub enum Topology {
    Grid(Grid),
    Graph(Graph),
    Distributed { sources: Edges, destinations: Edges },
}

/// Ranks in row-major order.
#[derive(Clone)]
pub struct Grid {
    pub dims: Vec<i32>,
    pub periodic: Vec<bool>,
}

#[derive(Clone)]
pub struct Graph {
    /// Where each node's neighbours end in `edges`.
    pub ends: Vec<i32>,
    pub edges: Vec<i32>,
}

#[derive(Clone)]
pub struct Edges {
    pub ranks: Vec<i32>,
    pub weights: Option<Vec<i32>>,
}

impl Grid {
    /// A grid of at most `ranks`.
    pub fn new(dims: Vec<i32>, periodic: Vec<bool>, ranks: usize) -> Result<Self> {
        ensure!(
            dims.iter().all(|dim| *dim > 0),
            MPI_ERR_DIMS,
            "the dimensions {dims:?} are not all positive"
        );
        let size = dims.iter().fold(1_usize, |size, dim| size.saturating_mul(*dim as usize));
        ensure!(
            size <= ranks,
            MPI_ERR_DIMS,
            "a grid of {dims:?} needs {size} ranks, and there are {ranks}"
        );
        Ok(Self { dims, periodic })
    }

    pub fn size(&self) -> usize {
        self.dims.iter().product::<i32>() as usize
    }

    fn stride(&self, dim: usize) -> i32 {
        self.dims[dim + 1..].iter().product()
    }

    pub fn coordinates(&self, rank: usize) -> Vec<i32> {
        (0..self.dims.len()).map(|dim| rank as i32 / self.stride(dim) % self.dims[dim]).collect()
    }

    fn wrap(&self, dim: usize, coordinate: i64) -> Option<i32> {
        let wrapped = coordinate.rem_euclid(self.dims[dim].into());
        (self.periodic[dim] || wrapped == coordinate).then_some(wrapped as i32)
    }

    pub fn rank(&self, coordinates: &[i32]) -> Result<i32> {
        let term = |(dim, &at): (usize, &i32)| match self.wrap(dim, at.into()) {
            Some(at) => Ok(at * self.stride(dim)),
            None => fail!(MPI_ERR_ARG, "{coordinates:?} is outside the grid of {:?}", self.dims),
        };
        coordinates.iter().enumerate().map(term).sum()
    }

    /// The rank `steps` away along `dim`, or `MPI_PROC_NULL`.
    pub fn step(&self, rank: usize, dim: usize, steps: i64) -> i32 {
        let from = self.coordinates(rank)[dim];
        let to = self.wrap(dim, i64::from(from) + steps);
        to.map_or(MPI_PROC_NULL, |to| rank as i32 + (to - from) * self.stride(dim))
    }
}

impl Graph {
    /// A graph of at most `ranks` nodes.
    pub fn new(ends: Vec<i32>, edges: Vec<i32>, ranks: usize) -> Result<Self> {
        let nodes = ends.len();
        ensure!(
            nodes <= ranks,
            MPI_ERR_ARG,
            "the graph has {nodes} nodes, and there are {ranks} ranks"
        );
        let ascending = [0].iter().chain(&ends).is_sorted();
        ensure!(ascending, MPI_ERR_ARG, "the graph's index does not ascend from zero");
        match edges.iter().find(|node| **node as usize >= nodes) {
            Some(node) => {
                fail!(MPI_ERR_RANK, "an edge leads to {node}, and there are {nodes} nodes")
            }
            None => Ok(Self { ends, edges }),
        }
    }

    pub fn neighbours(&self, node: usize) -> &[i32] {
        let start = node.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.edges[start as usize..self.ends[node] as usize]
    }
}

impl Topology {
    /// Whom `rank` receives from and whom it sends to, in the order of its buffers.
    pub fn neighbours(&self, rank: usize) -> (Vec<i32>, Vec<i32>) {
        let both: Vec<i32> = match self {
            Self::Grid(grid) => {
                let sides = |dim| [-1, 1].map(|steps| grid.step(rank, dim, steps));
                (0..grid.dims.len()).flat_map(sides).collect()
            }
            Self::Graph(graph) => graph.neighbours(rank).into(),
            Self::Distributed { sources, destinations } => {
                return (sources.ranks.clone(), destinations.ranks.clone());
            }
        };
        (both.clone(), both)
    }
}

/// `count` factors of `number`, descending, of which the largest is as small as can be, and so on.
pub fn balanced_factors(number: i32, count: usize) -> Option<Vec<i32>> {
    fn search(number: i32, count: usize, divisors: &[i32]) -> Option<Vec<i32>> {
        if number == 1 {
            return Some(vec![1; count]);
        }
        let reaches = |factor: i32| factor.saturating_pow(count.min(31) as u32) >= number;
        let mut fitting =
            (0..divisors.len()).filter(|at| number % divisors[*at] == 0 && reaches(divisors[*at]));
        fitting.find_map(|at| {
            let rest = search(number / divisors[at], count - 1, &divisors[..=at])?;
            Some([&[divisors[at]], &rest[..]].concat())
        })
    }
    let small = (1..=number.isqrt()).filter(|divisor| number % divisor == 0);
    let mut divisors: Vec<i32> = small.flat_map(|divisor| [divisor, number / divisor]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    search(number, count, &divisors)
}
