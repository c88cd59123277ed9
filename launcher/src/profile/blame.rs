//! Finds the ranks that waiting goes back to.
//!
//! A rank that was waited for may itself have been waiting, as most are in a collective or a
//! pipeline. So it keeps the blame only as far as it waited less, and passes the rest on.

use std::collections::BTreeMap;

/// Ranks with a smaller share of the waiting are not worth naming.
const LEAST_SHARE: f64 = 0.1;
const MOST_NAMED: usize = 3;
/// The most times that any blame is passed on, over all pairs of ranks.
const MOST_STEPS: usize = 20_000_000;

/// Nanoseconds of waiting, by the rank that waited and the rank that it waited for.
#[derive(Default)]
pub struct Waits(BTreeMap<(usize, Option<usize>), i64>);

/// Ranks with their shares of some waiting, the largest first.
pub type Shares = Vec<(usize, f64)>;

impl Waits {
    pub fn add(&mut self, rank: usize, awaited: Option<usize>, time: i64) {
        if time > 0 {
            *self.0.entry((rank, awaited)).or_default() += time;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(&(rank, awaited), &time)| self.add(rank, awaited, time));
    }

    fn edges(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.0.iter().filter_map(|(&(rank, awaited), &time)| Some((rank, awaited?, time as f64)))
    }

    fn shares(&self, blame: Vec<f64>, most: impl Fn(usize) -> f64) -> Shares {
        let total = self.0.values().sum::<i64>().max(1) as f64;
        let notable = blame.into_iter().enumerate().filter(|(_, it)| it / total >= LEAST_SHARE);
        let mut shares: Shares =
            notable.map(|(rank, it)| (rank, it.min(most(rank)) / total)).collect();
        shares.retain(|&(_, share)| share >= LEAST_SHARE);
        shares.sort_by(|a, b| b.1.total_cmp(&a.1));
        shares.truncate(MOST_NAMED);
        shares
    }

    /// The ranks that were waited for most, in a job of `size`.
    pub fn awaited(&self, size: usize) -> Shares {
        let mut blame = vec![0.0; size];
        self.edges().for_each(|(_, awaited, time)| blame[awaited] += time);
        self.shares(blame, |_| f64::MAX)
    }

    /// The ranks that most of the waiting goes back to.
    pub fn causes(&self, size: usize) -> Shares {
        let mut waited = vec![0.0; size];
        self.0.iter().for_each(|(&(rank, _), &time)| waited[rank] += time as f64);
        let edges: Vec<_> = self.edges().collect();
        let (mut blame, mut passing) = (vec![0.0; size], waited.clone());
        let negligible = waited.iter().sum::<f64>() / 1000.0;
        for _ in 0..(4 * size).min(MOST_STEPS / (edges.len() + size)).max(1) {
            let passed = std::mem::replace(&mut passing, vec![0.0; size]);
            for &(rank, awaited, time) in &edges {
                let part = passed[rank] * time / waited[rank];
                let explained = (waited[awaited] / waited[rank]).min(1.0);
                blame[awaited] += part * (1.0 - explained);
                passing[awaited] += part * explained;
            }
            if passing.iter().sum::<f64>() <= negligible {
                break;
            }
        }
        // Round a cycle, blame piles up on whoever waited least, by however little.
        self.shares(blame, |rank| waited.iter().map(|it| (it - waited[rank]).max(0.0)).sum())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waits(edges: impl IntoIterator<Item = (usize, usize, i64)>) -> Waits {
        let mut waits = Waits::default();
        edges.into_iter().for_each(|(rank, awaited, time)| waits.add(rank, Some(awaited), time));
        waits
    }

    #[test]
    fn waiting_along_a_pipeline_goes_back_to_its_head() {
        let waits = waits((1..256).map(|rank| (rank, rank - 1, 1000 + rank as i64)));
        let causes = waits.causes(256);
        assert!(matches!(causes[..], [(0, share)] if share > 0.8), "{causes:?}");
        assert_eq!(waits.awaited(256), []);
    }

    #[test]
    fn ranks_that_wait_for_each_other_alike_are_not_blamed() {
        assert_eq!(waits([(0, 1, 1000), (1, 0, 900)]).causes(2), []);
    }
}
