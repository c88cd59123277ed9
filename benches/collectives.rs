//! Times the collectives that the yardstick lacks. `twins/collectives.c` does the same in MPI.
//!
//!     RANKS=4 cargo bench --bench collectives -- alltoallv:4096
//!
//! A case's bytes are for each rank, and for `halo` those of a face of the whole cube.

mod harness;

use std::hint::black_box;

use pcdp::{Comm, Max, Parts, Result, Sum, View};

fn measure(world: &Comm, bytes: usize) -> Result<()> {
    let (me, size, n) = (world.rank(), world.size(), bytes / size_of::<f64>());
    let counts: Vec<usize> = (0..size).map(|rank| n + rank % 2).collect();
    let (all, mine, total) = (n * size, counts[me], counts.iter().sum());
    let room = vec![1.0; (n + 1) * (size + 4)];
    let (mut a, mut b, mut vector, mut parts) =
        (room.clone(), room, vec![0.0; n], Parts::default());
    // As the other buffers, it has its pages before any clock starts.
    world.allgatherv_into(&a[..mine], &mut parts)?;
    let (mut step, mut root) = (0.0, 0);
    // Each call gets data that has just been written, and the next root.
    macro_rules! time {
        ($name:literal, $call:expr) => {
            harness::time(world, &format!("{}:{bytes}", $name), 1, || {
                (step, root) = (step + 1.0, if root + 1 < size { root + 1 } else { 0 });
                a[..n].iter_mut().step_by(8).for_each(|value| *value = step);
                black_box(&$call?);
                Ok(())
            })?
        };
    }
    time!("gather", world.gather_into(&a[..n], &mut b[..all], root));
    time!("scatter", world.scatter_into(&a[..all], &mut b[..n], root));
    time!("gatherv", world.gatherv_into(&a[..mine], &mut parts, root));
    time!("scatterv", world.scatterv_into(&a[..total], &counts, &mut vector, root));
    time!("allgatherv", world.allgatherv_into(&a[..mine], &mut parts));
    time!("alltoallv", world.alltoallv_into(&a[..total], &counts, &mut parts));
    time!("reduce_scatter", world.reduce_scatter_into(&a[..all], &mut b[..n], Sum));
    time!("scan", world.scan_into(&a[..n], &mut b[..n], Sum));
    time!("exscan", world.exscan_into(&a[..n], &mut b[..n], Sum));
    time!("allreduce_in_place", world.allreduce_in_place(&mut a[..n], Max));
    time!("exact_sum", world.exact_sum(&a[..n]));
    vector.resize(n, 0.0);
    time!("iallreduce", {
        vector.iter_mut().step_by(8).for_each(|value| *value = step);
        world.iallreduce(std::mem::take(&mut vector), Max)?.wait().map(|done| vector = done.0)
    });

    let (next, previous) = ((me + 1) % size, (me + size - 1) % size);
    time!("column", {
        let from = View::new(&a[..4 * n], [n, 4]).at(1, 0);
        let mut into = View::new_mut(&mut b[..4 * n], [n, 4]).at(1, 0);
        world.sendrecv_view(&from, next, 0, &mut into, previous, 0)
    });

    let (grid, side) = (world.cart([0; 3], [false; 3])?, (n as f64).sqrt().ceil() as usize);
    let shape = grid.block([side.max(size).max(2); 3]).map(|range| range.len() + 2);
    let (mut halo, mut cube) = (grid.halo::<f64>(shape, 1)?, vec![0.0; shape.iter().product()]);
    time!("halo", halo.exchange(&mut cube));

    if n == 1 {
        time!("max_loc", world.max_loc(a[0], me));
        time!("split", world.split(Some(me % 2), 0));
        time!("dup", world.dup());
    }
    Ok(())
}

fn main() -> Result<()> {
    let world = harness::world()?;
    [8, 4096, 100_000, 1 << 20].into_iter().try_for_each(|bytes| measure(&world, bytes))
}
