//! `Multiple`: threads communicate at the same time, and one that is blocked holds up no other.
//! Here each rank's thread can wait in `send` while its main thread receives.
//!
//!     pcdprun -n 3 target/release/examples/threads_multiple

use std::thread;

use pcdp::Threading;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init_with(Threading::Multiple)?;
    let (rank, size) = (world.rank(), world.size());

    let shared = world.share()?;
    let sender = thread::spawn(move || shared.send(&(rank as u64), (rank + 1) % size, 0));

    let mut left = 0_u64;
    world.recv(&mut left, (rank + size - 1) % size, 0)?;
    sender.join().expect("no panic")?;
    println!("rank {rank} heard from rank {left}");
    Ok(())
}
