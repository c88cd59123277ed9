//! The arguments that together describe a buffer, as the program gave them. Nothing is checked yet.

use pcdp::raw::Blocks;

use super::{Address, In, Number};
use crate::handle::DatatypeHandle;

#[derive(Clone, Copy)]
pub struct Data {
    pub address: Address,
    pub count: i64,
    pub datatype: DatatypeHandle,
}

impl Data {
    #[inline(always)]
    pub fn with_count(self, count: i64) -> Self {
        Self { count, ..self }
    }

    #[inline(always)]
    pub fn at(self, address: Address) -> Self {
        Self { address, ..self }
    }
}

/// A collective's buffer that has a block for each of several ranks.
#[derive(Clone, Copy)]
pub enum Parts {
    /// The first block. The others follow it.
    Equal(Data),
    /// Of a `v` call, whose places count in extents.
    Listed { address: Address, counts: Number, places: Number, datatype: DatatypeHandle },
    /// Of a `w` call, whose places count in bytes.
    Mixed { address: Address, counts: Number, places: Number, datatypes: In<DatatypeHandle> },
}

impl From<Data> for Parts {
    #[inline(always)]
    fn from(first: Data) -> Self {
        Self::Equal(first)
    }
}

impl Parts {
    /// What a rank other than the root knows of the root's blocks, given the size of its own.
    #[inline(always)]
    pub fn seen_from_elsewhere(self, own_bytes: usize) -> Blocks<'static> {
        if let Self::Equal(_) = self { Blocks::Equal(own_bytes) } else { Blocks::Ranges(&[]) }
    }

    #[inline(always)]
    pub fn is_in_place(self) -> bool {
        let (Self::Equal(Data { address, .. })
        | Self::Listed { address, .. }
        | Self::Mixed { address, .. }) = self;
        address.is_in_place()
    }
}
