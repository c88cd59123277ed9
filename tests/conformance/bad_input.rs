//! Misuse gets an error that names its cause and its line, and the job can go on.

use pcdp::{Comm, Result, Sum};
use pcdp_test_support::Job;

use crate::suite::{LARGE, everywhere, fails, jobs, neighbours};

#[test]
fn bad_input_is_a_clear_error() {
    everywhere(checks![
        a_rank_out_of_range,
        a_root_out_of_range,
        a_short_buffer,
        a_wrong_type,
        objects_and_elements_mixed_up,
        an_object_that_does_not_decode,
        a_result_of_another_length,
        a_second_init,
    ]);
}

fn a_rank_out_of_range(world: &Comm) -> Result<()> {
    for bad in [world.size(), 1 << 32, usize::MAX] {
        let words = &[&*format!("rank {}", world.rank()), &bad.to_string()];
        fails(world.send(&1_u8, bad, 0), words);
        fails(world.send_eager(&1_u8, Some(bad), 0), words);
        fails(world.send_obj(&1, bad, 0), words);
        fails(world.recv(&mut 1_u8, bad, 0), words);
        fails(world.recv_vec::<u8>(bad, 0), words);
        fails(world.recv_obj::<u8>(bad, 0), words);
        fails(world.sendrecv(&1_u8, bad, 0, &mut 1_u8, 0, 0), words);
        fails(world.sendrecv(&1_u8, 0, 0, &mut 1_u8, bad, 0), words);
        fails(world.probe(bad, 0), words);
        fails(world.iprobe(bad, 0), words);
        fails(world.isend(vec![1_u8], bad, 0).map(drop), words);
        fails(world.irecv(vec![1_u8], bad, 0).map(drop), words);
        fails(world.scope(|s| s.isend(&1_u8, bad, 0).map(drop)), words);
    }
    world.barrier()?;
    assert!(world.iprobe(pcdp::ANY, 0)?.is_none(), "a call that failed sent something");
    Ok(())
}

fn a_root_out_of_range(world: &Comm) -> Result<()> {
    let bad = world.size();
    let words = &["root", &bad.to_string()];
    fails(world.bcast(&mut 1_u8, bad), words);
    fails(world.bcast_obj(&mut 1, bad), words);
    fails(world.reduce(&1_u8, &mut 1_u8, Sum, bad), words);
    Ok(())
}

/// Sends `message` round the ring for `receive` to fail on, and checks that the sender is released
/// and the next message is unharmed.
fn refused<T: pcdp::Element>(world: &Comm, message: Vec<T>, receive: impl Fn(usize)) -> Result<()> {
    let (left, right) = neighbours(world);
    let send = world.isend(message, right, 0)?;
    receive(left);
    send.wait()?;
    let mut next = 0_u8;
    world.sendrecv(&5_u8, right, 0, &mut next, left, 0)?;
    assert_eq!(next, 5);
    Ok(())
}

fn a_short_buffer(world: &Comm) -> Result<()> {
    for len in [11, LARGE / 4] {
        let (sent, room) = (len.to_string(), (len - 1).to_string());
        refused(world, vec![1_u32; len], |from| {
            let mut buffer = vec![0_u32; len];
            fails(world.recv(&mut buffer[..len - 1], from, 0), &[&sent, &room, "u32"]);
            assert_eq!(buffer[len - 1], 0);
        })?;
        refused(world, vec![1_u32; len], |from| {
            fails(world.irecv(vec![0_u32; len - 1], from, 0).unwrap().wait(), &[&sent, &room]);
        })?;
    }
    Ok(())
}

fn a_wrong_type(world: &Comm) -> Result<()> {
    let (me, sender) = (format!("rank {}", world.rank()), format!("rank {}", neighbours(world).0));
    let words = &["f64", "i64", &me, &sender];
    for len in [1, LARGE / 8] {
        refused(world, vec![1.0_f64; len], |from| {
            let mut buffer = vec![0_i64; len];
            fails(world.recv(&mut buffer, from, 0), words);
            assert!(buffer == vec![0; len]);
        })?;
        refused(world, vec![1.0_f64; len], |from| fails(world.recv_vec::<i64>(from, 0), words))?;
    }
    refused(world, vec![1.0_f64], |from| {
        let mut one = 0_i64;
        fails(world.scope(|s| s.irecv(&mut one, from, 0).map(drop)), words);
    })
}

