//! The cases. Each runs some iterations, and returns how many operations that was.

use pcdp::{Comm, Error, Result, SharedVec, Sum, bytemuck};

const WINDOW: usize = 64;

// The two forms of each case that has two. They are constants, so that no loop tests them.
const EAGER: bool = false;
const SYNCHRONOUS: bool = true;
const TO_ROOT: bool = false;
const TO_ALL: bool = true;
const ONE_BLOCK: bool = false;
const BLOCK_EACH: bool = true;
const SENDS_LEAD: bool = false;
const RECEIVES_LEAD: bool = true;

pub struct Case {
    pub name: &'static str,
    pub run: fn(&mut Bench, usize) -> Result<usize>,
    /// How many times the size each buffer holds; `None` for once for each rank.
    pub buffers: Option<usize>,
}

const fn case(name: &'static str, run: fn(&mut Bench, usize) -> Result<usize>) -> Case {
    Case { name, run, buffers: Some(1) }
}

pub const CASES: &[Case] = &[
    case("pingpong", pingpong::<EAGER>),
    case("pingpong_sync", pingpong::<SYNCHRONOUS>),
    Case { name: "stream", run: stream, buffers: Some(WINDOW) },
    case("handover", handover),
    case("ring", ring),
    case("barrier", barrier),
    case("bcast", bcast),
    case("reduce", sum::<TO_ROOT>),
    case("allreduce", sum::<TO_ALL>),
    Case { name: "allgather", run: every_to_every::<ONE_BLOCK>, buffers: None },
    Case { name: "alltoall", run: every_to_every::<BLOCK_EACH>, buffers: None },
    case("unexpected", deep_queue::<SENDS_LEAD>),
    case("posted", deep_queue::<RECEIVES_LEAD>),
    case("threads", threads),
];

pub struct Bench {
    pub world: Comm,
    size: usize,
    // Doubles, so that the bytes are aligned for the sums.
    outgoing: Vec<f64>,
    incoming: Vec<f64>,
    bytes: usize,
    shared: Option<SharedVec<u8>>,
}

impl Bench {
    pub fn new(world: &Comm, size: usize, buffers: usize) -> Self {
        let bytes = size * buffers;
        let buffer = || {
            let mut buffer = vec![1.0; bytes / 8 + 8];
            std::hint::black_box(&mut buffer).fill(0.0);
            buffer
        };
        Self {
            world: world.clone(),
            size,
            outgoing: buffer(),
            incoming: buffer(),
            bytes,
            shared: None,
        }
    }

    fn parts(&mut self) -> (&Comm, &mut [u8], &mut [u8]) {
        let outgoing = &mut bytemuck::cast_slice_mut(&mut self.outgoing)[..self.bytes];
        (&self.world, outgoing, &mut bytemuck::cast_slice_mut(&mut self.incoming)[..self.bytes])
    }
}

fn require(world: &Comm, holds: bool, what: &str) -> Result<()> {
    match holds {
        true => Ok(()),
        false => Err(Error::other(format!("wrong result in {what} on rank {}", world.rank()))),
    }
}

/// Writes every cache line, as a program that uses its data does.
fn touch(buffer: &mut [u8]) {
    for byte in buffer.iter_mut().rev().step_by(64) {
        *byte = byte.wrapping_add(1);
    }
}

/// The other rank of this one's pair, and whether this one goes first.
fn partner(world: &Comm) -> Option<(usize, bool)> {
    let peer = world.rank() ^ 1;
    (peer < world.size()).then_some((peer, world.rank() < peer))
}

fn echo<const SYNC: bool>(
    world: &Comm,
    iterations: usize,
    tag: u32,
    buffer: &mut [u8],
) -> Result<usize> {
    let Some((peer, leads)) = partner(world) else { return Ok(2 * iterations) };
    let send = |data: &[u8]| {
        if SYNC { world.send(data, peer, tag) } else { world.send_eager(data, peer, tag) }
    };
    let last = buffer.len() - 1;
    for _ in 0..iterations {
        if leads {
            touch(buffer);
            let sent = buffer[last];
            send(buffer)?;
            world.recv(buffer, peer, tag)?;
            require(world, buffer[last] == sent.wrapping_add(1), "pingpong")?;
        } else {
            world.recv(buffer, peer, tag)?;
            touch(buffer);
            send(buffer)?;
        }
    }
    Ok(2 * iterations)
}

fn pingpong<const SYNC: bool>(bench: &mut Bench, iterations: usize) -> Result<usize> {
    let (world, buffer, _) = bench.parts();
    echo::<SYNC>(world, iterations, 0, buffer)
}

/// As `pingpong`, with one buffer that changes hands.
fn handover(bench: &mut Bench, iterations: usize) -> Result<usize> {
    let world = &bench.world;
    let Some((peer, leads)) = partner(world) else { return Ok(2 * iterations) };
    if leads {
        let mut buffer = bench.shared.take().map_or_else(|| world.shared_vec(bench.size), Ok)?;
        for _ in 0..iterations {
            touch(&mut buffer);
            let sent = buffer[bench.size - 1];
            world.hand_over(buffer, peer, 4)?;
            (buffer, _) = world.take_over(peer, 4)?;
            require(world, buffer[bench.size - 1] == sent.wrapping_add(1), "handover")?;
        }
        bench.shared = Some(buffer);
    } else {
        for _ in 0..iterations {
            let (mut buffer, _) = world.take_over(peer, 4)?;
            touch(&mut buffer);
            world.hand_over(buffer, peer, 4)?;
        }
    }
    Ok(2 * iterations)
}

