//! One message with more elements than 32 bits can count.

use std::time::Instant;

use pcdp_test_support::{Job, TRANSPORTS};

#[test]
#[ignore = "needs 10 GB of memory"]
fn five_gigabytes_arrive_in_one_message() {
    const BYTES: usize = 5_000_000_000;
    // A prime period, so that a piece at a wrapped offset shows.
    let period: Vec<u8> = (0..1_000_003_usize).map(|at| (at % 251 + at / 251) as u8).collect();
    for transport in TRANSPORTS {
        let rank = || {
            let (world, mut data) = (pcdp::init()?, vec![1_u8; BYTES]);
            if world.rank() == 0 {
                data.chunks_mut(period.len())
                    .for_each(|it| it.copy_from_slice(&period[..it.len()]));
                world.barrier()?;
                return Ok(world.send(&data, 1, 0)?);
            }
            world.barrier()?;
            let start = Instant::now();
            assert_eq!(world.recv(&mut data, 0, 0)?.count, BYTES);
            let (took, extra) = (start.elapsed(), crate::kilobytes("VmHWM") - (BYTES >> 10));
            assert!(data.chunks(period.len()).all(|it| *it == period[..it.len()]));
            println!("{transport}: {took:.2?}, with {extra} KiB beside the buffer");
            assert!(extra < 64 << 10);
            Ok(())
        };
        let job = Job::new(2).transport(transport).flags(["--timeout", "600"]);
        job.drive(rank, crate::patiently).success();
    }
}
