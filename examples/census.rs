//! Counts the ranks with an allreduce, and prints how much memory they then hold.
//!
//!     pcdprun -n 1024 census

use pcdp::{Error, Max, Sum};

/// The kilobytes of this process's own data, and its share of the shared memory that it uses.
fn kilobytes() -> pcdp::Result<u64> {
    let status = std::fs::read_to_string("/proc/self/smaps_rollup")?;
    let field = |name| {
        let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"));
        value.and_then(|value| value.trim().parse::<u64>().ok())
    };
    let total = ["Pss_Anon:", "Pss_Shmem:"].into_iter().map(field).sum::<Option<u64>>();
    total.ok_or_else(|| Error::other("the kernel does not say how much memory is in use"))
}

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let (mut ranks, mut total, mut most) = (0_u64, 0_u64, 0_u64);
    world.allreduce(&1_u64, &mut ranks, Sum)?;
    let mine = kilobytes()?;
    world.allreduce(&mine, &mut total, Sum)?;
    world.allreduce(&mine, &mut most, Max)?;
    if world.rank() == 0 {
        println!("{ranks} ranks, {} kB each on average, {most} kB at most", total / ranks);
    }
    Ok(())
}
