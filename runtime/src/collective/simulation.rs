//! The algorithms on the simulated network. One thread runs all ranks in an order drawn from a
//! seed, so ranks run ahead of each other by whole collectives, and any failure can be repeated.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::task::{Context, Waker};

use fastrand::Rng;
use pcdp_protocol::Settings;
use pcdp_test_support::fuzz::scaled;

use super::tests::ALGORITHMS;
use super::{Blocks, Placement, Team};
use crate::call::{Call, ElementType};
use crate::engine::simulation::Network;
use crate::engine::{OpId, Purpose, Round};
use crate::kernel::Operand;
use crate::members::Members;
use crate::os::mapping::new_memory;
use crate::progress::Rank;
use crate::transport::collector::Collector;
use crate::{Operator, Result, Sum};

const COLLECTIVES: u32 = 20;

fn numbers(rank: usize, count: usize) -> Vec<u8> {
    (0..count).flat_map(|at| ((at as u64 + 1) << rank).to_ne_bytes()).collect()
}

/// The sum of the `numbers` of the ranks before `end`.
fn sum(end: usize, count: usize) -> Vec<u8> {
    (0..count).flat_map(|at| ((at as u64 + 1) * ((1 << end) - 1)).to_ne_bytes()).collect()
}

/// Runs and checks one collective. Every rank has the same `random`.
async fn any_collective(team: &Team<'_>, random: &mut Rng) -> Result<()> {
    let (me, size, add) = (team.me, team.size, &<Sum as Operator<u64>>::BUILTIN);
    let (count, root) = (random.usize(..600) >> random.u32(..10), random.usize(..size));
    let (mine, whole, bytes) = (numbers(me, count), numbers(me, size * count), 8 * count);
    let (input, blocks) = (Operand::Bytes(&mine), Blocks::Equal(bytes));
    let (mut one, mut all) = (vec![0; bytes], vec![0; size * bytes]);
    let everyones = || (0..size).flat_map(|rank| numbers(rank, count)).collect::<Vec<_>>();
    let my_block = |whole: Vec<u8>| whole[me * bytes..][..bytes].to_vec();
    let is_right = match random.u8(..10) {
        0 => super::barrier(team).await.map(|()| true),
        1 => {
            one.clone_from(&mine);
            super::bcast(team, &mut one, root).await.map(|()| one == numbers(root, count))
        }
        2 => (super::reduce(team, input, &mut one, add, root).await)
            .map(|()| me != root || one == sum(size, count)),
        3 => super::allreduce(team, input, &mut one, add).await.map(|()| one == sum(size, count)),
        4 => super::scan(team, input, &mut one, add).await.map(|()| one == sum(me + 1, count)),
        5 => (super::reduce_scatter(team, Operand::Bytes(&whole), &mut one, blocks, add).await)
            .map(|()| one == my_block(sum(size, size * count))),
        6 => (super::gather(team, input, &mut all, blocks, root).await)
            .map(|()| me != root || all == everyones()),
        7 => (super::scatter(team, &whole, blocks, Some(&mut one), root).await)
            .map(|()| one == my_block(numbers(root, size * count))),
        8 => super::allgather(team, input, &mut all, blocks).await.map(|()| all == everyones()),
        _ => super::alltoall(team, Some((&whole, blocks)), &mut all, blocks).await.map(|()| {
            all.iter().copied().eq((0..size).flat_map(|it| my_block(numbers(it, size * count))))
        }),
    };
    assert!(is_right?, "collective {} is wrong on rank {me}", team.round.sequence);
    Ok(())
}

async fn program(rank: &Rank, mut random: Rng) {
    let (me, size, call) = (rank.me.index(), rank.settings.hosts.len(), Call::here("simulated"));
    let label = rank.step().engine.labels.id(&call, ElementType::of::<u64>(), &Purpose::NONE);
    let members = Members::First(size);
    for sequence in 0..COLLECTIVES {
        let hosts: Vec<u32> = (0..size).map(|_| random.u32(..3)).collect();
        let forced = Some(random.usize(..ALGORITHMS));
        let placement = &Placement::on_hosts(&hosts, &members, me, false, forced);
        let round = Round { label, context: 1, sequence, ..Round::default() };
        // As a task, so that it never blocks. No such task is listed, so nothing else polls it.
        let task = Some(OpId(u32::MAX));
        let team = Team { rank, members: &members, me, size, placement, call: &call, round, task };
        any_collective(&team, &mut random).await.unwrap();
    }
}

fn simulate(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let (size, memory) = (random.usize(1..=9), new_memory().unwrap());
    let (buffered, buffer_bytes) = (random.bool(), 1 << random.u32(..24));
    let settings = Settings { buffered, buffer_bytes, ..Settings::on_one_host(size) };
    let ranks: Vec<Arc<Rank>> =
        (0..size).map(|me| Rank::unwatched(me, &settings, memory.as_fd())).collect();
    let (mut network, shared) = (Network::new(size, random.fork()), random.fork());
    let mut programs: Vec<_> =
        ranks.iter().map(|rank| Some(Box::pin(program(rank, shared.clone())))).collect();
    let speeds: Vec<u8> = (0..size).map(|_| random.u8(1..=8)).collect();
    let mut idle_steps = 0;
    while programs.iter().any(Option::is_some) {
        let me = random.usize(..size);
        if random.u8(..8) >= speeds[me] {
            continue;
        }
        let mut context = Context::from_waker(Waker::noop());
        programs[me].take_if(|program| program.as_mut().poll(&mut context).is_ready());
        // The real rings carry frames only as far as the network.
        let state = &mut *ranks[me].step();
        state.flush();
        let mut arrived = Collector::default();
        state.transport.shm.poll(&mut arrived);
        for ((from, _, payload), header) in arrived.frames.iter().zip(&arrived.headers) {
            network.carry(from.index(), me, header, payload);
        }
        let moved = network.deliver(random.usize(..size), me, &mut state.engine);
        idle_steps = if moved { 0 } else { idle_steps + 1 };
        assert!(idle_steps < 100_000, "the ranks are stuck");
    }
}

#[test]
fn collectives_are_right_however_frames_are_delayed_and_cut() {
    for seed in 0..scaled(20) {
        assert!(std::panic::catch_unwind(|| simulate(seed as u64)).is_ok(), "seed {seed}");
    }
    println!("{} collectives", scaled(20) * COLLECTIVES as usize);
}
