//! What the ranks of a collective must agree on. It does not know how that is checked.

use super::ElementType;
use crate::collective::Blocks;
use crate::engine::{Purpose, Stamp};

/// What all ranks must agree on in a collective.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    pub(super) purpose: Purpose,
    pub(super) element: &'static ElementType,
    pub(super) root: Option<usize>,
    bytes: Option<usize>,
    /// A digest of the counts, where they vary and every rank gives them all.
    counts: Option<u64>,
}

impl Terms {
    #[inline(always)]
    pub const fn of(operation: &'static str) -> Self {
        let purpose = Purpose { operation, operator: "" };
        Self { purpose, element: ElementType::NOTHING, root: None, bytes: None, counts: None }
    }

    /// `bytes` is `None` where ranks may give different sizes.
    #[inline(always)]
    pub const fn data(self, element: &'static ElementType, bytes: Option<usize>) -> Self {
        Self { element, bytes, ..self }
    }

    #[inline(always)]
    pub const fn root(self, root: usize) -> Self {
        Self { root: Some(root), ..self }
    }

    #[inline(always)]
    pub const fn operator(self, operator: &'static str) -> Self {
        Self { purpose: Purpose { operator, ..self.purpose }, ..self }
    }

    /// Blocks may travel together, and then no message's size shows that ranks cut them differently.
    #[inline(always)]
    pub fn counts(self, blocks: Blocks<'_>) -> Self {
        let Blocks::Ranges(ranges) = blocks else { return self };
        Self { counts: Some(blocks.digest(ranges.len())), ..self }
    }

    #[inline(always)]
    pub(super) fn stamp(&self) -> Stamp {
        let stamp = Stamp::new(self.root, self.bytes);
        self.counts.map_or(stamp, |counts| stamp.with_counts(counts))
    }

    /// A non-blocking collective matches only its like, since the two may take different ways.
    pub(super) fn in_background(self) -> Self {
        #[rustfmt::skip]
        const NAMES: &[&str] = &[
            "ibarrier", "ibcast", "ireduce", "iallreduce", "ireduce_scatter", "iscan", "iexscan",
            "igather", "igatherv", "iscatter", "iscatterv", "iallgather", "iallgatherv",
            "ialltoall", "ialltoallv", "ireduce_scatterv", "ineighbour exchange",
        ];
        let name = NAMES.iter().find(|name| name[1..] == *self.purpose.operation);
        let operation = name.expect("every collective has a non-blocking name");
        Self { purpose: Purpose { operation, ..self.purpose }, ..self }
    }
}
