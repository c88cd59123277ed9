//! Mixed traffic from several threads on several communicators, with every byte checked.
//!
//! All ranks draw the same random numbers, so each knows what the others send.

use std::time::{Duration, Instant};
use std::{fs, thread};

use fastrand::Rng;
use pcdp::{ANY, Comm, Result, Sum, Threading};
use pcdp_test_support::{Job, TRANSPORTS};

const RANKS: usize = 4;
const THREADS: u32 = 3;
/// Memory and descriptors are read between phases, when nothing is under way.
const PHASES: u32 = 10;

/// Mostly short, and now and then past every threshold.
fn length(random: &mut Rng) -> usize {
    let bits = if random.u8(..50) == 0 { 19 } else { random.u32(..12) };
    random.usize(..=1 << bits)
}

/// What `sender` says in the message with this seed.
fn message(seed: u64, sender: usize) -> Vec<u64> {
    let mut random = Rng::with_seed(seed);
    let (length, first) = (length(&mut random) as u64, random.u64(..1 << 40) * (sender as u64 + 1));
    (first..first + length).collect()
}

fn neighbours(comm: &Comm, random: &mut Rng) -> (usize, usize) {
    let (rank, size, step) = (comm.rank(), comm.size(), random.usize(..RANKS) % comm.size());
    ((rank + size - step) % size, (rank + step) % size)
}

/// A run of messages round a ring, on a communicator that all threads use with their own tags.
fn burst(world: &Comm, tag: u32, random: &mut Rng) -> Result<()> {
    let (from, to) = neighbours(world, random);
    let seeds: Vec<u64> = (0..random.usize(1..40)).map(|_| random.u64(..)).collect();
    let (early, late) = seeds.split_at(random.usize(..seeds.len()));
    let post = |&seed: &u64| world.irecv(vec![0_u64; message(seed, from).len()], from, tag);
    let posted = early.iter().map(post).collect::<Result<Vec<_>>>()?;
    let send = |&seed: &u64| world.isend(message(seed, world.rank()), to, tag);
    let mut sent = seeds.iter().map(send).collect::<Result<Vec<_>>>()?;
    // A send that is dropped goes on.
    sent.retain(|_| random.bool());
    for &seed in late {
        assert!(world.recv_vec::<u64>(from, tag)?.0 == message(seed, from));
    }
    for ((received, _), &seed) in pcdp::wait_all(posted)?.iter().zip(early) {
        assert!(*received == message(seed, from));
    }
    pcdp::wait_all(sent).map(drop)
}

/// Everyone sends to one rank, whose wildcards must keep each sender's order.
fn funnel(own: &Comm, random: &mut Rng) -> Result<()> {
    let (root, count, seed) = (random.usize(..RANKS), random.u32(1..20), random.u64(..1 << 60));
    let text = |tag: u32, sender| message(seed + u64::from(tag), sender);
    if own.rank() != root {
        for tag in 0..count {
            own.send(&text(tag, own.rank()), root, tag)?;
        }
    } else {
        let mut next = [0; RANKS];
        for _ in 0..count as usize * (RANKS - 1) {
            let matched = own.matched_probe(ANY, ANY)?;
            let status = matched.status();
            assert_eq!(status.tag, next[status.source]);
            assert!(matched.recv_vec::<u64>()? == text(status.tag, status.source));
            next[status.source] += 1;
        }
    }
    own.barrier()
}

/// An object and a shared buffer go round a ring, past a receive that is cancelled.
fn parcels(own: &Comm, random: &mut Rng) -> Result<()> {
    let ((from, to), seed) = (neighbours(own, random), random.u64(..));
    let _never_matched = own.irecv(0_u8, ANY, u32::MAX)?;
    let object = own.irecv_obj::<(String, u64)>(from, 0)?;
    own.send_obj(&(own.rank().to_string(), seed), to, 0)?;
    assert_eq!(object.wait()?.0, (from.to_string(), seed));

    let (mut buffer, expected) = (own.shared_vec(0)?, message(seed, from));
    buffer.extend_from_slice(&message(seed, own.rank()))?;
    let copy = own.irecv(vec![0_u64; expected.len()], from, 1)?;
    own.hand_over(buffer, to, 1)?;
    assert!(copy.wait()?.0 == expected);
    Ok(())
}