fn stream(bench: &mut Bench, iterations: usize) -> Result<usize> {
    let size = bench.size;
    let (world, outgoing, incoming) = bench.parts();
    let Some((peer, leads)) = partner(world) else { return Ok(iterations * WINDOW) };
    for i in 0..iterations {
        if leads {
            world.scope(|s| {
                for (w, message) in outgoing.chunks_exact_mut(size).enumerate() {
                    message[0] = (i + w) as u8;
                    s.isend(&*message, peer, 1)?;
                }
                Ok(())
            })?;
            world.recv(&mut [0_u8; 0], peer, 2)?;
        } else {
            world.scope(|s| {
                incoming.chunks_exact_mut(size).try_for_each(|it| s.irecv(it, peer, 1).map(drop))
            })?;
            require(world, (0..WINDOW).all(|w| incoming[w * size] == (i + w) as u8), "stream")?;
            world.send_eager(&[0_u8; 0], peer, 2)?;
        }
    }
    Ok(iterations * WINDOW)
}

fn ring(bench: &mut Bench, iterations: usize) -> Result<usize> {
    let (world, outgoing, incoming) = bench.parts();
    let (rank, ranks) = (world.rank(), world.size());
    let (right, left) = ((rank + 1) % ranks, (rank + ranks - 1) % ranks);
    for i in 0..iterations {
        outgoing.fill((i + rank) as u8);
        world.sendrecv(outgoing, right, 3, incoming, left, 3)?;
        require(world, incoming.last() == Some(&((i + left) as u8)), "ring")?;
    }
    Ok(iterations)
}

fn barrier(bench: &mut Bench, iterations: usize) -> Result<usize> {
    (0..iterations).try_for_each(|_| bench.world.barrier())?;
    Ok(iterations)
}

/// The root moves every time, so that one rank cannot run ahead of the others.
fn bcast(bench: &mut Bench, iterations: usize) -> Result<usize> {
    let (world, buffer, _) = bench.parts();
    let last = buffer.len() - 1;
    for i in 0..iterations {
        let root = i % world.size();
        if world.rank() == root {
            touch(buffer);
            buffer[last] = i as u8;
        }
        world.bcast(buffer, root)?;
        require(world, buffer[last] == i as u8, "bcast")?;
    }
    Ok(iterations)
}

fn sum<const EVERYWHERE: bool>(bench: &mut Bench, iterations: usize) -> Result<usize> {
    let (world, count) = (&bench.world, (bench.size / 8).max(1));
    let (mine, total) = (&mut bench.outgoing[..count], &mut bench.incoming[..count]);
    for i in 0..iterations {
        let root = i % world.size();
        mine.iter_mut().step_by(8).for_each(|value| *value = i as f64);
        if EVERYWHERE {
            world.allreduce(mine, total, Sum)?;
        } else {
            world.reduce(mine, total, Sum, root)?;
        }
        if EVERYWHERE || world.rank() == root {
            require(world, total[(count - 1) & !7] == (i * world.size()) as f64, "sum")?;
        }
    }
    Ok(iterations)
}

fn every_to_every<const DISTINCT: bool>(bench: &mut Bench, iterations: usize) -> Result<usize> {
    let size = bench.size;
    let (world, outgoing, incoming) = bench.parts();
    let outgoing = if DISTINCT { outgoing } else { &mut outgoing[..size] };
    for i in 0..iterations {
        outgoing.fill((i + world.rank()) as u8);
        if DISTINCT {
            world.alltoall_into(outgoing, incoming)?;
        } else {
            world.allgather_into(outgoing, incoming)?;
        }
        let holds = (0..world.size()).all(|rank| incoming[rank * size] == (i + rank) as u8);
        require(world, holds, if DISTINCT { "alltoall" } else { "allgather" })?;
    }
    Ok(iterations)
}

/// Messages with distinct tags are matched in the reverse of their order in the queue.
fn deep_queue<const RECEIVES_FIRST: bool>(bench: &mut Bench, iterations: usize) -> Result<usize> {
    let (world, depth) = (&bench.world, bench.size);
    let goes_first = world.rank() == usize::from(RECEIVES_FIRST);
    let mut values = vec![0_i32; if world.rank() < 2 { depth } else { 0 }];
    for _ in 0..iterations {
        world.scope(|s| {
            let mut tagged = values.iter_mut().enumerate();
            if !goes_first {
                world.barrier()?;
            }
            while let Some((tag, value)) =
                if goes_first { tagged.next() } else { tagged.next_back() }
            {
                if world.rank() == 0 {
                    *value = tag as i32;
                    s.isend(&*value, 1, tag as u32)?;
                } else {
                    *value = -1;
                    s.irecv(value, 0, tag as u32)?;
                }
            }
            if goes_first { world.barrier() } else { Ok(()) }
        })?;
        require(world, (0..).zip(&values).all(|(tag, &value)| value == tag), "matching")?;
        world.barrier()?;
    }
    Ok(iterations * depth)
}

fn threads(bench: &mut Bench, iterations: usize) -> Result<usize> {
    let world = &bench.world.share()?;
    std::thread::scope(|threads| {
        let lane = |lane| {
            threads.spawn(move || echo::<EAGER>(world, 200 * iterations, 10 + lane, &mut [0; 8]))
        };
        let lanes: Vec<_> = (0..bench.size as u32).map(lane).collect();
        lanes.into_iter().map(|lane| lane.join().expect("no lane panics")).sum()
    })
}
