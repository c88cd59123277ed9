//! Collectives among ranks of several hosts, which have algorithms of their own.

use pcdp::{Comm, Sum};
use pcdp_test_support::{Job, RankResult};

use crate::assert_in_cluster;

/// What `from` has for `to`.
fn block(from: usize, to: usize, count: usize) -> Vec<u64> {
    (0..count).map(|at| (at * 1000 + from * 30 + to) as u64).collect()
}

fn check_all(world: &Comm, count: usize, root: usize) -> RankResult {
    let (me, size) = (world.rank(), world.size());
    let mine = block(me, 0, count);
    let total: Vec<u64> =
        (0..count).map(|at| (size * at * 1000 + 15 * size * (size - 1)) as u64).collect();

    let mut data = mine.clone();
    world.bcast(&mut data, root)?;
    assert!(data == block(root, 0, count), "bcast of {count}");
    data.clone_from(&mine);
    world.reduce_in_place(&mut data, Sum, root)?;
    assert!(&data == if me == root { &total } else { &mine }, "reduce of {count}");
    world.allreduce(&mine, &mut data, Sum)?;
    assert!(data == total, "allreduce of {count}");
    world.barrier()?;

    let count = count.min(150_000);
    let joined = |block: &dyn Fn(usize) -> Vec<u64>| (0..size).flat_map(block).collect::<Vec<_>>();
    let all = world.allgather(&mine[..count])?;
    assert!(all == joined(&|from| block(from, 0, count)), "allgather of {count}");
    let all = world.allgatherv(&mine[..count * (me % 3) / 2])?.into_vec();
    assert!(all == joined(&|from| block(from, 0, count * (from % 3) / 2)), "allgatherv of {count}");
    let all = world.gather(&mine[..count], root)?;
    assert!(
        all == (me == root).then(|| joined(&|from| block(from, 0, count))),
        "gather of {count}"
    );
    let all = world.alltoall(&joined(&|to| block(me, to, count)))?;
    assert!(all == joined(&|from| block(from, me, count)), "alltoall of {count}");
    Ok(())
}

#[test]
#[ignore = "needs .ci/cluster"]
fn collectives_are_right_at_every_size_however_ranks_lie_on_hosts() {
    assert_in_cluster();
    for (ranks, flags) in [
        (2, "--host alpha,beta"),
        (3, "--host alpha,beta,head"),
        (6, "--host alpha:3,beta:3"),
        (8, "--host alpha:4,beta:2,head:2"),
        (9, "--host alpha:3,beta:3,head:3 --map-by node"),
        (12, "--host alpha:4,beta:4,head:4"),
        (7, "--host alpha:4,beta:3 --strict"),
    ] {
        let outcome = Job::new(ranks).flags(flags.split(' ')).run(|| {
            let world = pcdp::init()?;
            let counts = [0, 1, 257, 4096, 4097, 8192, 8193, 60_000, 400_000];
            (counts.into_iter().enumerate())
                .try_for_each(|(turn, count)| check_all(&world, count, turn % world.size()))
        });
        outcome.success();
    }
}

#[test]
#[ignore = "needs .ci/cluster"]
fn a_sum_has_the_same_bits_on_any_hosts() {
    assert_in_cluster();
    let sums_on = |hosts| {
        let outcome = Job::new(12).flags(["--host", hosts]).run(|| {
            let world = pcdp::init()?;
            let mut random = fastrand::Rng::with_seed(world.rank() as u64);
            // Twice, since a communicator's first collective takes no board.
            for count in [12, 12, 3000, 120_000, 120_000] {
                let term = |_| random.f64() * 10_f64.powi(random.i32(-3..3));
                let terms: Vec<f64> = (0..count).map(term).collect();
                let (mut sum, mut at_root) = (terms.clone(), terms.clone());
                world.allreduce_in_place(&mut sum, Sum)?;
                world.reduce_in_place(&mut at_root, Sum, 9)?;
                assert!(world.rank() != 9 || at_root == sum);
                assert!(world.reduce_scatter(&terms, Sum)? == sum[world.block(count)]);
                println!(
                    "{}",
                    sum.iter().fold(0, |all: u64, it| all.rotate_left(1) ^ it.to_bits())
                );
            }
            Ok(())
        });
        outcome.success().sorted_lines().join(" ")
    };
    let on_one = sums_on("head:12");
    for hosts in ["alpha:8,beta:4", "alpha:4,beta:4,head:4", "alpha:5,beta:7"] {
        assert_eq!(sums_on(hosts), on_one, "{hosts}");
    }
}
