//! Conjugate gradients for Poisson's equation in a cube, with a source of 1 and walls at 0.
//! With `exact`, dot products are exact sums, so any number of ranks gives the same bits.
//!
//!     pcdprun -n 4 target/release/examples/conjugate_gradient [SIDE [exact]]

use pcdp::{Error, Sum, View};

/// The square of the residual's norm must fall by this factor.
const TOLERANCE: f64 = 1e-20;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let side = std::env::args().nth(1).map_or(Ok(16), |side| side.parse().map_err(Error::other))?;
    let exact = std::env::args().nth(2).is_some_and(|word| word == "exact");

    let grid = world.cart([0; 3], [false; 3])?;
    let shape = grid.block([side; 3]).map(|range| range.len() + 2);
    let mut halo = grid.halo::<f64>(shape, 1)?;
    // Every vector has ghost cells. In `residual` and `product` they stay 0, and add to no sum.
    let dot = |a: &[f64], b: &[f64]| {
        let terms = a.iter().zip(b).map(|(a, b)| a * b);
        if exact { grid.exact_sum(terms) } else { grid.allreduce_value(terms.sum(), Sum) }
    };

    let mut solution = vec![0.0; shape.iter().product()];
    let (mut residual, mut product) = (solution.clone(), solution.clone());
    lines(shape).for_each(|at| residual[at..][..shape[2] - 2].fill(1.0));
    let mut direction = residual.clone();

    world.barrier()?;
    let timer = world.timer();
    let (mut norm, mut steps) = (dot(&residual, &residual)?, 0);
    let goal = norm * TOLERANCE;
    while norm > goal {
        halo.exchange(&mut direction)?;
        laplacian(shape, &direction, &mut product);
        let length = norm / dot(&direction, &product)?;
        solution.iter_mut().zip(&direction).for_each(|(x, d)| *x += length * d);
        residual.iter_mut().zip(&product).for_each(|(r, p)| *r -= length * p);
        let previous = std::mem::replace(&mut norm, dot(&residual, &residual)?);
        direction.iter_mut().zip(&residual).for_each(|(d, r)| *d = r + norm / previous * *d);
        steps += 1;
    }
    let timing = timer.elapsed()?;

    let inside = View::new(&solution, shape).slice(shape.map(|length| 1..length - 1));
    let total = grid.exact_sum(inside.to_vec())?;
    if world.rank() == 0 {
        println!("{steps} steps, total {total}");
        eprintln!("time: {timing}");
    }
    Ok(())
}

/// Where each line of cells starts, leaving out the ghosts.
fn lines([depth, height, width]: [usize; 3]) -> impl Iterator<Item = usize> {
    (1..depth - 1).flat_map(move |z| (1..height - 1).map(move |y| (z * height + y) * width + 1))
}

fn laplacian(shape: [usize; 3], field: &[f64], product: &mut [f64]) {
    let (length, row, plane) = (shape[2] - 2, shape[2], shape[1] * shape[2]);
    for at in lines(shape) {
        let run = |start: usize| &field[start..][..length];
        let (here, left, right) = (run(at), run(at - 1), run(at + 1));
        let (up, down, front, back) =
            (run(at - row), run(at + row), run(at - plane), run(at + plane));
        for (i, cell) in product[at..][..length].iter_mut().enumerate() {
            *cell = 6.0 * here[i] - (left[i] + right[i] + up[i] + down[i] + front[i] + back[i]);
        }
    }
}
