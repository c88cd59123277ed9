//! A sum on two levels: the ranks share the range, and each halves its share with `rayon::join`.
//!
//!     pcdprun -n 4 target/release/examples/rayon_fork_join

use std::ops::Range;

const TERMS: usize = 1_000_000;
const SEQUENTIAL: usize = 10_000;

fn sum(terms: Range<usize>) -> f64 {
    if terms.len() <= SEQUENTIAL {
        return terms.map(|n| 1.0 / ((n + 1) as f64).powi(2)).sum();
    }
    let middle = terms.start.midpoint(terms.end);
    let (left, right) = rayon::join(|| sum(terms.start..middle), || sum(middle..terms.end));
    left + right
}

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;

    let mine = sum(world.block(TERMS));
    let total = world.allreduce_value(mine, pcdp::Sum)?;

    if world.rank() == 0 {
        println!("pi is about {:.5}", (6.0 * total).sqrt());
    }
    Ok(())
}
