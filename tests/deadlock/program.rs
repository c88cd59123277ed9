//! Small random programs: how they are made from a seed, and how a rank runs its part.

use std::time::Duration;

use fastrand::Rng;
use pcdp::{ANY, Comm, Result};

/// What a receive accepts. `None` is the wildcard.
#[derive(Clone, Copy, Debug)]
pub struct Pattern {
    pub source: Option<usize>,
    pub tag: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Send(usize, u32),
    SendEager(usize, u32),
    Isend(usize, u32),
    Recv(Pattern),
    Irecv(Pattern),
    Probe(Pattern),
    WaitAny,
    WaitAll,
    Barrier,
    /// Stays outside the library for long enough that others report their waits.
    Pause,
}

/// Each rank's calls, of which the last is `WaitAll`.
pub type Program = Vec<Vec<Op>>;

/// What a rank saw, in order: the step that started each receive, probe or request that it
/// waited for, and the rank that the message came from (its own for a send).
pub type Seen = Vec<(usize, usize)>;

/// Words in a message too large for any buffering, or for a ring or a socket to take at once.
pub const LARGE: usize = 400_000;

/// How many words each message of a program has.
pub fn words(seed: u64) -> usize {
    *Rng::with_seed(!seed).choice(&[1, 1, 1, 1, 1, 1, 25_000, LARGE]).unwrap()
}

/// A program that would finish, with up to two mistakes put in that may or may not matter.
pub fn generate(seed: u64) -> Program {
    let rng = &mut Rng::with_seed(seed);
    let size = *rng.choice(&[1, 2, 2, 3, 3, 3, 4, 4, 4, 5]).unwrap();
    let wildness = *rng.choice(&[0.0, 0.3, 0.8]).unwrap();
    // Later barriers go through shared memory, where the first go by messages.
    let mut program: Program = vec![vec![Op::Barrier; *rng.choice(&[0, 0, 3]).unwrap()]; size];
    for _ in 0..rng.usize(1..=7) {
        match rng.u8(..12) {
            0 => program.iter_mut().for_each(|ops| ops.push(Op::Barrier)),
            1 => program[rng.usize(..size)].push(Op::WaitAll),
            2 if rng.u8(..3) == 0 => program[rng.usize(..size)].push(Op::Pause),
            _ => add_message(&mut program, rng, wildness),
        }
    }
    for _ in 0..rng.usize(..3) {
        make_mistake(&mut program[rng.usize(..size)], rng, size);
    }
    for ops in &mut program {
        ops.extend(std::iter::repeat_n(Op::WaitAny, rng.usize(..3)));
        ops.push(Op::WaitAll);
    }
    program
}

fn add_message(program: &mut Program, rng: &mut Rng, wildness: f64) {
    let size = program.len();
    // Messages gather on low ranks, so that wildcards have something to choose from.
    let to = rng.usize(..size).min(rng.usize(..size));
    let from = if size == 1 || rng.u8(..12) == 0 { to } else { (to + rng.usize(1..size)) % size };
    let tag = rng.u32(..2);
    let send = rng.choice([Op::Send, Op::SendEager, Op::Isend, Op::Isend]).unwrap();
    program[from].push(send(to, tag));
    let pattern = Pattern {
        source: (rng.f64() >= wildness).then_some(from),
        tag: (rng.f64() >= wildness / 2.0).then_some(tag),
    };
    if rng.u8(..8) == 0 {
        program[to].push(Op::Probe(pattern));
    }
    program[to].push(rng.choice([Op::Recv, Op::Irecv]).unwrap()(pattern));
    if rng.u8(..5) == 0 {
        program[to].push(Op::WaitAny);
    }
}

fn make_mistake(ops: &mut Vec<Op>, rng: &mut Rng, size: usize) {
    let Some(at) = rng.choice(0..ops.len()) else { return };
    match (rng.u8(..6), &mut ops[at]) {
        (0, _) => drop(ops.remove(at)),
        (1, Op::Send(_, tag) | Op::SendEager(_, tag) | Op::Isend(_, tag)) => *tag ^= 1,
        (1, Op::Recv(pattern) | Op::Irecv(pattern)) => pattern.source = Some(rng.usize(..size)),
        _ => {
            let other = rng.usize(..ops.len());
            ops.swap(at, other);
        }
    }
}

/// Calls `$call` with the pattern's source and tag, each a number or `ANY`.
macro_rules! with_pattern {
    ($pattern:expr, |$source:ident, $tag:ident| $call:expr) => {
        match ($pattern.source, $pattern.tag) {
            (Some($source), Some($tag)) => $call,
            (Some($source), None) => {
                let $tag = ANY;
                $call
            }
            (None, Some($tag)) => {
                let $source = ANY;
                $call
            }
            (None, None) => {
                let ($source, $tag) = (ANY, ANY);
                $call
            }
        }
    };
}

/// Runs this rank's part. Each message begins with its sender's rank.
pub fn execute(program: &Program, world: &Comm, words: usize, pause: Duration) -> Result<Seen> {
    let starting_with = |first: u64| {
        let mut buffer = vec![0; words];
        buffer[0] = first;
        buffer
    };
    let (message, room) = (|| starting_with(world.rank() as u64), || starting_with(u64::MAX));
    let mut seen = Seen::new();
    let (mut requests, mut started) = (Vec::new(), Vec::new());
    for (step, op) in program[world.rank()].iter().enumerate() {
        match *op {
            Op::Send(to, tag) => world.send(&message(), to, tag)?,
            Op::SendEager(to, tag) => world.send_eager(&message(), to, tag)?,
            Op::Isend(to, tag) => requests.push(Some(world.isend(message(), to, tag)?)),
            Op::Recv(it) => {
                let mut sender = room();
                with_pattern!(it, |source, tag| world.recv(&mut sender, source, tag))?;
                seen.push((step, sender[0] as usize));
            }
            Op::Irecv(it) => {
                let room = room();
                requests.push(Some(with_pattern!(it, |from, tag| world.irecv(room, from, tag))?));
            }
            Op::Probe(it) => {
                seen.push((step, with_pattern!(it, |from, tag| world.probe(from, tag))?.source));
            }
            Op::WaitAny => {
                let done = pcdp::wait_any(&mut requests)?;
                seen.extend(done.map(|(index, buffer, _)| (started[index], buffer[0] as usize)));
            }
            Op::WaitAll => {
                let open = started.drain(..).zip(requests.drain(..));
                let (steps, open): (Vec<usize>, Vec<_>) =
                    open.filter_map(|(step, request)| Some((step, request?))).unzip();
                let senders = pcdp::wait_all(open)?.into_iter().map(|(it, _)| it[0] as usize);
                seen.extend(steps.into_iter().zip(senders));
            }
            Op::Barrier => world.barrier()?,
            Op::Pause => std::thread::sleep(pause),
        }
        started.resize(requests.len(), step);
    }
    Ok(seen)
}
