//! Futures of two kinds, under way at once. A `Request` is a value that another rank will send,
//! and a channel from `rayon::spawn` is one that another thread will compute.
//!
//!     pcdprun -n 4 target/release/examples/rayon_futures

use crossbeam_channel::Receiver;
use pcdp::Error;

const SHARE: u64 = 10_000;

fn future<T: Send + 'static>(compute: impl FnOnce() -> T + Send + 'static) -> Receiver<T> {
    let (promise, future) = crossbeam_channel::bounded(1);
    rayon::spawn(move || drop(promise.send(compute())));
    future
}

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let (rank, size) = (world.rank(), world.size());
    let share = rank as u64 * SHARE..(rank as u64 + 1) * SHARE;

    // Each rank needs the count of the one before it, but not until it has its own.
    let is_prime = |&n: &u64| n >= 2 && (2..=n.isqrt()).all(|d| !n.is_multiple_of(d));
    let own = future(move || share.filter(is_prime).count());
    let earlier = world.irecv(0_usize, rank.checked_sub(1), 0)?;

    let total = earlier.wait()?.0 + own.recv().map_err(Error::other)?;
    if rank + 1 < size {
        world.send(&total, rank + 1, 0)?;
    } else {
        println!("{total} primes below {}", size as u64 * SHARE);
    }
    Ok(())
}
