//! Barrier, broadcast and reductions.

use pcdp::{ANY, BitAnd, BitOr, BitXor, Comm, LogicalAnd, LogicalOr, LogicalXor};
use pcdp::{Max, Min, Prod, Result, Sum};

use crate::suite::{LARGE, everywhere, jobs, neighbours, pattern};

#[test]
fn collectives_agree_with_a_serial_fold() {
    everywhere(checks![
        every_root_can_broadcast,
        every_root_can_reduce,
        each_operator_folds_all_ranks,
        integers_wrap,
        min_and_max_pass_on_a_nan,
        a_closure_sees_ranks_in_order_and_may_call_the_library,
        collectives_are_invisible_to_wildcards,
    ]);
}

fn every_root_can_broadcast(world: &Comm) -> Result<()> {
    let large = [(world.size() / 2, LARGE + 1)];
    let small = (0..world.size()).flat_map(|root| [0, 1, 5_000].map(|len| (root, len)));
    for (root, len) in small.chain(large) {
        let mut bytes = pattern(len, world.rank());
        world.bcast(&mut bytes, root)?;
        assert!(bytes == pattern(len, root));
    }
    Ok(())
}

fn every_root_can_reduce(world: &Comm) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let large = [(size - 1, 40_001)];
    for (root, len) in (0..size).flat_map(|root| [0, 1, 67].map(|len| (root, len))).chain(large) {
        let (mine, mut total): (Vec<usize>, _) = ((rank..rank + len).collect(), vec![7; len]);
        world.reduce(&mine, &mut total, Sum, root)?;
        let expected =
            |at| if rank == root { (at..at + size).len() * (2 * at + size - 1) / 2 } else { 7 };
        assert!(total.into_iter().eq((0..len).map(expected)));
    }
    Ok(())
}

fn each_operator_folds_all_ranks(world: &Comm) -> Result<()> {
    let values = |rank: usize| [rank as i64 - 2, rank as i64 % 3 + 1, 1 << rank, 0, -1];
    macro_rules! check {
        ($operator:expr, $fold:expr) => {
            let (mut got, fold): (_, fn(i64, i64) -> i64) = ([0; 5], $fold);
            world.allreduce(&values(world.rank()), &mut got, $operator)?;
            let folded = |at: usize| (0..world.size()).map(|rank| values(rank)[at]).reduce(fold);
            assert_eq!(got.map(Some), std::array::from_fn(folded), stringify!($operator));
        };
    }
    check!(Sum, i64::wrapping_add);
    check!(Prod, i64::wrapping_mul);
    check!(Min, i64::min);
    check!(Max, i64::max);
    check!(BitAnd, |a, b| a & b);
    check!(BitOr, |a, b| a | b);
    check!(BitXor, |a, b| a ^ b);
    check!(LogicalAnd, |a, b| (a != 0 && b != 0).into());
    check!(LogicalOr, |a, b| (a != 0 || b != 0).into());
    check!(LogicalXor, |a, b| ((a != 0) != (b != 0)).into());
    Ok(())
}

fn integers_wrap(world: &Comm) -> Result<()> {
    let mut total = 0_u8;
    world.allreduce(&200_u8, &mut total, Sum)?;
    assert_eq!(total, (200 * world.size()) as u8);
    Ok(())
}

/// Each rank has its NaN at a place of its own, so every side of every pairing meets one.
fn min_and_max_pass_on_a_nan(world: &Comm) -> Result<()> {
    let mut mine = vec![1.0_f64; 40];
    mine[world.rank()] = f64::NAN;
    let (mut least, mut most) = (vec![0.0; 40], vec![0.0; 40]);
    world.allreduce(&mine, &mut least, Min)?;
    world.allreduce(&mine, &mut most, Max)?;
    for (at, value) in least.iter().enumerate().chain(most.iter().enumerate()) {
        assert_eq!(value.is_nan(), at < world.size());
    }
    Ok(())
}

/// Joining bytes is associative, and not commutative.
fn a_closure_sees_ranks_in_order_and_may_call_the_library(world: &Comm) -> Result<()> {
    let join = |a: u128, b: u128| {
        assert!(world.iprobe(ANY, ANY).unwrap().is_none());
        a << (8 * (b.ilog2() / 8 + 1)) | b
    };
    for root in 0..world.size() {
        let mut joined = 0_u128;
        world.reduce_with(&(world.rank() as u128 + 1), &mut joined, join, root)?;
        if world.rank() == root {
            assert_eq!(joined, (1..=world.size() as u128).fold(0, |all, next| all << 8 | next));
        }
    }
    Ok(())
}

fn collectives_are_invisible_to_wildcards(world: &Comm) -> Result<()> {
    let receive = world.irecv(vec![0_u64], ANY, ANY)?;
    world.bcast(&mut 1_u64, 0)?;
    world.allreduce(&2_u64, &mut 0_u64, Sum)?;
    world.barrier()?;
    world.send(&3_u64, neighbours(world).1, 0)?;
    assert_eq!(receive.wait()?.0, [3]);
    Ok(())
}

#[test]
fn a_sum_of_doubles_has_the_same_bits_on_every_rank_transport_and_length() {
    for size in [3, 7, 16] {
        let mut sums = std::collections::BTreeSet::new();
        for job in jobs(size) {
            let outcome = job.run(|| {
                let world = pcdp::init()?;
                let mut random = fastrand::Rng::with_seed(world.rank() as u64);
                let mine: [f64; 8] = std::array::from_fn(|_| (random.f64() - 0.5).powi(3));
                for copies in [1, 100, 20_000] {
                    let (mine, mut total) = (mine.repeat(copies), vec![0.0; 8 * copies]);
                    world.allreduce(&mine, &mut total, Sum)?;
                    println!("{:?}\n{:?}", &total[..8], &total[total.len() - 8..]);
                    world.reduce(&mine, &mut total, Sum, copies % size)?;
                    println!("{:?}", &total[..8]);
                }
                Ok(())
            });
            sums.extend(outcome.success().stdout.lines().map(str::to_owned));
        }
        assert_eq!(sums.len(), 1, "{sums:#?}");
    }
}
