//! Every algorithm in turn against a serial reference, for 1 to 17 ranks.

use std::ops::Range;

use super::tree::Tree;
use super::{Blocks, Placement, Reduce, packed};
use crate::raw::{Collective, ElementType, Operand};
use crate::{Comm, Operator, Result, Sum};

/// The most algorithms that a collective has, the board included.
pub(super) const ALGORITHMS: usize = super::table::FORCED_BULK + 1;

/// Runs `check` for every number of ranks and every algorithm, on one host and on several.
fn everywhere(check: impl Fn(&Comm) -> Result<()> + Sync) {
    for size in 1..=17 {
        let outcome = crate::testing::run(size, |world| {
            for forced in 0..ALGORITHMS {
                // Hosts of four, of uneven runs, and of every third rank, take turns.
                let host = |rank: usize| [rank / 4, (rank + 3) / 5, rank % 3][(size + forced) % 3];
                let host = |rank| if forced == 4 { rank / 4 } else { host(rank) } as u32;
                let hosts: Vec<u32> = (0..size).map(host).collect();
                let (members, me) = (&world.group.members, world.rank());
                let placement = Placement::on_hosts(&hosts, members, me, false, Some(forced));
                let mut comm = world.here("dup").dup()?;
                std::sync::Arc::get_mut(&mut comm.group).unwrap().placement = placement.into();
                check(&comm)?;
            }
            Ok(())
        });
        outcome.unwrap_or_else(|error| panic!("{size} ranks: {error}"));
    }
}

fn run(comm: &Comm, collective: Collective<'_>) -> Result<()> {
    comm.here("test").collective(collective, ElementType::of::<u8>())
}

/// What `from` has for `to`.
fn noise(from: usize, to: usize, bytes: usize) -> Vec<u8> {
    let mut bytes = vec![0; bytes];
    fastrand::Rng::with_seed((from * 100 + to) as u64).fill(&mut bytes);
    bytes
}

/// Neither commutes nor associates, so any other order or bracketing gives other bytes.
struct Scramble;

impl Reduce for Scramble {
    fn name(&self) -> &'static str {
        "scramble"
    }

    fn item_bytes(&self) -> usize {
        3
    }

    fn apply(&self, output: &mut [u8], left: Operand<'_>, right: Operand<'_>) {
        assert!(output.len().is_multiple_of(3), "an item was cut");
        for at in 0..output.len() {
            let (left, right) = (left.or(output)[at], right.or(output)[at]);
            output[at] = left.wrapping_mul(5).rotate_left(3) ^ right.wrapping_mul(3);
        }
    }
}

/// Doubles of such different sizes that their sum depends on its order.
fn operand(rank: usize, bytes: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(rank as u64);
    let value = |_| (random.f64() * 10_f64.powi(random.i32(-3..3))).to_ne_bytes();
    (0..bytes / 8).flat_map(value).collect()
}

fn combined(operator: &dyn Reduce, mut left: Vec<u8>, right: Vec<u8>) -> Vec<u8> {
    operator.apply(&mut left, Operand::Output, Operand::Bytes(&right));
    left
}

fn serial(operator: &dyn Reduce, ranks: usize, bytes: usize) -> Vec<u8> {
    let tree = Tree::over(ranks);
    let join = |parts: &[Vec<u8>]| {
        parts.iter().cloned().reduce(|left, right| combined(operator, left, right)).unwrap()
    };
    let inputs: Vec<_> = (0..ranks).map(|rank| operand(rank, bytes)).collect();
    let mut level: Vec<_> =
        (0..tree.leaves).map(|it| join(&inputs[tree.ranks_under(it, 1)])).collect();
    while level.len() > 1 {
        level = level.chunks(2).map(join).collect();
    }
    level.remove(0)
}

const OPERATORS: [&(dyn Reduce + Sync); 2] = [&Scramble, &<Sum as Operator<f64>>::BUILTIN];

