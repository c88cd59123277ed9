//! Deadlock detection, exploration and `pcdp::testing`.

mod examples;
mod explore;
mod figures;
mod harness;
mod leftovers;
mod model;
mod never_false;
mod program;
mod proved;
mod random;

use pcdp::Threading;

const THREADING: [Threading; 3] = [Threading::Funneled, Threading::Serialized, Threading::Multiple];

/// The status of a deadlocked job.
const DEADLOCK: i32 = 125;

fn count_ranks(world: &pcdp::Comm) -> pcdp::Result<usize> {
    let mut count = 0;
    world.allreduce(&1_usize, &mut count, pcdp::Sum).map(|()| count)
}
