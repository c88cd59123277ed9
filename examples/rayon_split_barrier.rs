//! A barrier in two halves. Each rank writes a file, says so with `ibarrier`, and computes while
//! the others catch up. It waits only when it needs their files.
//!
//!     pcdprun -n 4 target/release/examples/rayon_split_barrier DIRECTORY

use std::fs;
use std::path::PathBuf;

use pcdp::Error;
use rayon::prelude::*;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let usage = || Error::other("usage: rayon_split_barrier DIRECTORY");
    let directory = PathBuf::from(std::env::args_os().nth(1).ok_or_else(usage)?);
    let file_of = |rank: usize| directory.join(format!("rank-{rank}.txt"));

    fs::write(file_of(world.rank()), format!("a note from rank {}", world.rank()))?;
    let written = world.ibarrier()?;

    let squares: u64 = (1..=1000_u64).into_par_iter().map(|n| n * n).sum();

    written.wait()?;
    let note = fs::read_to_string(file_of((world.rank() + 1) % world.size()))?;
    println!("rank {} computed {squares}, and read {note}", world.rank());
    Ok(())
}
