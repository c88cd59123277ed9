//! Buffers that are sent by giving them up.

use pcdp::{ANY, Comm, Error, Result, Threading};
use pcdp_test_support::Job;

use crate::suite::{LARGE, between_ends, everywhere, fails, neighbours, pattern, run};

#[test]
fn handed_buffers_arrive_whole() {
    everywhere(checks![
        a_buffer_goes_round_the_ring_and_grows,
        any_receive_takes_one_and_order_holds,
        a_wrong_type_is_an_error,
        nobody_gives_an_empty_buffer,
    ]);
}

fn a_buffer_goes_round_the_ring_and_grows(world: &Comm) -> Result<()> {
    let ((left, right), rank) = (neighbours(world), world.rank());
    let mut buffer = match rank {
        0 => world.shared_vec::<[u64; 3]>(1000)?,
        _ => world.take_over(left, 0)?.0,
    };
    buffer.extend_from_slice(&[[rank as u64; 3]; 700])?;
    world.hand_over(buffer, right, 0)?;
    if rank == 0 {
        let (buffer, status) = world.take_over::<[u64; 3]>(left, 0)?;
        let added = (0..world.size() as u64).flat_map(|rank| [[rank; 3]; 700]);
        assert!(buffer.iter().copied().eq([[0; 3]; 1000].into_iter().chain(added)));
        assert_eq!((status.source, status.count), (left, buffer.len()));
    }
    Ok(())
}

fn any_receive_takes_one_and_order_holds(world: &Comm) -> Result<()> {
    const LENGTHS: [usize; 4] = [0, 1, 257, LARGE];
    let send = |to| {
        for (seed, length) in LENGTHS.repeat(3).into_iter().enumerate() {
            let mut buffer = world.shared_vec(0)?;
            buffer.extend_from_slice(&pattern(length, seed))?;
            world.send_eager(&buffer, to, 1)?;
            world.hand_over(buffer, to, 2)?;
        }
        Ok(())
    };
    between_ends(world, send, |from| {
        for (seed, length) in LENGTHS.repeat(3).into_iter().enumerate() {
            for tag in [1, 2] {
                let (bytes, status) = match seed / LENGTHS.len() {
                    0 => world.recv_vec(from, ANY)?,
                    1 => world.irecv(vec![0; length], from, ANY)?.wait()?,
                    _ => world.take_over(from, ANY).map(|(it, status)| (it.to_vec(), status))?,
                };
                assert!(status.tag == tag && bytes == pattern(length, seed));
            }
        }
        Ok(())
    })
}

fn a_wrong_type_is_an_error(world: &Comm) -> Result<()> {
    let send = |to| (0..3).try_for_each(|_| world.hand_over(world.shared_vec::<f64>(4)?, to, 0));
    between_ends(world, send, |from| {
        fails(world.take_over::<u64>(from, 0), &["4 f64", "u64", "hand_over"]);
        fails(world.take_over::<[f64; 3]>(from, 0), &["4 f64", "3 f64"]);
        fails(world.recv(&mut [0.0_f64; 2], from, 0), &["4 f64", "2 f64"]);
        Ok(())
    })
}

fn nobody_gives_an_empty_buffer(world: &Comm) -> Result<()> {
    world.hand_over(world.shared_vec::<f64>(4)?, None, 0)?;
    let (mut buffer, status) = world.take_over::<f64>(None, 0)?;
    assert_eq!((buffer.len(), status.count), (0, 0));
    buffer.resize(2, 1.5)?;
    assert_eq!((buffer.pop(), &*buffer), (Some(1.5), &[1.5][..]));
    Ok(())
}

#[test]
fn shared_memory_is_reused_and_running_out_is_an_error() {
    let job = Job::new(2).flags(["--shared-limit", "4M"]);
    run([job].into_iter(), Threading::Funneled, checks![the_limit_holds]);
}

fn the_limit_holds(world: &Comm) -> Result<()> {
    // Many times the limit in all, in sizes that do not fit beside each other.
    for length in [1 << 20, 4 << 20, 300, 2 << 20].repeat(10) {
        if world.rank() == 0 {
            let mut buffer = world.shared_vec::<u8>(length)?;
            assert!(buffer.iter().step_by(97).all(|&byte| byte == 0));
            buffer.fill(1);
            world.hand_over(buffer, 1, 0)?;
        } else {
            let (buffer, _) = world.take_over::<u8>(0, 0)?;
            assert_eq!(buffer.last(), Some(&1));
        }
        world.barrier()?;
    }
    // The whole heap fits only once, so this also shows that nothing is copied.
    if world.rank() == 0 {
        world.hand_over(world.shared_vec::<u8>(4 << 20)?, 1, 0)?;
        fails(world.shared_vec::<u8>(1), &["rank 0", "no room", "--shared-limit"]);
        world.barrier()
    } else {
        let (mut buffer, _) = world.take_over::<u8>(0, 0)?;
        assert!(matches!(buffer.push(1), Err(Error::OutOfMemory(_))));
        assert_eq!(buffer.len(), 4 << 20);
        fails(world.shared_vec::<u64>(usize::MAX), &["rank 1", "no room"]);
        world.barrier()
    }
}
