//! A collective's buffer that has a block for each of several ranks: checked, and then staged.
#![allow(unsafe_code)]

use std::ops::Range;

use pcdp::raw::{self, Blocks, ElementType};

use super::stage::{Access, Stage};
use crate::argument::{Data, Number, Parts, length};
use crate::constants::*;
use crate::datatype::basic::Basic;
use crate::datatype::buffer::Buffer;
use crate::datatype::shape::scale;
use crate::datatype::{Datatype, signature};
use crate::error::{Result, ensure};
use crate::job::{self, Call};

pub enum Spread {
    /// The whole buffer, and the bytes of a block.
    Equal(Buffer, usize),
    Listed(Vec<Buffer>),
}

/// What one block holds.
#[derive(Clone, Copy)]
pub struct Block {
    pub element: &'static ElementType,
    bytes: usize,
}

impl From<&Buffer> for Block {
    fn from(buffer: &Buffer) -> Self {
        Self { element: buffer.element, bytes: buffer.bytes }
    }
}

impl Spread {
    pub fn new(parts: Parts, ranks: usize) -> Result<Self> {
        match parts {
            Parts::Equal(first) => {
                length(first.count, "the count")?;
                let whole = Buffer::new(first.with_count(scale(first.count, ranks as i64)?))?;
                let each = whole.bytes / ranks.max(1);
                Ok(Self::Equal(whole, each))
            }
            Parts::Listed { address, counts, places, datatype } => {
                let extent = Datatype::committed(datatype)?.shape.extent();
                Self::listed(ranks, counts, places, |_, count, place| {
                    Buffer::placed(Data { address, count, datatype }, scale(place, extent)?)
                })
            }
            Parts::Mixed { address, counts, places, datatypes } => {
                let datatypes = datatypes.cells(ranks as i64)?;
                Self::listed(ranks, counts, places, |rank, count, place| {
                    // Programs often leave the type of an empty block unset.
                    let datatype = if count == 0 { MPI_PACKED } else { datatypes[rank].get() };
                    Buffer::placed(Data { address, count, datatype }, place)
                })
            }
        }
    }

    /// `block` makes a rank's from its count and place.
    fn listed(
        ranks: usize,
        counts: Number,
        places: Number,
        block: impl Fn(usize, i64, i64) -> Result<Buffer>,
    ) -> Result<Self> {
        let mut blocks = Vec::with_capacity(ranks);
        for rank in 0..ranks {
            blocks.push(block(rank, counts.at(rank)?, places.at(rank)?)?);
        }
        Ok(Self::Listed(blocks))
    }

    pub fn block(&self, rank: usize) -> Block {
        match self {
            Self::Equal(whole, each) => Block { element: whole.element, bytes: *each },
            Self::Listed(blocks) => Block::from(&blocks[rank]),
        }
    }

    /// The types of its blocks' elements. An empty block of a list has none.
    fn elements(&self) -> impl Iterator<Item = &'static ElementType> {
        let (whole, blocks) = match self {
            Self::Equal(whole, _) => (Some(whole), &[][..]),
            Self::Listed(blocks) => (None, &blocks[..]),
        };
        let filled = blocks.iter().filter(|block| block.bytes > 0);
        whole.into_iter().chain(filled).map(|buffer| buffer.element)
    }

    pub fn write(
        &self,
        call: Call,
        stage: &mut Stage,
        access: Access,
    ) -> Result<(&'static mut [u8], Blocks<'static>)> {
        match self {
            Self::Equal(whole, each) => {
                Ok((stage.write(call, whole, access)?, Blocks::Equal(*each)))
            }
            Self::Listed(blocks) => match span(blocks, stage) {
                // SAFETY: the program has lent the blocks, and nothing between them is touched.
                Some((bytes, blocks)) => Ok((unsafe { &mut *bytes }, blocks)),
                None => copy(call, stage, blocks, access),
            },
        }
    }

    /// As [`Stage::read_apart`].
    pub fn read(
        &self,
        call: Call,
        stage: &mut Stage,
        output: &[u8],
    ) -> Result<(&'static [u8], Blocks<'static>)> {
        let blocks = match self {
            Self::Equal(whole, each) => {
                return Ok((stage.read_apart(call, whole, output)?, Blocks::Equal(*each)));
            }
            Self::Listed(blocks) => blocks,
        };
        // SAFETY: as in `write`.
        match span(blocks, stage).map(|(bytes, blocks)| (unsafe { &*bytes }, blocks)) {
            Some((bytes, blocks)) if !super::stage::overlap(bytes, output) => Ok((bytes, blocks)),
            _ => copy(call, stage, blocks, Access::Read).map(|(bytes, blocks)| (&*bytes, blocks)),
        }
    }
}

/// The memory from the first block to the last, if they can be used where they lie.
fn span(blocks: &[Buffer], stage: &mut Stage) -> Option<(*mut [u8], Blocks<'static>)> {
    let place =
        |block: &Buffer| block.direct().map(|bytes| bytes.addr()..bytes.addr() + bytes.len());
    let mut ranges: Vec<Range<usize>> =
        blocks.iter().map(place).collect::<Option<_>>().filter(|_| !job::is_strict())?;
    let filled = || ranges.iter().filter(|range| !range.is_empty());
    let (start, end) =
        (filled().map(|range| range.start).min()?, filled().map(|range| range.end).max()?);
    let mut previous_end = 0;
    for range in &mut ranges {
        // An empty block goes after the one before, so that a packed buffer is seen to be one.
        *range = if Range::is_empty(range) {
            previous_end..previous_end
        } else {
            range.start - start..range.end - start
        };
        previous_end = range.end;
    }
    let bytes = std::ptr::slice_from_raw_parts_mut(start as *mut u8, end - start);
    Some((bytes, Blocks::Ranges(stage.keep(ranges))))
}

fn copy(
    call: Call,
    stage: &mut Stage,
    blocks: &[Buffer],
    access: Access,
) -> Result<(&'static mut [u8], Blocks<'static>)> {
    let ranges = stage.keep(raw::packed(blocks.iter().map(|block| block.bytes)));
    Ok((stage.copy(call, blocks, access)?, Blocks::Ranges(ranges)))
}

/// A rank's messages in one collective all bear one type, so those of several go unchecked.
pub fn common_element<'a>(sides: impl IntoIterator<Item = &'a Spread>) -> &'static ElementType {
    let untyped = &Basic::packed().element;
    let elements = sides.into_iter().flat_map(Spread::elements);
    elements.reduce(|a, b| if std::ptr::eq(a, b) { a } else { untyped }).unwrap_or(untyped)
}

/// Checks the block that a rank sends to itself, which never reaches the runtime's checks.
pub fn check_own(sent: Block, wanted: Block) -> Result<()> {
    if std::ptr::eq(sent.element, wanted.element) && sent.bytes == wanted.bytes {
        return Ok(());
    }
    compare(sent.element, sent.bytes, wanted.element, wanted.bytes)
}

fn compare(sent: &ElementType, bytes: usize, wanted: &ElementType, room: usize) -> Result<()> {
    let alike = signature::matches(sent.name(), bytes.min(room), wanted.name(), job::is_strict());
    let class = match alike {
        false => MPI_ERR_TYPE,
        true if bytes > room => MPI_ERR_TRUNCATE,
        true => MPI_ERR_COUNT,
    };
    let (given, expected) = (bytes / sent.size(), room / wanted.size());
    ensure!(
        alike && bytes == room,
        class,
        "this rank sends itself {given} {}, but expects {expected} {}",
        sent.name(),
        wanted.name()
    );
    Ok(())
}