/// Calls `act` with `input` apart from an output of `bytes`, or else in place, at `place` in it.
fn output_of(
    in_place: bool,
    input: &[u8],
    (bytes, place): (usize, Range<usize>),
    act: impl FnOnce(Operand<'_>, &mut [u8]) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut output = vec![0; bytes];
    if in_place {
        output[place].copy_from_slice(input);
    }
    act(if in_place { Operand::Output } else { Operand::Bytes(input) }, &mut output)?;
    Ok(output)
}

/// Ways to lay out blocks: equal, empty, uneven, and uneven with gaps and out of order.
fn layouts(
    comm: &Comm,
    uneven: impl Fn(usize) -> usize,
) -> [(Option<usize>, Vec<Range<usize>>); 4] {
    let ranks = 0..comm.size();
    let equal = |bytes| (Some(bytes), packed(ranks.clone().map(|_| bytes)));
    let gaps = comm.rank().is_multiple_of(2).then(|| {
        ranks
            .clone()
            .map(|rank| ((20 - rank) * 100, uneven(rank)))
            .map(|(at, n)| at..at + n)
            .collect()
    });
    let uneven = || packed(ranks.clone().map(&uneven));
    [equal(24), equal(0), (None, uneven()), (None, gaps.unwrap_or_else(uneven))]
}

fn blocks((equal, ranges): &(Option<usize>, Vec<Range<usize>>)) -> Blocks<'_> {
    equal.map_or(Blocks::Ranges(ranges), Blocks::Equal)
}

/// A buffer with each rank's block made by `block`, and zero between them.
fn laid_out(ranges: &[Range<usize>], block: impl Fn(usize, usize) -> Vec<u8>) -> Vec<u8> {
    let mut buffer = vec![0; ranges.iter().map(|range| range.end).max().unwrap()];
    for (rank, range) in ranges.iter().enumerate() {
        buffer[range.clone()].copy_from_slice(&block(rank, range.len()));
    }
    buffer
}

#[test]
fn no_rank_leaves_a_barrier_before_all_have_come() {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    let arrivals: [AtomicUsize; 18 * ALGORITHMS] = std::array::from_fn(|_| 0.into());
    everywhere(|comm| {
        let count = &arrivals[comm.size() * ALGORITHMS + comm.group.placement.forced.unwrap()];
        count.fetch_add(1, SeqCst);
        run(comm, Collective::Barrier)?;
        assert_eq!(count.load(SeqCst), comm.size());
        Ok(())
    });
}

#[test]
fn every_broadcast_delivers_from_every_root() {
    let large = noise(0, 0, 2 * super::table::CHAIN_BYTES + 1);
    everywhere(|comm| {
        let cases = (0..comm.size()).map(|root| (root, &large[root..2 * root]));
        for (root, expected) in cases.chain([(comm.size() / 2, &large[..])]) {
            let mut data = vec![0; expected.len()];
            if comm.rank() == root {
                data.copy_from_slice(expected);
            }
            run(comm, Collective::Bcast { data: &mut data, root })?;
            assert!(data == expected);
        }
        Ok(())
    });
}

#[test]
fn every_reduce_gives_the_bits_of_the_tree_at_every_root() {
    everywhere(|comm| {
        for root in 0..comm.size() {
            let (operator, bytes) = (OPERATORS[root % 2], [48, 480, 0][(root + comm.size()) % 3]);
            let (mine, in_place) = (operand(comm.rank(), bytes), root & 2 == 0);
            let result = output_of(in_place, &mine, (bytes, 0..bytes), |input, output| {
                run(comm, Collective::Reduce { input, output, operator, root })
            })?;
            assert!(comm.rank() != root || result == serial(operator, comm.size(), bytes));
        }
        Ok(())
    });
}

#[test]
fn every_allreduce_and_reduce_scatter_gives_the_bits_of_the_tree() {
    everywhere(|comm| {
        let (me, size) = (comm.rank(), comm.size());
        for (case, layout) in layouts(comm, |rank| rank % 3 * 24).iter().take(3).enumerate() {
            let (bytes, own) = (layout.1[size - 1].end, layout.1[me].clone());
            for (operator, in_place) in OPERATORS.into_iter().zip([case == 0, case != 0]) {
                let (mine, expected) = (operand(me, bytes), serial(operator, size, bytes));
                let result = output_of(in_place, &mine, (bytes, 0..bytes), |input, output| {
                    run(comm, Collective::Allreduce { input, output, operator })
                })?;
                assert_eq!(result, expected);

                let (room, blocks) = (if in_place { bytes } else { own.len() }, blocks(layout));
                let result = output_of(in_place, &mine, (room, 0..room), |input, output| {
                    run(comm, Collective::ReduceScatter { input, output, blocks, operator })
                })?;
                assert_eq!(result[..own.len()], expected[own.clone()]);
            }
        }
        Ok(())
    });
}

