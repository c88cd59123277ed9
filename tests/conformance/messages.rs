//! Blocking sends and receives of elements: what arrives, and in what order.

use pcdp::{ANY, Comm, Result};

use crate::suite::{LARGE, between_ends, everywhere, neighbours, pattern};

#[test]
fn messages_arrive_intact_and_in_order() {
    everywhere(checks![
        every_rank_reaches_every_rank,
        values_arrays_slices_and_structs_travel,
        a_short_message_leaves_the_rest_of_the_buffer,
        empty_messages_match_like_any_other,
        none_completes_at_once,
        a_rank_can_send_to_itself,
        tags_choose_among_waiting_messages,
        wildcards_keep_each_senders_order,
        small_messages_do_not_overtake_large_ones,
        a_probe_describes_a_message_and_leaves_it,
        eager_sends_of_16_kib_cross,
    ]);
}

fn every_rank_reaches_every_rank(world: &Comm) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    for shift in 0..size {
        let (to, from) = ((rank + shift) % size, (rank + size - shift) % size);
        let mut got = [0_u64; 2];
        let status = world.sendrecv(&[rank as u64, to as u64], to, 5, &mut got, from, 5)?;
        assert_eq!(got, [from as u64, rank as u64]);
        assert_eq!((status.source, status.tag, status.count), (from, 5, 2));
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, pcdp::Pod, pcdp::Zeroable)]
#[bytemuck(crate = "pcdp::bytemuck")]
#[repr(C)]
struct Particle {
    at: [f64; 3],
    kind: [u32; 4],
}

impl pcdp::Element for Particle {}

fn values_arrays_slices_and_structs_travel(world: &Comm) -> Result<()> {
    // Their size divides no power of two, so transports cut some of them in the middle.
    let particle = |n: u32| Particle { at: [n.into(); 3], kind: [n; 4] };
    let particles: Vec<Particle> = (0..10_000).map(particle).collect();
    let send = |to| {
        world.send(&-7_i8, to, 0)?;
        world.send(&[[1_u16, 2], [3, 4]], to, 0)?;
        world.send(&[0.5_f32, 1.5, 2.5][1..], to, 0)?;
        world.send_eager(&[u128::MAX, 1], to, 0)?;
        world.send(&particles, to, 0)
    };
    between_ends(world, send, |from| {
        let mut one = 0_i8;
        world.recv(&mut one, from, 0)?;
        assert_eq!(one, -7);
        assert_eq!(world.recv_vec::<u16>(from, 0)?.0, [1, 2, 3, 4]);
        assert_eq!(world.recv_vec::<f32>(from, 0)?.0, [1.5, 2.5]);
        assert_eq!(world.recv_vec::<u128>(from, 0)?.0, [u128::MAX, 1]);
        let (got, status) = world.recv_vec::<Particle>(from, 0)?;
        assert!(got == particles && status.count == particles.len());
        Ok(())
    })
}

fn a_short_message_leaves_the_rest_of_the_buffer(world: &Comm) -> Result<()> {
    let ((left, right), mut buffer) = (neighbours(world), [9_i32; 4]);
    let status = world.sendrecv(&[1_i32, 2], right, 0, &mut buffer, left, 0)?;
    assert_eq!((buffer, status.count), ([1, 2, 9, 9], 2));
    Ok(())
}

fn empty_messages_match_like_any_other(world: &Comm) -> Result<()> {
    let send = |to| {
        world.send_eager(&[0.0_f64; 0], to, 1)?;
        world.send(&Vec::<f64>::new(), to, 2)
    };
    between_ends(world, send, |from| {
        let status = world.recv(&mut [0.0_f64; 0], from, ANY)?;
        assert_eq!((status.tag, status.count), (1, 0));
        let (nothing, status) = world.recv_vec::<f64>(ANY, ANY)?;
        assert_eq!((nothing.len(), status.source, status.tag), (0, from, 2));
        Ok(())
    })
}

