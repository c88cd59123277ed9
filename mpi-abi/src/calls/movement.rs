//! Barrier, broadcast, and the collectives in which each rank gives or gets one block.

use pcdp::raw::{Blocks, Collective, ElementType, Operand};

use super::*;
use crate::request::Form;
use crate::request::collective::carry_out;
use crate::request::spread::{Spread, check_own};
use crate::request::stage::{Access, Stage};

/// A rank's one block; `None` for `MPI_IN_PLACE`, whose count and type mean nothing.
fn own_block(own: Data) -> Result<Option<Buffer>> {
    (!own.address.is_in_place()).then(|| Buffer::new(own)).transpose()
}

/// The two sides of a gather, on a rank that gets the blocks.
struct Gathering {
    own: Option<Buffer>,
    all: Spread,
}

impl Gathering {
    fn new(comm: &Comm, own: Data, all: Parts) -> Result<Self> {
        let (all, own) = (Spread::new(all, comm.size)?, own_block(own)?);
        if let Some(own) = &own {
            check_own(own.into(), all.block(comm.rank))?;
        }
        Ok(Self { own, all })
    }

    fn stage(
        &self,
        call: Call,
        stage: &mut Stage,
    ) -> Result<(Operand<'static>, &'static mut [u8], Blocks<'static>)> {
        let access = if self.own.is_some() { Access::Write } else { Access::Update };
        let (output, blocks) = self.all.write(call, stage, access)?;
        let Some(own) = &self.own else { return Ok((Operand::Output, output, blocks)) };
        Ok((Operand::Bytes(stage.read_apart(call, own, output)?), output, blocks))
    }
}

pub fn barrier(call: Call, comm: CommHandle, form: Form) -> Result<()> {
    carry_out(call, &Comm::get(comm)?, form, ElementType::NOTHING, |_, _| Ok(Collective::Barrier))
}

pub fn bcast(call: Call, data: Data, root: i32, comm: CommHandle, form: Form) -> Result<()> {
    let comm = Comm::get(comm)?;
    let (buffer, root) = (Buffer::new(data)?, comm.root(root)?);
    // The runtime never writes to the root's data.
    let access = if comm.rank == root { Access::Read } else { Access::Write };
    carry_out(call, &comm, form, buffer.element, move |call, stage| {
        Ok(Collective::Bcast { data: stage.write(call, &buffer, access)?, root })
    })
}

pub fn gather(
    call: Call,
    own: Data,
    all: Parts,
    root: i32,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let root = comm.root(root)?;
    if comm.rank != root {
        let own = Buffer::new(own)?;
        let blocks = all.seen_from_elsewhere(own.bytes);
        return carry_out(call, &comm, form, own.element, move |call, stage| {
            let input = Operand::Bytes(stage.read(call, &own)?);
            Ok(Collective::Gather { input, output: &mut [], blocks, root })
        });
    }
    let sides = Gathering::new(&comm, own, all)?;
    carry_out(call, &comm, form, sides.all.block(root).element, move |call, stage| {
        let (input, output, blocks) = sides.stage(call, stage)?;
        Ok(Collective::Gather { input, output, blocks, root })
    })
}

pub fn scatter(
    call: Call,
    all: Parts,
    own: Data,
    root: i32,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let root = comm.root(root)?;
    if comm.rank != root {
        let own = Buffer::new(own)?;
        let blocks = all.seen_from_elsewhere(own.bytes);
        return carry_out(call, &comm, form, own.element, move |call, stage| {
            let output = Some(stage.write(call, &own, Access::Write)?);
            Ok(Collective::Scatter { input: &[], blocks, output, root })
        });
    }
    let (all, own) = (Spread::new(all, comm.size)?, own_block(own)?);
    if let Some(own) = &own {
        check_own(all.block(root), own.into())?;
    }
    carry_out(call, &comm, form, all.block(root).element, move |call, stage| {
        let output = own.as_ref().map(|own| stage.write(call, own, Access::Write)).transpose()?;
        let (input, blocks) = all.read(call, stage, output.as_deref().unwrap_or_default())?;
        Ok(Collective::Scatter { input, blocks, output, root })
    })
}

pub fn allgather(call: Call, own: Data, all: Parts, comm: CommHandle, form: Form) -> Result<()> {
    let comm = Comm::get(comm)?;
    let sides = Gathering::new(&comm, own, all)?;
    carry_out(call, &comm, form, sides.all.block(0).element, move |call, stage| {
        let (input, output, blocks) = sides.stage(call, stage)?;
        Ok(Collective::Allgather { input, output, blocks })
    })
}
