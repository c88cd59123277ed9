//! A solver that holds a `Comm` and uses rayon. A `Comm` is not `Sync`, so neither is the solver,
//! and a parallel closure cannot borrow `self`. It borrows the fields that it needs, and the calls
//! of the library stay on the solver's own thread, between the parallel loops.
//!
//!     pcdprun -n 4 target/release/examples/rayon_solver

use pcdp::{Comm, Max};
use rayon::prelude::*;

const POINTS: usize = 24;
const TOLERANCE: f64 = 1e-6;

/// A rod whose ends are held at 0 and 1 degrees.
struct Solver {
    world: Comm,
    /// This rank's points, between two that belong to its neighbours or are the rod's ends.
    heat: Vec<f64>,
    next: Vec<f64>,
}

impl Solver {
    fn new(world: Comm) -> Self {
        let points = world.block(POINTS).len();
        let mut heat = vec![0.0; points + 2];
        heat[points + 1] = 1.0;
        Self { world, heat, next: vec![0.0; points] }
    }

    /// Returns the largest change on any rank.
    fn step(&mut self) -> pcdp::Result<f64> {
        let Self { world, heat, next } = self;
        let (rank, last) = (world.rank(), next.len());
        let (left, right) = (rank.checked_sub(1), Some(rank + 1).filter(|&it| it < world.size()));
        let edges = (heat[1], heat[last]);
        world.sendrecv(&edges.0, left, 0, &mut heat[last + 1], right, 0)?;
        world.sendrecv(&edges.1, right, 0, &mut heat[0], left, 0)?;

        let changes = next.par_iter_mut().zip(heat.par_windows(3)).map(|(next, around)| {
            *next = around[0].midpoint(around[2]);
            (*next - around[1]).abs()
        });
        let change = changes.reduce(|| 0.0, f64::max);

        heat[1..=last].copy_from_slice(next);
        world.allreduce_value(change, Max)
    }
}

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    if world.size() > POINTS {
        return Err(pcdp::Error::other(format!("the rod has only {POINTS} points to share")));
    }
    let mut solver = Solver::new(world);
    while solver.step()? > TOLERANCE {}
    if solver.world.rank() == 0 {
        println!("the first point is at {:.3} degrees", solver.heat[1]);
    }
    Ok(())
}
