//! A manager hands out tasks of uneven size. With `wait_any` it serves whichever worker finishes
//! first, so a slow task holds up nobody else.
//!
//!     pcdprun -n 4 target/release/examples/manager

use std::ops::Range;

use pcdp::Comm;

const MANAGER: usize = 0;
const TASK: u32 = 1;
const RESULT: u32 = 2;
const LIMIT: u64 = 100_000;
const TASK_LEN: u64 = 2_500;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;

    if world.rank() == MANAGER {
        println!("{} primes below {LIMIT}", manage(&world)?);
    } else {
        while let (Some(task), _) = world.recv_obj::<Option<Range<u64>>>(MANAGER, TASK)? {
            world.send(&count_primes(task), MANAGER, RESULT)?;
        }
    }
    Ok(())
}

fn manage(world: &Comm) -> pcdp::Result<u64> {
    let mut tasks = (0..LIMIT / TASK_LEN).map(|n| n * TASK_LEN..(n + 1) * TASK_LEN);
    // Sends a worker the next task, or `None` to stop it, and starts to receive the result.
    let mut assign = |worker: usize| {
        let task = tasks.next();
        world.send_obj(&task, worker, TASK)?;
        task.map(|_| world.irecv(vec![0_u64], worker, RESULT)).transpose()
    };

    let mut pending = (1..world.size()).map(&mut assign).collect::<pcdp::Result<Vec<_>>>()?;
    let mut primes = 0;
    while let Some((index, count, status)) = pcdp::wait_any(&mut pending)? {
        primes += count[0];
        pending[index] = assign(status.source)?;
    }
    // Tasks are left only if there are no workers.
    Ok(primes + tasks.map(count_primes).sum::<u64>())
}

fn count_primes(numbers: Range<u64>) -> u64 {
    let is_prime = |&n: &u64| n >= 2 && (2..=n.isqrt()).all(|d| !n.is_multiple_of(d));
    numbers.filter(is_prime).count() as u64
}
