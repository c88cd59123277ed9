//! One histogram under a lock, filled from two sides at once: by rayon's threads with this rank's
//! samples, and by a thread that receives those that other ranks have found to belong here.
//!
//!     pcdprun -n 4 target/release/examples/rayon_shared_lock

use std::collections::BTreeMap;
use std::sync::Mutex;

use pcdp::{ANY, Threading};
use rayon::prelude::*;

const SAMPLE: u32 = 0;
const DONE: u32 = 1;
const SAMPLES: usize = 700;
const BINS: usize = 7;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init_with(Threading::Multiple)?.share()?;
    let (rank, size) = (world.rank(), world.size());
    let histogram = Mutex::new(BTreeMap::<usize, u64>::new());
    // The lock is never held across a call, where it could keep the receiver from its work.
    let count = |bin| *histogram.lock().unwrap().entry(bin).or_default() += 1;

    std::thread::scope(|threads| {
        let receiver = threads.spawn(|| -> pcdp::Result<()> {
            let (mut bin, mut done) = (0, 0);
            while done < size {
                match world.recv(&mut bin, ANY, ANY)?.tag {
                    SAMPLE => count(bin),
                    _ => done += 1,
                }
            }
            Ok(())
        });

        (0..SAMPLES).into_par_iter().map(|n| n * n % BINS).try_for_each(|bin| {
            if bin % size != rank {
                return world.send_eager(&bin, bin % size, SAMPLE);
            }
            count(bin);
            Ok(())
        })?;
        (0..size).try_for_each(|owner| world.send_eager(&0_usize, owner, DONE))?;
        receiver.join().expect("the receiver has panicked")
    })?;

    for (bin, samples) in histogram.into_inner().unwrap() {
        println!("bin {bin} has {samples}");
    }
    Ok(())
}
