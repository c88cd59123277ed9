//! C = A B, with the rows shared between the ranks, and each rank's between its threads by a
//! parallel iterator.
//!
//!     pcdprun -n 4 target/release/examples/rayon_matrix_multiply

use rayon::prelude::*;

const N: usize = 60;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let rows = world.block(N);
    let entries = rows.start * N..rows.end * N;

    let a: Vec<f64> = entries.map(|at| (at / N + at % N) as f64).collect();
    let mut b = vec![0.0; N * N];
    if world.rank() == 0 {
        b = (0..N * N).map(|at| (at / N) as f64 - (at % N) as f64).collect();
    }
    world.bcast(&mut b, 0)?;

    let mut c = vec![0.0; a.len()];
    c.par_chunks_mut(N).zip(a.par_chunks(N)).for_each(|(c_row, a_row)| {
        for (a, b_row) in a_row.iter().zip(b.chunks(N)) {
            c_row.iter_mut().zip(b_row).for_each(|(c, b)| *c += a * b);
        }
    });

    if let Some(c) = world.gatherv(&c, 0)? {
        let c = c.into_vec();
        println!("the corners are {:?}", [c[0], c[N - 1], c[N * N - N], c[N * N - 1]]);
    }
    Ok(())
}