fn none_completes_at_once(world: &Comm) -> Result<()> {
    let mut kept = [3_u8; 2];
    world.send(&kept, None, 0)?;
    assert_eq!(world.recv(&mut kept, None, 0)?.count, 0);
    assert_eq!(world.sendrecv(&1_u8, None, 0, &mut kept, None, ANY)?.count, 0);
    assert_eq!(kept, [3, 3]);
    assert!(world.recv_vec::<u8>(None, 0)?.0.is_empty());
    assert_eq!(world.irecv(vec![1_u8], None, 0)?.wait()?.1.count, 0);
    world.isend(vec![1_u8], None, 0)?.wait().map(drop)
}

fn a_rank_can_send_to_itself(world: &Comm) -> Result<()> {
    let me = world.rank();
    world.send_eager(&1_u32, me, 0)?;
    assert_eq!(world.recv_vec::<u32>(me, 0)?.0, [1]);

    let receive = world.irecv(vec![0_u8; LARGE], me, 0)?;
    world.send(&pattern(LARGE, 1), me, 0)?;
    let (large, _) = receive.wait()?;
    let send = world.isend(large, me, 0)?;
    assert!(world.recv_vec::<u8>(ANY, ANY)?.0 == pattern(LARGE, 1));
    send.wait().map(drop)
}

fn tags_choose_among_waiting_messages(world: &Comm) -> Result<()> {
    let (left, right) = neighbours(world);
    let tags = [0, 1, 32_768, 1 << 31, u32::MAX - 1, u32::MAX];
    tags.iter().try_for_each(|&tag| world.send_eager(&tag, right, tag))?;
    for &tag in tags.iter().rev() {
        let (got, status) = world.recv_vec::<u32>(left, tag)?;
        assert_eq!((got[0], status.tag), (tag, tag));
    }
    Ok(())
}

fn wildcards_keep_each_senders_order(world: &Comm) -> Result<()> {
    const EACH: u32 = 200;
    (0..EACH).try_for_each(|number| world.send_eager(&number, 0, number % 3))?;
    if world.rank() == 0 {
        let mut next = vec![0; world.size()];
        while let Some(behind) = next.iter().position(|&number| number < EACH) {
            let mut number = 0_u32;
            let status = match next.iter().sum::<u32>() % 3 {
                0 => world.recv(&mut number, ANY, ANY)?,
                1 => world.recv(&mut number, behind, ANY)?,
                _ => world.recv(&mut number, behind, next[behind] % 3)?,
            };
            assert_eq!((number, status.tag), (next[status.source], number % 3));
            next[status.source] += 1;
        }
    }
    Ok(())
}

fn small_messages_do_not_overtake_large_ones(world: &Comm) -> Result<()> {
    let ((left, right), lengths) = (neighbours(world), [LARGE, 1, 70_000, 0, 5_000, 8]);
    let send = |len| world.isend(pattern(len, world.rank()), right, 0);
    let sends = lengths.into_iter().map(send).collect::<Result<Vec<_>>>()?;
    for len in lengths {
        assert!(world.recv_vec::<u8>(left, 0)?.0 == pattern(len, left));
    }
    pcdp::wait_all(sends).map(drop)
}

fn a_probe_describes_a_message_and_leaves_it(world: &Comm) -> Result<()> {
    let (left, right) = neighbours(world);
    for count in [3, LARGE / 8] {
        let send = world.isend(vec![1.0_f64; count], right, 4)?;
        while world.iprobe(left, 4)?.is_none() {
            std::thread::yield_now();
        }
        assert!(world.iprobe(ANY, 5)?.is_none());
        let status = world.probe(ANY, ANY)?;
        assert_eq!((status.source, status.tag, status.count), (left, 4, count));
        assert_eq!(world.recv_vec::<f64>(left, 4)?.0.len(), count);
        send.wait()?;
    }
    Ok(())
}

fn eager_sends_of_16_kib_cross(world: &Comm) -> Result<()> {
    let (left, right) = neighbours(world);
    (0..100).try_for_each(|seed| world.send_eager(&pattern(16 << 10, seed), right, 0))?;
    for seed in 0..100 {
        assert!(world.recv_vec::<u8>(left, 0)?.0 == pattern(16 << 10, seed));
    }
    Ok(())
}
