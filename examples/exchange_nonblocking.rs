//! Pairs of ranks swap values with `isend` and `irecv`, which start a transfer and return. Each
//! request owns its buffer until `wait` gives it back, so nothing can touch it in between.
//!
//!     pcdprun -n 2 target/release/examples/exchange_nonblocking

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let rank = world.rank();
    // An odd rank out has no partner, and calls with `None` do nothing.
    let partner = Some(rank ^ 1).filter(|&partner| partner < world.size());

    let mine = vec![100 + rank as u64];
    let receive = world.irecv(mine.clone(), partner, 0)?;
    let send = world.isend(mine, partner, 0)?;
    // Work that needs neither buffer can go here.
    let (theirs, _) = receive.wait()?;
    send.wait()?;
    println!("rank {rank} now has {}", theirs[0]);
    Ok(())
}
