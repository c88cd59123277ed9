//! Deals ranks to hosts. More ranks than slots go round the hosts again.

use std::collections::{HashMap, VecDeque};

/// One entry of a host list, with the host as a number.
#[derive(Clone, Copy)]
pub struct Slots {
    pub host: usize,
    pub count: usize,
    pub most: Option<usize>,
}

/// An endless supply of hosts for ranks, unless `max_slots` ends it.
pub struct Pool {
    entries: Vec<Slots>,
    by_node: bool,
    /// The entries with slots free in this round, and how many.
    round: VecDeque<(usize, usize)>,
}

impl Pool {
    /// `per_host` replaces the slots that the entries give.
    pub fn new(mut entries: Vec<Slots>, by_node: bool, per_host: Option<usize>) -> Self {
        if by_node || per_host.is_some() {
            entries = merged(&entries);
        }
        for entry in &mut entries {
            entry.count = per_host.unwrap_or(entry.count);
        }
        Self { entries, by_node, round: VecDeque::new() }
    }

    /// The slots not yet taken in this round, or in the next if this one is over.
    pub fn free(&mut self) -> usize {
        self.refill();
        self.round.iter().map(|(_, free)| free).sum()
    }

    fn refill(&mut self) {
        if self.round.is_empty() {
            self.entries.retain(|entry| entry.most != Some(0));
            let free = |entry: &Slots| entry.count.min(entry.most.unwrap_or(usize::MAX));
            self.round = self.entries.iter().map(free).enumerate().collect();
        }
    }
}

impl Iterator for Pool {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        self.refill();
        let (index, free) = self.round.pop_front()?;
        match (free - 1, self.by_node) {
            (0, _) => {}
            (free, true) => self.round.push_back((index, free)),
            (free, false) => self.round.push_front((index, free)),
        }
        let entry = &mut self.entries[index];
        entry.most = entry.most.map(|most| most - 1);
        Some(entry.host)
    }
}

/// One entry for each host, in the order of their first mention.
fn merged(entries: &[Slots]) -> Vec<Slots> {
    let (mut merged, mut position) = (Vec::<Slots>::new(), HashMap::new());
    for entry in entries {
        let at = *position.entry(entry.host).or_insert(merged.len());
        match merged.get_mut(at) {
            None => merged.push(*entry),
            Some(first) => {
                first.count += entry.count;
                first.most = first.most.zip(entry.most).map(|(a, b)| a + b);
            }
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deal(
        entries: &[(usize, usize, Option<usize>)],
        by_node: bool,
        per_host: Option<usize>,
    ) -> Vec<usize> {
        let entries = entries.iter().map(|&(host, count, most)| Slots { host, count, most });
        Pool::new(entries.collect(), by_node, per_host).take(7).collect()
    }

    #[test]
    fn slots_fill_in_order_and_then_again() {
        assert_eq!(
            deal(&[(0, 2, None), (1, 1, None), (0, 1, None)], false, None),
            [0, 0, 1, 0, 0, 0, 1]
        );
    }

    #[test]
    fn by_node_takes_hosts_in_turn_while_they_have_slots() {
        assert_eq!(
            deal(&[(0, 2, None), (0, 1, None), (1, 2, None)], true, None),
            [0, 1, 0, 1, 0, 0, 1]
        );
    }

    #[test]
    fn ranks_per_host_replace_the_slots() {
        assert_eq!(
            deal(&[(0, 9, None), (0, 9, None), (1, 1, None)], false, Some(2)),
            [0, 0, 1, 1, 0, 0, 1]
        );
    }

    #[test]
    fn max_slots_is_never_passed() {
        assert_eq!(deal(&[(0, 2, Some(3)), (1, 1, Some(1))], false, None), [0, 0, 1, 0]);
    }
}
