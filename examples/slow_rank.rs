//! One rank has more work than the others, and the profile says which.
//!
//!     pcdprun -n 4 --stats --trace trace.json --report report.html slow_rank

use std::time::Duration;

use pcdp::Sum;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let (rank, size) = (world.rank(), world.size());
    let (left, right) = ((rank + size - 1) % size, (rank + 1) % size);
    let work = Duration::from_millis(if rank == size / 2 { 30 } else { 10 });
    let (edge, mut halo) = (vec![1.0_f64; 1024 * (1 + rank % 4)], vec![0.0_f64; 4096]);
    let mut total = 0.0;
    for _ in 0..6 {
        let _step = world.region("time step");
        std::thread::sleep(work);
        world.sendrecv(&edge, right, 0, &mut halo, left, 0)?;
        std::thread::sleep(work / 4);
        total += world.allreduce_value(halo[0], Sum)?;
    }
    if rank == 0 {
        println!("total {total}");
    }
    Ok(())
}
