//! Sample sort: the ranks agree on splitters from samples of their keys, and send each key to the
//! rank whose range it falls in. Afterwards the keys ascend from the first rank to the last.
//!
//!     pcdprun -n 4 target/release/examples/sample_sort [KEYS [REPEATS]]

use pcdp::{Comm, Sum};

const SAMPLES_PER_RANK: usize = 32;

fn sort(world: &Comm, mut keys: Vec<u64>) -> pcdp::Result<Vec<u64>> {
    keys.sort_unstable();
    let step = keys.len().div_ceil(SAMPLES_PER_RANK).max(1);
    let mine: Vec<u64> = keys.iter().copied().step_by(step).collect();
    let mut samples = world.allgatherv(&mine)?.into_vec();
    samples.sort_unstable();

    // How many of this rank's keys belong before a rank.
    let before = |rank| match samples.get(rank * samples.len() / world.size()) {
        Some(splitter) => keys.partition_point(|key| key < splitter),
        None => keys.len(),
    };
    let counts: Vec<usize> = (0..world.size()).map(|to| before(to + 1) - before(to)).collect();
    let mut keys = world.alltoallv(&keys, &counts)?.into_vec();
    // The stable sort finds the sorted runs that came, and merges them.
    keys.sort();
    Ok(keys)
}

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let (total, repeats) = (argument(1, 100_000)?, argument(2, 1)?);
    let keys: Vec<u64> = world.block(total).map(|index| scramble(index as u64)).collect();

    world.barrier()?;
    let timer = world.timer();
    let mut sorted = sort(&world, keys.clone())?;
    for _ in 1..repeats {
        sorted = sort(&world, keys.clone())?;
    }
    let timing = timer.elapsed()?;

    // Each key counts times its place in the whole, so the sum is right only if the order is.
    let first = world.exscan(sorted.len() as u64, Sum)?.unwrap_or(0);
    let weighted = (first + 1..).zip(&sorted).map(|(place, key)| place.wrapping_mul(*key));
    let checksum = world.allreduce_value(weighted.fold(0, u64::wrapping_add), Sum)?;
    if world.rank() == 0 {
        println!("{total} keys, checksum {checksum}");
        eprintln!("time: {timing}");
    }
    Ok(())
}

fn scramble(index: u64) -> u64 {
    let mixed = index.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

fn argument(position: usize, default: usize) -> pcdp::Result<usize> {
    std::env::args().nth(position).map_or(Ok(default), |n| n.parse().map_err(pcdp::Error::other))
}