fn objects_and_elements_mixed_up(world: &Comm) -> Result<()> {
    refused(world, vec![1_u8], |from| fails(world.recv_obj::<u8>(from, 0), &["object", "u8"]))?;
    let (left, right) = neighbours(world);
    let send = world.isend_obj(&1_u8, right, 0)?;
    fails(world.recv_vec::<u8>(left, 0), &["object", "u8"]);
    send.wait().map(drop)
}

fn an_object_that_does_not_decode(world: &Comm) -> Result<()> {
    let (left, right) = neighbours(world);
    let send = |number: u64| world.isend_obj(&number, right, 0);
    let sends = [send(2)?, send(2)?, send(2)?, send(u64::MAX)?, send(3 << 30)?];
    fails(world.recv_obj::<bool>(left, 0), &["bool"]);
    fails(world.recv_obj::<u32>(left, 0), &["u32", "4 bytes"]);
    fails(world.irecv_obj::<u128>(left, 0)?.wait(), &["u128"]);
    // Read as lengths, these ask for more than there is.
    fails(world.recv_obj::<Vec<u64>>(left, 0), &["Vec"]);
    fails(world.recv_obj::<String>(left, 0), &["String"]);
    pcdp::wait_all(sends).map(drop)
}

fn a_result_of_another_length(world: &Comm) -> Result<()> {
    fails(world.allreduce(&[1_u8; 13], &mut [0_u8; 12], Sum), &["13", "12"]);
    Ok(())
}

fn a_second_init(_: &Comm) -> Result<()> {
    fails(pcdp::init().map(drop), &["init"]);
    Ok(())
}

#[test]
fn init_after_the_last_comm_has_gone_is_an_error() {
    let again = || {
        drop(pcdp::init()?);
        fails(pcdp::init().map(drop), &["init"]);
        Ok(())
    };
    Job::new(2).run(again).success();
}

#[test]
fn an_error_from_main_is_a_sentence() {
    let outcome = Job::new(2).example("broadcast_reduce", &[]).exits(1);
    assert!(!outcome.says("examples/broadcast_reduce.rs:").says("root").stderr.contains('{'));
}

#[test]
fn abort_ends_every_rank_with_its_status() {
    for job in jobs(3) {
        let outcome = job.run(|| {
            let world = pcdp::init()?;
            if world.rank() == 1 {
                world.abort(7);
            }
            Ok(world.barrier()?)
        });
        outcome.exits(7).says("rank 1").says(file!());
    }
}

#[test]
fn ranks_that_disagree_on_a_collective_fail_the_job() {
    let disagreements: [fn(&Comm, bool) -> Result<()>; 6] = [
        |world, odd| world.bcast(&mut 0_u8, odd.into()),
        |world, odd| world.bcast(&mut vec![0_u8; 1 + usize::from(odd)], 0),
        |world, odd| if odd { world.bcast(&mut 0_i64, 0) } else { world.bcast(&mut 0.0_f64, 0) },
        |world, odd| if odd { world.barrier() } else { world.allreduce(&0_u8, &mut 0_u8, Sum) },
        |world, odd| if odd { Ok(()) } else { world.bcast(&mut 0_u8, 0) },
        |world, odd| match odd {
            true => world.allreduce(&0_u8, &mut 0_u8, pcdp::Max),
            false => world.allreduce(&0_u8, &mut 0_u8, Sum),
        },
    ];
    for (index, disagreement) in disagreements.into_iter().enumerate() {
        for job in jobs(2) {
            let outcome = job.run(|| {
                let world = pcdp::init()?;
                Ok(disagreement(&world, world.rank() == 1)?)
            });
            assert!(outcome.status != 0, "disagreement {index}, {job:?}: {outcome}");
            outcome.says(file!());
        }
    }
}
