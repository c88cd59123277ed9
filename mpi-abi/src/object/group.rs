//! Groups: ordered sets of ranks of the whole job.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use crate::constants::*;
use crate::error::{Result, ensure};
use crate::handle::{GroupHandle, Table};
use crate::job::Call;

pub static GROUPS: Table<GroupHandle, Arc<Group>> = Table::new();

#[derive(Default)]
pub struct Group {
    pub members: Vec<usize>,
    positions: OnceLock<HashMap<usize, usize>>,
}

impl Group {
    pub fn new(members: impl IntoIterator<Item = usize>) -> Self {
        Self { members: members.into_iter().collect(), positions: OnceLock::new() }
    }

    pub fn get(handle: GroupHandle) -> Result<Arc<Self>> {
        static EMPTY: LazyLock<Arc<Group>> = LazyLock::new(Arc::default);
        if handle == MPI_GROUP_EMPTY { Ok(EMPTY.clone()) } else { GROUPS.get(handle) }
    }

    pub fn register(self: Arc<Self>, call: Call) -> Result<GroupHandle> {
        if self.members.is_empty() { Ok(MPI_GROUP_EMPTY) } else { GROUPS.insert_for(call, self) }
    }

    /// The rank in this group of a rank of the whole job.
    pub fn position(&self, member: usize) -> Option<usize> {
        let index = || self.members.iter().copied().zip(0..).collect();
        self.positions.get_or_init(index).get(&member).copied()
    }

    /// Checks a rank in this group.
    pub fn index(&self, rank: i64) -> Result<usize> {
        let size = self.members.len();
        let within = (0..size as i64).contains(&rank);
        ensure!(within, MPI_ERR_RANK, "rank {rank} is not in the group, which has {size}");
        Ok(rank as usize)
    }

    /// The members at `ranks`, none of which may come twice.
    pub fn select(&self, ranks: impl IntoIterator<Item = i64>) -> Result<Self> {
        let (mut seen, mut members) = (vec![false; self.members.len()], Vec::new());
        for rank in ranks {
            let index = self.index(rank)?;
            ensure!(!seen[index], MPI_ERR_RANK, "rank {rank} is listed twice");
            seen[index] = true;
            members.push(self.members[index]);
        }
        Ok(Self::new(members))
    }

    pub fn shared_with(&self, other: &Self) -> impl Iterator<Item = usize> {
        self.members.iter().copied().filter(|member| other.position(*member).is_some())
    }

    pub fn without(&self, other: &Self) -> impl Iterator<Item = usize> {
        self.members.iter().copied().filter(|member| other.position(*member).is_none())
    }

    pub fn compare(&self, other: &Self) -> i32 {
        let same_size = self.members.len() == other.members.len();
        if self.members == other.members {
            MPI_IDENT
        } else if same_size && self.without(other).next().is_none() {
            MPI_SIMILAR
        } else {
            MPI_UNEQUAL
        }
    }
}
