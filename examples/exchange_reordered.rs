//! Pairs of ranks swap values. If both sent first, each would wait for the other to receive. The
//! first cure is to reorder: one sends and then receives, the other receives and then sends.
//!
//!     pcdprun -n 2 target/release/examples/exchange_reordered

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let rank = world.rank();
    // An odd rank out has no partner, and calls with `None` do nothing.
    let partner = Some(rank ^ 1).filter(|&partner| partner < world.size());

    let mine = 100 + rank as u64;
    let mut theirs = mine;
    if rank.is_multiple_of(2) {
        world.send(&mine, partner, 0)?;
        world.recv(&mut theirs, partner, 0)?;
    } else {
        world.recv(&mut theirs, partner, 0)?;
        world.send(&mine, partner, 0)?;
    }
    println!("rank {rank} now has {theirs}");
    Ok(())
}
