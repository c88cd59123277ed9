//! Deadlock detection, exploration and `pcdp::testing`.

mod after_a_death;
mod examples;
mod explore;
mod figures;
mod harness;
mod large_collectives;
mod leftovers;
mod model;
mod never_false;
mod program;
mod proved;
mod random;

use std::time::Duration;

use pcdp::Threading;

const THREADING: [Threading; 3] = [Threading::Funneled, Threading::Serialized, Threading::Multiple];

/// The status of a deadlocked job.
const DEADLOCK: i32 = 125;

/// Several times what detection takes. The tests pass however long it really lasts.
const A_WHILE: Duration = Duration::from_millis(400);

fn count_ranks(world: &pcdp::Comm) -> pcdp::Result<usize> {
    let mut count = 0;
    world.allreduce(&1_usize, &mut count, pcdp::Sum).map(|()| count)
}
