//! Jacobi's method for the heat in a square plate whose top edge is held at 1 and the others at 0.
//! Each rank has a block of the plate, and updates the inside of it while the edges travel.
//!
//!     pcdprun -n 4 target/release/examples/jacobi [SIDE [STEPS [FILE.npy]]]

use std::ops::Range;

use pcdp::{Max, View};

const TOLERANCE: f64 = 1e-6;
const STEPS_BETWEEN_CHECKS: usize = 10;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let (side, limit) = (argument(1, 64)?, argument(2, 1000)?);

    let grid = world.cart([0, 0], [false, false])?;
    let [rows, columns] = grid.block([side, side]);
    let (h, w) = (rows.len(), columns.len());
    let mut halo = grid.halo::<f64>([h + 2, w + 2], 1)?;

    let is_hot = |at| rows.start == 0 && at < w + 2;
    let mut old: Vec<f64> = (0..(h + 2) * (w + 2)).map(|at| is_hot(at).into()).collect();
    let mut new = old.clone();

    world.barrier()?;
    let timer = world.timer();
    let (mut steps, mut change) = (0, f64::INFINITY);
    while steps < limit && change > TOLERANCE {
        let exchange = halo.start(&old)?;
        relax(&old, &mut new, w, 2..h, 2..w);
        exchange.finish(&mut old)?;
        for edge in [1, h] {
            relax(&old, &mut new, w, edge..edge + 1, 1..w + 1);
        }
        relax_sides(&old, &mut new, w, 2..h);
        std::mem::swap(&mut old, &mut new);
        steps += 1;
        if steps % STEPS_BETWEEN_CHECKS == 0 {
            change = grid.allreduce_value(largest_change(&old, &new, h, w), Max)?;
        }
    }
    let timing = timer.elapsed()?;

    let plate = View::new(&old, [h + 2, w + 2]).slice([1..h + 1, 1..w + 1]);
    let heat = grid.exact_sum(plate.to_vec())?;
    if let Some(path) = std::env::args_os().nth(3) {
        grid.write_npy(path, [side, side], &plate)?;
    }
    if world.rank() == 0 {
        println!("{steps} steps, last change {change:e}, heat {heat}");
        eprintln!("time: {timing}");
    }
    Ok(())
}

/// Sets some cells of `new` to the mean of their neighbours. Rows hold `w` cells and two ghosts.
fn relax(old: &[f64], new: &mut [f64], w: usize, rows: Range<usize>, columns: Range<usize>) {
    let length = columns.len();
    for at in rows.map(|row| row * (w + 2) + columns.start) {
        let run = |start: usize| &old[start..start + length];
        let (up, down, left, right) = (run(at - w - 2), run(at + w + 2), run(at - 1), run(at + 1));
        let cells = &mut new[at..at + length];
        for i in 0..length {
            cells[i] = (up[i] + down[i] + left[i] + right[i]) / 4.0;
        }
    }
}

/// The same for the first and last cell of some rows.
fn relax_sides(old: &[f64], new: &mut [f64], w: usize, rows: Range<usize>) {
    for row in rows {
        let line = |row: usize| &old[row * (w + 2)..][..w + 2];
        let (up, here, down) = (line(row - 1), line(row), line(row + 1));
        for i in [1, w] {
            new[row * (w + 2) + i] = (up[i] + down[i] + here[i - 1] + here[i + 1]) / 4.0;
        }
    }
}

fn largest_change(old: &[f64], new: &[f64], h: usize, w: usize) -> f64 {
    let mut largest = 0.0;
    for at in (1..=h).map(|row| row * (w + 2) + 1) {
        for (old, new) in old[at..][..w].iter().zip(&new[at..][..w]) {
            let change = (old - new).abs();
            largest = if change > largest { change } else { largest };
        }
    }
    largest
}

fn argument(position: usize, default: usize) -> pcdp::Result<usize> {
    std::env::args().nth(position).map_or(Ok(default), |n| n.parse().map_err(pcdp::Error::other))
}
