//! Times the point-to-point calls that programs reach for first, between pairs of ranks.

mod harness;

use std::hint::black_box;

use harness::time;
use pcdp::{Comm, Result};
use pcdp_protocol::codec;

/// Times one way of a round trip.
fn round_trip(
    world: &Comm,
    name: &str,
    mut send: impl FnMut(usize) -> Result<()>,
    mut receive: impl FnMut(usize) -> Result<()>,
) -> Result<()> {
    let peer = world.rank() ^ 1;
    time(world, name, 2, || match world.rank() < peer {
        true => send(peer).and_then(|()| receive(peer)),
        false => receive(peer).and_then(|()| send(peer)),
    })
}

fn elements(world: &Comm, bytes: usize) -> Result<()> {
    let (data, mut buffer, peer) = (vec![1_u8; bytes], vec![0_u8; bytes], world.rank() ^ 1);
    let (eager, sync) = (|to| world.send_eager(&data, to, 0), |to| world.send(&data, to, 0));
    let mut recv = |from| world.recv(&mut buffer, from, 0).map(drop);
    round_trip(world, &format!("send_eager, recv: {bytes} B"), eager, &mut recv)?;
    round_trip(world, &format!("send, recv: {bytes} B"), sync, &mut recv)?;
    let recv_vec = |from| world.recv_vec::<u8>(from, 0).map(drop);
    round_trip(world, &format!("send_eager, recv_vec: {bytes} B"), eager, recv_vec)?;

    time(world, &format!("exchange by sendrecv: {bytes} B"), 1, || {
        world.sendrecv(&data, peer, 0, &mut buffer, peer, 0).map(drop)
    })?;
    time(world, &format!("exchange in a scope: {bytes} B"), 1, || {
        world.scope(|s| {
            s.irecv(&mut buffer, peer, 0)?;
            s.isend(&data, peer, 0).map(drop)
        })
    })?;
    let (mut data, mut buffer) = (data.clone(), buffer);
    time(world, &format!("exchange by requests: {bytes} B"), 1, || {
        let received = world.irecv(std::mem::take(&mut buffer), peer, 0)?;
        data = world.isend(std::mem::take(&mut data), peer, 0)?.wait()?.0;
        buffer = received.wait()?.0;
        Ok(())
    })
}

/// Each of many receives completes in an order that has nothing to do with its index.
fn wait_any(world: &Comm, count: usize) -> Result<()> {
    let mut tags: Vec<u32> = (0..count as u32).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut tags);
    let peer = world.rank() ^ 1;
    time(world, &format!("irecv and wait_any, each of {count}"), count, || {
        if world.rank() > peer {
            world.barrier()?;
            return tags.iter().try_for_each(|tag| world.send_eager(tag, peer, *tag));
        }
        let posted = (0..count as u32).map(|tag| world.irecv(0_u32, peer, tag).map(Some));
        let mut pending = posted.collect::<Result<Vec<_>>>()?;
        world.barrier()?;
        while let Some((index, value, _)) = pcdp::wait_any(&mut pending)? {
            assert_eq!(index, value as usize);
        }
        Ok(())
    })
}

/// An object's trip, beside its parts: the codec, and a send of as many bytes.
fn objects(world: &Comm, records: usize) -> Result<()> {
    type Object = Vec<(u64, String, [f32; 3])>;
    let object: Object =
        (0..records).map(|n| (n as u64, format!("record {n}"), [1.0; 3])).collect();
    let encode = || codec::encode(black_box(&object)).expect("it encodes");
    let (bytes, mut buffer) = (encode(), encode());
    let name = |part| format!("object of {} B: {part}", bytes.len());
    time(world, &name("encode and decode"), 1, || {
        black_box(codec::decode::<Object>(&encode()).expect("it decodes"));
        Ok(())
    })?;
    let receive = |from| world.recv(&mut buffer, from, 0).map(drop);
    round_trip(world, &name("send, recv"), |to| world.send(&bytes, to, 0), receive)?;
    let receive = |from| world.recv_obj::<Object>(from, 0).map(drop);
    round_trip(world, &name("send_obj, recv_obj"), |to| world.send_obj(&object, to, 0), receive)
}

fn main() -> Result<()> {
    let world = harness::world()?;
    if world.size() % 2 == 1 {
        return Err(pcdp::Error::other("the number of ranks must be even"));
    }
    [8, 3000, 1 << 20].into_iter().try_for_each(|bytes| elements(&world, bytes))?;
    [16, 10_000].into_iter().try_for_each(|count| wait_any(&world, count))?;
    [1, 100, 100_000].into_iter().try_for_each(|records| objects(&world, records))
}
