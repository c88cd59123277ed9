//! `Serialized`: any thread may communicate, but one at a time, here by holding a mutex. Two calls
//! that overlap are an error that names both lines.
//!
//!     pcdprun -n 3 target/release/examples/threads_serialized

use std::sync::Mutex;
use std::thread;

use pcdp::{ANY, Threading};

const THREADS: u32 = 2;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init_with(Threading::Serialized)?;

    if world.rank() == 0 {
        for _ in 0..THREADS as usize * (world.size() - 1) {
            let (text, status) = world.recv_obj::<String>(ANY, 0)?;
            println!("rank {}, {text}", status.source);
        }
        return Ok(());
    }

    let turn = &Mutex::new(world.share()?);
    let report = move |id| turn.lock().expect("no panic").send_obj(&format!("thread {id}"), 0, 0);
    thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|id| scope.spawn(move || report(id))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("no panic"))
    })
}
