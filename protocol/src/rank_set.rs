//! A set of ranks kept as ranges, so that "any of a million" stays small.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A set of ranks. It prints as `0-3, 7`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RankSet(Vec<(usize, usize)>);

impl RankSet {
    /// The members, ascending.
    pub fn iter(&self) -> impl Iterator<Item = usize> + '_ {
        self.0.iter().flat_map(|&(start, end)| start..end)
    }

    /// Whether `rank` is a member.
    pub fn contains(&self, rank: usize) -> bool {
        let at = self.0.partition_point(|&(_, end)| end <= rank);
        self.0.get(at).is_some_and(|&(start, _)| start <= rank)
    }

    /// The number of members.
    pub fn len(&self) -> usize {
        self.0.iter().map(|&(start, end)| (start..end).len()).sum()
    }

    /// Whether it is a well-formed set of ranks of a job of `size`, as a decoded one may not be.
    pub(crate) fn fits(&self, size: usize) -> bool {
        self.0.iter().flat_map(|&(start, end)| [start, end]).is_sorted_by(|a, b| a < b)
            && self.0.last().is_none_or(|&(_, end)| end <= size)
    }

    /// Whether there is no member.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<Range<usize>> for RankSet {
    fn from(ranks: Range<usize>) -> Self {
        Self(if ranks.is_empty() { Vec::new() } else { vec![(ranks.start, ranks.end)] })
    }
}

impl FromIterator<usize> for RankSet {
    fn from_iter<I: IntoIterator<Item = usize>>(ranks: I) -> Self {
        let mut ranks: Vec<usize> = ranks.into_iter().collect();
        ranks.sort_unstable();
        let runs = ranks.chunk_by(|a, b| b - a <= 1);
        Self(runs.map(|run| (run[0], run[run.len() - 1] + 1)).collect())
    }
}

impl fmt::Display for RankSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, &(start, end)) in self.0.iter().enumerate() {
            write!(f, "{}{start}", if index == 0 { "" } else { ", " })?;
            if (start..end).len() > 1 {
                write!(f, "-{}", end - 1)?;
            }
        }
        Ok(())
    }
}
