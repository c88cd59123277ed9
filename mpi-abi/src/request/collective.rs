//! Carries out a collective in any of its three forms, and stages buffers that have a block for
//! each rank.
#![allow(unsafe_code)]

use std::ops::Range;

use pcdp::raw::{self, Blocks, Collective, ElementType, Raw, Storage};

use super::stage::{Access, Stage};
use super::transfer::Data;
use super::{Form, Kind, Operation, Request};
use crate::argument::{Address, In, Number, length};
use crate::constants::*;
use crate::datatype::basic::Basic;
use crate::datatype::buffer::Buffer;
use crate::datatype::shape::scale;
use crate::datatype::{Datatype, signature};
use crate::error::{Result, ensure};
use crate::handle::{CommHandle, DatatypeHandle};
use crate::job::{self, Call};
use crate::object::comm::Comm;

/// Runs, starts or sets up the collective that `plan` stages. Its messages hold `element`s.
pub fn carry_out(
    call: Call,
    (comm, handle): (&Comm, CommHandle),
    form: Form,
    element: &'static ElementType,
    plan: impl Fn(Call, &mut Stage) -> Result<Collective<'static>> + Send + 'static,
) -> Result<()> {
    let request = match form {
        Form::Blocking => {
            let mut stage = Stage::new(false);
            comm.raw(call).collective(plan(call, &mut stage)?, element)?;
            return stage.deliver(|| usize::MAX);
        }
        Form::Immediate(request) => {
            return Request::immediate(call, handle, request, || {
                start(call, comm.raw(call), element, &plan)
            });
        }
        Form::Persistent(request) => request,
    };
    // Ranks may start persistent collectives in different orders, so each has a communicator.
    let own = raw::shared(comm.raw(call).dup()?);
    Request::persistent(call, handle, request, move |call| {
        start(call, own.raw(call), element, &plan)
    })
}

fn start(
    call: Call,
    raw: Raw,
    element: &'static ElementType,
    plan: &dyn Fn(Call, &mut Stage) -> Result<Collective<'static>>,
) -> Result<Operation> {
    let mut stage = Stage::new(true);
    // SAFETY: the program lends its buffers until the request completes, the stage holds the rest,
    // and a collective's request is never dropped before then.
    let request = unsafe { raw.start(plan(call, &mut stage)?, element, Storage::default()) }?;
    Ok(Operation::new(request, stage, Kind::Collective))
}

/// A buffer with a block for each of several ranks.
pub enum Spread {
    /// The whole buffer, and the bytes of a block.
    Equal(Buffer, usize),
    Listed(Vec<Buffer>),
}

impl Spread {
    pub fn equal((address, count, datatype): Data, ranks: usize) -> Result<Self> {
        let whole = Buffer::new(
            address,
            scale(length(count, "the count")? as i64, ranks as i64)?,
            datatype,
        )?;
        let each = whole.bytes / ranks.max(1);
        Ok(Self::Equal(whole, each))
    }

    /// Displacements count in extents.
    pub fn listed(
        address: Address,
        counts: Number,
        places: Number,
        datatype: DatatypeHandle,
        ranks: usize,
    ) -> Result<Self> {
        let item = Datatype::committed(datatype)?;
        let extent = item.shape.extent();
        let (counts, places) = (counts.all(ranks as i64)?, places.all(ranks as i64)?);
        let block = |(count, place)| Buffer::placed(address, scale(place, extent)?, count, &item);
        counts.into_iter().zip(places).map(block).collect::<Result<_>>().map(Self::Listed)
    }

    /// Each block has its own datatype, and displacements count in bytes.
    pub fn mixed(
        address: Address,
        counts: Number,
        places: Number,
        datatypes: In<DatatypeHandle>,
        ranks: usize,
    ) -> Result<Self> {
        let (counts, places) = (counts.all(ranks as i64)?, places.all(ranks as i64)?);
        let block = |(rank, datatype): (usize, _)| match counts[rank] {
            // Programs often leave the type of an empty block unset.
            0 => Buffer::new(address, 0, MPI_PACKED),
            count => Buffer::placed(address, places[rank], count, &*Datatype::committed(datatype)?),
        };
        datatypes
            .all(ranks as i64)?
            .into_iter()
            .enumerate()
            .map(block)
            .collect::<Result<_>>()
            .map(Self::Listed)
    }

    /// The type of one block's elements, and its size.
    pub fn block(&self, rank: usize) -> (&'static ElementType, usize) {
        match self {
            Self::Equal(whole, each) => (whole.element, *each),
            Self::Listed(blocks) => (blocks[rank].element, blocks[rank].bytes),
        }
    }

    /// The type of its blocks' elements, if it has any data.
    pub fn element(&self) -> Option<&'static ElementType> {
        match self {
            Self::Equal(whole, _) => Some(whole.element),
            Self::Listed(blocks) => {
                common(blocks.iter().filter(|block| block.bytes > 0).map(|block| block.element))
            }
        }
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

/// The type that matches all others.
pub fn untyped() -> &'static ElementType {
    &Basic::packed().element
}

/// A rank's messages in one collective all bear one type, so those of several go unchecked.
pub fn common(
    elements: impl IntoIterator<Item = &'static ElementType>,
) -> Option<&'static ElementType> {
    elements.into_iter().reduce(|a, b| if std::ptr::eq(a, b) { a } else { untyped() })
}

/// Checks the block that a rank sends to itself, which never reaches the runtime's checks.
pub fn check_own(
    (sent, bytes): (&ElementType, usize),
    (wanted, room): (&ElementType, usize),
) -> Result<()> {
    if std::ptr::eq(sent, wanted) && bytes == room {
        Ok(())
    } else {
        compare(sent, bytes, wanted, room)
    }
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
