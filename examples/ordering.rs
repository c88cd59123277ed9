//! Messages from one sender match in the order sent. Messages from different senders interleave
//! in any way, so the order of this program's lines can change, but not within a sender.
//!
//!     pcdprun -n 3 target/release/examples/ordering

use pcdp::ANY;

const MESSAGES: u32 = 3;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;

    if world.rank() == 0 {
        for _ in 0..MESSAGES as usize * (world.size() - 1) {
            let mut number = 0_u32;
            let status = world.recv(&mut number, ANY, ANY)?;
            println!("from rank {}: message {number}", status.source);
        }
    } else {
        for number in 0..MESSAGES {
            world.send_eager(&number, 0, 0)?;
        }
    }
    Ok(())
}
