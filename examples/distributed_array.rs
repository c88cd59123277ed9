//! An array that no rank holds whole: each fills its own part with the global indices.
//!
//!     pcdprun -n 4 target/release/examples/distributed_array

const PART_LEN: usize = 5;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let rank = world.rank();

    let part: Vec<usize> = (0..PART_LEN).map(|i| PART_LEN * rank + i).collect();
    println!("rank {rank} holds {part:?}");
    Ok(())
}
