//! Pairs of ranks swap values with `sendrecv`, which does both at once and so needs no order.
//!
//!     pcdprun -n 2 target/release/examples/exchange_sendrecv

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let rank = world.rank();
    // An odd rank out has no partner, and calls with `None` do nothing.
    let partner = Some(rank ^ 1).filter(|&partner| partner < world.size());

    let mine = 100 + rank as u64;
    let mut theirs = mine;
    world.sendrecv(&mine, partner, 0, &mut theirs, partner, 0)?;
    println!("rank {rank} now has {theirs}");
    Ok(())
}
