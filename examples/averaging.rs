//! Iterative averaging in one dimension: each point becomes the mean of its two neighbours, again
//! and again, between ends held at 0 and 1. A rank updates the inside of its block while the edge
//! values (the halo) travel.
//!
//!     pcdprun -n 4 target/release/examples/averaging [POINTS [STEPS]]

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let (rank, size) = (world.rank(), world.size());
    let (points, steps) = (argument(1, 20)?, argument(2, 100)?);

    // With more ranks than points, the last ranks have nothing to do.
    let busy = size.min(points);
    if rank >= busy {
        return Ok(());
    }
    let len = points * (rank + 1) / busy - points * rank / busy;
    let (left, right) = (rank.checked_sub(1), Some(rank + 1).filter(|&right| right < busy));

    let (mut old, mut new) = (vec![0.0_f64; len], vec![0.0; len]);
    // A receive from `None` changes nothing, so at the two ends these stay as they are.
    let (mut before, mut after) = (0.0_f64, 1.0_f64);
    for _ in 0..steps {
        world.scope(|s| {
            s.irecv(&mut before, left, 0)?;
            s.irecv(&mut after, right, 0)?;
            s.isend(&old[0], left, 0)?;
            s.isend(&old[len - 1], right, 0)?;
            for i in 1..len - 1 {
                new[i] = (old[i - 1] + old[i + 1]) / 2.0;
            }
            Ok(())
        })?;
        for i in [0, len - 1] {
            let previous = if i == 0 { before } else { old[i - 1] };
            new[i] = (previous + old.get(i + 1).unwrap_or(&after)) / 2.0;
        }
        std::mem::swap(&mut old, &mut new);
    }

    if rank > 0 {
        return world.send(&old, 0, 1);
    }
    for source in 1..busy {
        old.extend(world.recv_vec::<f64>(source, 1)?.0);
    }
    println!("{old:?}");
    Ok(())
}

fn argument(position: usize, default: usize) -> pcdp::Result<usize> {
    std::env::args().nth(position).map_or(Ok(default), |n| n.parse().map_err(pcdp::Error::other))
}