fn collectives(comm: &Comm, random: &mut Rng) -> Result<()> {
    let (seed, root) = (random.u64(..), random.usize(..RANKS) % comm.size());
    let all: Vec<_> = (0..comm.size()).map(|rank| message(seed, rank)).collect();
    let mine = &all[comm.rank()];
    let sums: Vec<u64> = (0..mine.len()).map(|at| all.iter().map(|it| it[at]).sum()).collect();
    let in_background = comm.iallreduce(mine.clone(), Sum)?;
    assert!(comm.allgather(mine)? == all.concat());
    assert!(comm.allreduce_value(mine.clone(), Sum)? == sums);
    let mut spread = mine.clone();
    comm.bcast(&mut spread, root)?;
    assert!(spread == all[root] && in_background.wait()?.0 == sums);
    Ok(())
}

/// Runs rounds until some rank's time is up, and counts them.
fn work(world: &Comm, own: &Comm, tag: u32, seed: u64, end: Instant) -> Result<u64> {
    let (mut random, mut rounds) = (Rng::with_seed(seed), 0);
    while !own.any(rounds > 0 && Instant::now() > end)? {
        burst(world, tag, &mut random)?;
        funnel(own, &mut random)?;
        parcels(own, &mut random)?;
        collectives(own, &mut random)?;
        let part = own.split(Some(own.rank() % random.usize(1..=RANKS)), 0)?;
        collectives(&part.expect("every rank gave a color"), &mut random)?;
        rounds += 1;
    }
    Ok(rounds)
}

/// What a leak would add to.
#[derive(Clone, Copy, Debug)]
struct Reading {
    /// In KiB. Unlike resident memory, it leaves out what the allocator keeps.
    allocated: usize,
    descriptors: usize,
}

impl Reading {
    fn take() -> Result<Self> {
        // SAFETY: the call has no preconditions.
        #[allow(unsafe_code)]
        let heap = unsafe { nix::libc::mallinfo2() };
        let descriptors = fs::read_dir("/proc/self/fd")?.count();
        Ok(Self { allocated: (heap.uordblks + heap.hblkhd) >> 10, descriptors })
    }
}

fn soak(transport: &str, time: Duration) {
    let limit = (time.as_secs() + 120).to_string();
    let rank = || {
        let world = pcdp::init_with(Threading::Multiple)?.share()?;
        let own = (0..THREADS).map(|_| world.dup()?.share()).collect::<Result<Vec<_>>>()?;
        let (mut rounds, mut readings) = (0, Vec::new());
        // Connects every pair.
        world.alltoall(&[0_u8; RANKS])?;
        for phase in 0..PHASES {
            let (world, end) = (&world, Instant::now() + time / PHASES);
            rounds += thread::scope(|threads| {
                let start = |(tag, own): (u32, &pcdp::SharedComm)| {
                    let (own, seed) = (own.clone(), u64::from(phase * THREADS + tag));
                    threads.spawn(move || work(world, &own, tag, seed, end).unwrap())
                };
                let workers: Vec<_> = (0..).zip(&own).map(start).collect();
                workers.into_iter().map(|worker| worker.join().unwrap()).sum::<u64>()
            });
            world.barrier()?;
            let now = Reading::take()?;
            if world.rank() == 0 && time.as_secs() > 10 {
                let [private, shared] = ["RssAnon", "RssShmem"].map(crate::kilobytes);
                println!(
                    "{transport}: {rounds} rounds; {} descriptors; KiB allocated {}, private \
                     {private}, shared {shared}",
                    now.descriptors, now.allocated
                );
            }
            readings.push(now);
            world.barrier()?;
        }
        let (middle, last) = (readings[readings.len() / 2], readings[readings.len() - 1]);
        assert!(last.allocated < middle.allocated + 4096, "{readings:?}");
        assert!(last.descriptors <= middle.descriptors, "{readings:?}");
        Ok(())
    };
    let job = Job::new(RANKS).transport(transport).flags(["--timeout", &limit]);
    let outcome = job.drive(rank, crate::patiently).success();
    assert!(outcome.stderr.is_empty(), "{outcome}");
}

#[test]
fn mixed_traffic_arrives_intact_and_leaks_nothing() {
    TRANSPORTS.into_iter().for_each(|transport| soak(transport, Duration::ZERO));
}

#[test]
#[ignore = "takes ten minutes"]
fn ten_minutes_over_shared_memory() {
    soak("auto", Duration::from_secs(600));
}

#[test]
#[ignore = "takes two minutes"]
fn two_minutes_over_tcp() {
    soak("tcp", Duration::from_secs(120));
}
