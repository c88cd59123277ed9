//! Puts every host's ticks on one time line, in nanoseconds.
//!
//! Looks at each host's clock, before and after the job, give its offset and its drift to within
//! half a round trip. The messages then correct that, since none arrives before it is sent.

use std::collections::{BTreeSet, HashMap};

use pcdp_journal::Reading;

use super::timeline::Arrow;

/// One look at a host's clock.
#[derive(Clone, Copy)]
pub struct Exchange {
    /// What it said.
    there: i64,
    /// How far the head's clock was ahead of it.
    offset: i64,
    /// How wrong that can be.
    doubt: i64,
}

impl Exchange {
    pub fn new(asked: i64, there: i64, heard: i64) -> Self {
        Self { there, offset: asked.midpoint(heard) - there, doubt: (heard - asked) / 2 }
    }

    pub fn or_quicker(self, other: Self) -> Self {
        if other.doubt < self.doubt { other } else { self }
    }
}

/// Turns one host's ticks into the head's time.
#[derive(Clone, Copy)]
pub struct Scale {
    ticks: u64,
    time: i64,
    tick: f64,
}

impl Scale {
    /// From the host's first and last readings of both its clocks, and the looks at it.
    pub fn new(first: Reading, last: Reading, exchanges: &[Exchange]) -> Self {
        let Reading { ticks, nanoseconds: start } = first;
        let tick =
            (last.nanoseconds - start) as f64 / last.ticks.saturating_sub(ticks).max(1) as f64;
        let (Some(early), Some(late)) = (exchanges.first(), exchanges.last()) else {
            return Self { ticks, time: start, tick };
        };
        // Only the change that the doubts cannot explain is drift.
        let (change, doubt) = (late.offset - early.offset, early.doubt + late.doubt);
        let drift = (change - change.clamp(-doubt, doubt)) as f64;
        let drift = drift / (late.there - early.there).max(1) as f64;
        let best = late.or_quicker(*early);
        let time = start + best.offset + ((start - best.there) as f64 * drift) as i64;
        Self { ticks, time, tick: tick * (1.0 + drift) }
    }

    pub fn length(&self, ticks: u64) -> i64 {
        (ticks as f64 * self.tick) as i64
    }

    pub fn time(&self, ticks: u64) -> i64 {
        self.time.saturating_add(self.length(ticks.saturating_sub(self.ticks)))
    }
}

/// For each host, the least to add to its times so that no arrow between hosts points backwards.
/// They are all zero if no constant will do.
pub fn shifts(arrows: &[Arrow], host_of: &[u32], hosts: usize) -> Vec<i64> {
    let mut quickest = HashMap::new();
    for Arrow { sent, received, .. } in arrows {
        let pair = (host_of[sent.rank] as usize, host_of[received.rank] as usize);
        let latency = quickest.entry(pair).or_insert(i64::MAX);
        *latency = (received.time - sent.time).min(*latency);
    }
    quickest.retain(|(from, to), _| from != to);
    let mut shifts = vec![0; hosts];
    for _ in 0..hosts {
        let before = shifts.clone();
        for (&(from, to), latency) in &quickest {
            shifts[to] = shifts[to].max(shifts[from] - latency);
        }
        if shifts == before {
            return shifts;
        }
    }
    vec![0; hosts]
}

/// For one rank: from each of these times on, ascending, nothing is earlier than the time beside it.
#[derive(Clone, Default)]
pub struct Floors(Vec<(i64, i64)>);

impl Floors {
    pub fn raise(&self, time: i64) -> i64 {
        let passed = &self.0[..self.0.partition_point(|&(from, _)| from <= time)];
        passed.last().map_or(time, |&(_, floor)| floor.max(time))
    }
}

/// Holds back each receive that still comes before its send, and all that follows from it.
pub fn floors(arrows: &[Arrow], size: usize) -> Vec<Floors> {
    let mut floors = vec![Floors::default(); size];
    let mut backwards: Vec<_> =
        arrows.iter().filter(|it| it.received.time < it.sent.time).collect();
    if backwards.is_empty() {
        return floors;
    }
    // The highest floor goes first, so a send that it has reached need not be looked at again.
    backwards.sort_by_key(|arrow| -arrow.sent.time);
    let mut sends: BTreeSet<_> =
        arrows.iter().enumerate().map(|(at, it)| (it.sent.rank, it.sent.time, at)).collect();
    for arrow in backwards {
        let (floor, mut early) = (arrow.sent.time, vec![arrow.received]);
        while let Some(end) = early.pop() {
            floors[end.rank].0.push((end.time, floor));
            let raised = sends.extract_if((end.rank, end.time, 0)..(end.rank, floor, 0), |_| true);
            early.extend(raised.map(|(.., at)| arrows[at].received).filter(|it| it.time < floor));
        }
    }
    for Floors(steps) in &mut floors {
        steps.sort_unstable();
        (1..steps.len()).for_each(|at| steps[at].1 = steps[at].1.max(steps[at - 1].1));
    }
    floors
}

#[cfg(test)]
mod tests {
    use super::super::timeline::End;
    use super::*;

    fn arrow((from, sent): (usize, i64), (to, received): (usize, i64)) -> Arrow {
        let end = |rank, time| End { rank, thread: 0, time };
        Arrow { sent: end(from, sent), received: end(to, received), tag: 0, bytes: 0 }
    }

    #[test]
    fn a_clock_that_is_off_and_drifts_is_put_right() {
        // The host's clock is 5 s behind at first, gains 100 ppm, and has three ticks a nanosecond.
        let there = |here: i64| here + here / 10_000 - 5_000_000_000;
        let look = |at: i64| Exchange::new(at - 900, there(at), at + 1100);
        let reading = |at: i64| Reading { ticks: 3 * there(at) as u64, nanoseconds: there(at) };
        let (start, end) = (10_000_000_000, 3_610_000_000_000);
        let scale = Scale::new(reading(start), reading(end), &[look(start), look(end)]);
        for at in [start, end / 2, end] {
            assert!((scale.time(reading(at).ticks) - at).abs() < 3000);
        }
    }

    #[test]
    fn hosts_are_shifted_along_a_chain_of_messages() {
        let arrows = [arrow((0, 100), (1, 70)), arrow((1, 80), (2, 75)), arrow((2, 90), (0, 200))];
        assert_eq!(shifts(&arrows, &[0, 1, 2], 3), [0, 30, 35]);
    }

    #[test]
    fn no_arrow_points_backwards_even_where_no_shift_would_do() {
        let mut random = fastrand::Rng::with_seed(1);
        let arrows = (0..2000).map(|step| {
            let mut end = || (random.usize(..5), step * 10 + random.i64(0..200));
            arrow(end(), end())
        });
        let arrows: Vec<_> = arrows.collect();
        assert_eq!(shifts(&arrows, &[0, 1, 2, 3, 4], 5), [0; 5]);
        let floors = floors(&arrows, 5);
        let raised = |end: End| floors[end.rank].raise(end.time);
        assert!(arrows.iter().all(|it| raised(it.sent) <= raised(it.received)));
        assert!((0..21_000).map(|time| floors[0].raise(time)).is_sorted());
    }
}
