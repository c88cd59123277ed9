//! Non-blocking calls that own their buffers, and the ways to wait for them.

use pcdp::{ANY, Comm, Result};

use crate::suite::{LARGE, everywhere, jobs, neighbours, pattern};

#[test]
fn requests_complete_and_return_their_buffers() {
    everywhere(checks![
        wait_all_returns_buffers_in_the_order_given,
        receives_match_in_the_order_posted,
        test_is_false_until_the_message_comes,
        wait_any_returns_each_request_once,
        wait_any_starves_nobody,
        select_tells_which_of_two_types_is_ready,
        a_dropped_receive_takes_nothing,
        a_dropped_send_goes_on,
    ]);
}

fn wait_all_returns_buffers_in_the_order_given(world: &Comm) -> Result<()> {
    let (rank, ranks) = (world.rank(), 0..world.size());
    let len = |from: usize, to: usize| [1, 3_000, 100_000][(from + to) % 3];
    let mut requests = Vec::new();
    for other in ranks.clone() {
        requests.push(world.irecv(vec![0_u8; len(other, rank)], other, 0)?);
        requests.push(world.isend(pattern(len(rank, other), rank), other, 0)?);
    }
    for (other, done) in ranks.zip(pcdp::wait_all(requests)?.chunks(2)) {
        let [(received, status), (sent, _)] = done else { unreachable!() };
        assert!(*received == pattern(len(other, rank), other) && status.source == other);
        assert!(*sent == pattern(len(rank, other), rank));
    }
    Ok(())
}

fn receives_match_in_the_order_posted(world: &Comm) -> Result<()> {
    let (left, right) = neighbours(world);
    let post = |n: u32| match n * 7 % 4 {
        0 => world.irecv(vec![0_u32], left, 6),
        1 => world.irecv(vec![0_u32], ANY, 6),
        2 => world.irecv(vec![0_u32], left, ANY),
        _ => world.irecv(vec![0_u32], ANY, ANY),
    };
    let receives = (0..40).map(post).collect::<Result<Vec<_>>>()?;
    world.barrier()?;
    (0..40_u32).try_for_each(|n| world.send(&n, right, 6))?;
    assert!(pcdp::wait_all(receives)?.iter().map(|(got, _)| got[0]).eq(0..40));
    Ok(())
}

fn test_is_false_until_the_message_comes(world: &Comm) -> Result<()> {
    let (left, right) = neighbours(world);
    let receive = world.irecv(vec![0_u8; LARGE], left, 0)?;
    assert!(!receive.test());
    world.barrier()?;
    let send = world.isend(pattern(LARGE, 2), right, 0)?;
    while !(receive.test() && send.test()) {
        std::thread::yield_now();
    }
    assert!(receive.wait()?.0 == send.wait()?.0);
    Ok(())
}

fn wait_any_returns_each_request_once(world: &Comm) -> Result<()> {
    let post = |from| world.irecv(vec![0_u64], from, 0).map(Some);
    let mut pending = (0..world.size()).map(post).collect::<Result<Vec<_>>>()?;
    (0..world.size()).try_for_each(|to| world.send(&(world.rank() as u64), to, 0))?;
    for _ in 0..world.size() {
        let (index, got, status) = pcdp::wait_any(&mut pending)?.unwrap();
        assert_eq!((got[0] as usize, status.source), (index, index));
        assert!(pending[index].is_none());
    }
    assert!(pcdp::wait_any(&mut pending)?.is_none());
    pending.clear();
    assert!(pcdp::wait_any(&mut pending)?.is_none());
    Ok(())
}

/// Each request is replaced by one that is complete at once, as when a sender runs ahead.
fn wait_any_starves_nobody(world: &Comm) -> Result<()> {
    let ((left, right), mut served) = (neighbours(world), [0; 3]);
    (0..90).try_for_each(|n| world.send_eager(&0_u8, right, n % 3))?;
    world.sendrecv(&0_u8, right, 9, &mut 0_u8, left, 9)?;
    let post = |tag| world.irecv(vec![0_u8], left, tag).map(Some);
    let mut pending = vec![post(0)?, post(1)?, post(2)?];
    while let Some((index, ..)) = pcdp::wait_any(&mut pending)? {
        served[index] += 1;
        assert!(served.iter().all(|other| served[index] <= other + 2), "{served:?}");
        pending[index] = if served[index] < 30 { post(index as u32)? } else { None };
    }
    Ok(())
}

fn select_tells_which_of_two_types_is_ready(world: &Comm) -> Result<()> {
    let (left, right) = neighbours(world);
    let numbers = world.irecv(vec![0.0_f32], left, 1)?;
    let text = world.irecv_obj::<String>(left, 2)?;
    world.send_obj(&"first", right, 2)?;
    assert_eq!(pcdp::select(&[&numbers, &text])?, 1);
    assert_eq!(text.wait()?.0, "first");
    world.barrier()?;
    world.send(&2.5_f32, right, 1)?;
    assert_eq!(pcdp::select(&[&numbers])?, 0);
    assert_eq!(numbers.wait()?.0, [2.5]);
    Ok(())
}

fn a_dropped_receive_takes_nothing(world: &Comm) -> Result<()> {
    let (left, right) = neighbours(world);
    drop(world.irecv(vec![0_u32], ANY, ANY)?);
    world.barrier()?;
    world.send_eager(&8_u32, right, 0)?;
    assert_eq!(world.recv_vec::<u32>(left, 0)?.0, [8]);
    Ok(())
}

fn a_dropped_send_goes_on(world: &Comm) -> Result<()> {
    let (left, right) = neighbours(world);
    drop(world.isend(pattern(LARGE, 3), right, 0)?);
    world.barrier()?;
    assert!(world.recv_vec::<u8>(left, 0)?.0 == pattern(LARGE, 3));
    Ok(())
}

#[test]
fn a_forgotten_receive_keeps_its_buffer_and_is_reported() {
    for job in jobs(2) {
        let outcome = job.run(|| {
            let world = pcdp::init()?;
            let other = 1 - world.rank();
            std::mem::forget(world.irecv(vec![0_u8; 50_000], other, 0)?);
            let likely_reuse = vec![1_u8; 50_000];
            world.send(&vec![2_u8; 50_000], other, 0)?;
            world.barrier()?;
            assert!(likely_reuse == [1; 50_000]);
            Ok(())
        });
        outcome.success().says("never completed").says(file!());
    }
}