#[test]
fn scans_combine_the_earlier_ranks_in_order() {
    for size in 1..=17 {
        // Affine maps compose associatively, and do not commute.
        let compose = |[a, b]: [u64; 2], [c, d]: [u64; 2]| {
            [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
        };
        let operator = &crate::api::Closure::new(compose);
        let map = |rank: usize| [2 * rank as u64 + 3, rank as u64 + 7];
        let prefix = |ranks| (0..ranks).map(map).reduce(compose);
        let outcome = crate::testing::run(size, |comm| {
            let (me, mine) = (comm.rank(), map(comm.rank()));
            for in_place in [false, true] {
                let (mine, room) = (bytemuck::bytes_of(&mine), (16, 0..16));
                let result = output_of(in_place, mine, room.clone(), |input, output| {
                    run(&comm, Collective::Scan { input, output, operator })
                })?;
                assert_eq!(Some(bytemuck::pod_read_unaligned(&result)), prefix(me + 1));
                let result = output_of(in_place, mine, room, |input, output| {
                    run(&comm, Collective::Exscan { input, output, operator })
                })?;
                assert!(me == 0 || Some(bytemuck::pod_read_unaligned(&result)) == prefix(me));
            }
            Ok(())
        });
        outcome.unwrap();
    }
}

#[test]
fn every_gather_and_scatter_moves_each_block_for_every_root() {
    everywhere(|comm| {
        let (me, layouts) = (comm.rank(), layouts(comm, |rank| rank % 4 * 5));
        // There are two algorithms, and neither looks at hosts.
        let roots = if comm.group.placement.forced < Some(2) { comm.size() } else { 0 };
        for root in 0..roots {
            for layout in [&layouts[0], &layouts[1 + root % 3]] {
                let (blocks, in_place) = (blocks(layout), me == root && root % 2 == 1);
                let all = laid_out(&layout.1, |rank, bytes| noise(rank, root, bytes));
                let mine = &all[blocks.of(me)];
                let result =
                    output_of(in_place, mine, (all.len(), blocks.of(me)), |input, output| {
                        run(comm, Collective::Gather { input, output, blocks, root })
                    })?;
                assert!(me != root || result == all);

                let (input, mut result) =
                    (if me == root { &all[..] } else { &[] }, vec![0; mine.len()]);
                let output = (!in_place).then_some(&mut result[..]);
                run(comm, Collective::Scatter { input, blocks, output, root })?;
                assert!(in_place || result == mine);
            }
        }
        Ok(())
    });
}

#[test]
fn every_allgather_gives_every_rank_every_block() {
    everywhere(|comm| {
        for layout in &layouts(comm, |rank| rank % 4 * 5) {
            let (all, blocks) = (laid_out(&layout.1, |rank, n| noise(rank, 0, n)), blocks(layout));
            for in_place in [false, true] {
                let own = blocks.of(comm.rank());
                let result =
                    output_of(in_place, &all[own.clone()], (all.len(), own), |input, output| {
                        run(comm, Collective::Allgather { input, output, blocks })
                    })?;
                assert_eq!(result, all);
            }
        }
        Ok(())
    });
}

#[test]
fn every_alltoall_transposes() {
    everywhere(|comm| {
        let me = comm.rank();
        for layout in &layouts(comm, |rank| (rank + me) % 4 * 5) {
            let (sent, blocks) = (laid_out(&layout.1, |to, n| noise(me, to, n)), blocks(layout));
            for input in [Some((&sent[..], blocks)), None] {
                let mut result = if input.is_some() { vec![0; sent.len()] } else { sent.clone() };
                run(comm, Collective::Alltoall { input, output: &mut result, blocks })?;
                assert_eq!(result, laid_out(&layout.1, |from, bytes| noise(from, me, bytes)));
            }
        }
        Ok(())
    });
}
