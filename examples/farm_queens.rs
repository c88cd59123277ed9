//! Counts the ways to put N queens on a board. A task is a board with its first rows filled. Near
//! the root it adds a task for each next move; deeper down it searches alone.
//!
//!     pcdprun -n 4 target/release/examples/farm_queens [N]

use pcdp::Error;
use pcdp_patterns::Farm;

const SHARED_ROWS: usize = 3;

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let n = std::env::args().nth(1).map_or(Ok(8), |n| n.parse()).map_err(Error::other)?;

    let counts = Farm::new(&world).recurse([Vec::new()], |mut queens: Vec<usize>, more| {
        if queens.len() >= SHARED_ROWS.min(n) {
            return Ok(search(&mut queens, n));
        }
        let moves = (0..n).filter(|&column| is_free(&queens, column));
        more.extend(moves.map(|column| [&queens[..], &[column]].concat()));
        Ok(0)
    })?;

    if let Some(counts) = counts {
        println!("{} ways to place {n} queens", counts.iter().sum::<u64>());
    }
    Ok(())
}

fn is_free(queens: &[usize], column: usize) -> bool {
    let mut by_distance = queens.iter().rev().zip(1..);
    by_distance.all(|(&other, rows)| other != column && other.abs_diff(column) != rows)
}

fn search(queens: &mut Vec<usize>, n: usize) -> u64 {
    let mut ways = u64::from(queens.len() == n);
    for column in 0..n {
        if is_free(queens, column) {
            queens.push(column);
            ways += search(queens, n);
            queens.pop();
        }
    }
    ways
}
