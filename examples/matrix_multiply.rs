//! C = A × B. Rank 0 broadcasts B and deals out the rows of A; each rank returns its rows of C.
//!
//!     pcdprun -n 4 target/release/examples/matrix_multiply [N]

use std::num::NonZero;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let size = world.size();
    let argument = std::env::args().nth(1).unwrap_or("6".into());
    let n = argument.parse::<NonZero<usize>>().map_err(pcdp::Error::other)?.get();
    // Matrices are stored row by row, so a rank's rows are one slice.
    let rows_of = |rank: usize| n * rank / size * n..n * (rank + 1) / size * n;

    if world.rank() == 0 {
        let a = matrix(n, |i, j| (i + 2 * j) as f64);
        let mut b = matrix(n, |i, j| i as f64 - j as f64 / 4.0);
        world.bcast(&mut b, 0)?;
        for worker in 1..size {
            world.send(&a[rows_of(worker)], worker, 0)?;
        }
        let mut c = multiply(&a[rows_of(0)], &b, n);
        c.resize(n * n, 0.0);
        for worker in 1..size {
            world.recv(&mut c[rows_of(worker)], worker, 0)?;
        }
        c.chunks(n).for_each(|row| println!("{row:?}"));
    } else {
        let mut b = vec![0.0_f64; n * n];
        world.bcast(&mut b, 0)?;
        let (rows, _) = world.recv_vec::<f64>(0, 0)?;
        world.send(&multiply(&rows, &b, n), 0, 0)?;
    }
    Ok(())
}

fn matrix(n: usize, entry: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    (0..n * n).map(|at| entry(at / n, at % n)).collect()
}

fn multiply(rows: &[f64], b: &[f64], n: usize) -> Vec<f64> {
    let mut product = vec![0.0; rows.len()];
    for (row, out) in rows.chunks(n).zip(product.chunks_mut(n)) {
        for (a, b_row) in row.iter().zip(b.chunks(n)) {
            out.iter_mut().zip(b_row).for_each(|(c, b)| *c += a * b);
        }
    }
    product
}
