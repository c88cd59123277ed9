//! The collectives that combine data, and the calls on their operators.

use pcdp::raw::{self, Blocks, Collective, Operand, Reduce};

use super::*;
use crate::datatype::shape::scale;
use crate::object::comm::Held;
use crate::operator::user::Function;
use crate::operator::{Method, OPERATORS, Reduction, is_predefined};
use crate::request::Form;
use crate::request::collective::carry_out;
use crate::request::stage::{Access, Stage};

/// A rank's two buffers, of which one may be missing: the input if it works in place, and the
/// output if it gets no result.
struct Operands {
    input: Option<Buffer>,
    output: Option<Buffer>,
    reduction: Reduction,
}

type Staged = (Operand<'static>, &'static mut [u8], &'static dyn Reduce);

impl Operands {
    /// `result` is `None` on a rank that gets none.
    fn new(input: Data, result: Option<Data>, op: OpHandle) -> Result<Self> {
        let (own, output) = match result {
            Some(result) if input.address.is_in_place() => (None, Some(input.at(result.address))),
            _ => (Some(input), result),
        };
        Ok(Self {
            input: own.map(Buffer::new).transpose()?,
            output: output.map(Buffer::new).transpose()?,
            reduction: Reduction::new(op, input.datatype)?,
        })
    }

    fn stage(&self, call: Call, stage: &mut Stage) -> Result<Staged> {
        let access = if self.input.is_some() { Access::Write } else { Access::Update };
        let output = match &self.output {
            Some(output) => stage.write(call, output, access)?,
            None => &mut [],
        };
        let input = match &self.input {
            Some(input) => Operand::Bytes(stage.read_apart(call, input, output)?),
            None => Operand::Output,
        };
        let operator: &dyn Reduce = match self.reduction.method {
            Method::Builtin(builtin) => builtin,
            _ => stage.keep(self.reduction.clone()),
        };
        Ok((input, output, operator))
    }

    fn carry_out(
        self,
        call: Call,
        comm: &Held,
        form: Form,
        plan: impl Fn(Staged, &mut Stage) -> Collective<'static> + Send + 'static,
    ) -> Result<()> {
        carry_out(call, comm, form, self.reduction.element, move |call, stage| {
            Ok(plan(self.stage(call, stage)?, stage))
        })
    }
}

pub fn reduce(
    call: Call,
    input: Address,
    into: Data,
    op: OpHandle,
    root: i32,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let root = comm.root(root)?;
    let operands = Operands::new(into.at(input), (comm.rank == root).then_some(into), op)?;
    operands.carry_out(call, &comm, form, move |(input, output, operator), _| Collective::Reduce {
        input,
        output,
        operator,
        root,
    })
}

pub fn allreduce(
    call: Call,
    input: Address,
    into: Data,
    op: OpHandle,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    let operands = Operands::new(into.at(input), Some(into), op)?;
    operands.carry_out(call, &Comm::get(comm)?, form, |(input, output, operator), _| {
        Collective::Allreduce { input, output, operator }
    })
}

pub fn scan(
    call: Call,
    input: Address,
    into: Data,
    op: OpHandle,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    let operands = Operands::new(into.at(input), Some(into), op)?;
    operands.carry_out(call, &Comm::get(comm)?, form, |(input, output, operator), _| {
        Collective::Scan { input, output, operator }
    })
}

pub fn exscan(
    call: Call,
    input: Address,
    into: Data,
    op: OpHandle,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let used = comm.rank > 0 || input.is_in_place();
    let operands = Operands::new(into.at(input), used.then_some(into), op)?;
    operands.carry_out(call, &comm, form, |(input, output, operator), _| Collective::Exscan {
        input,
        output,
        operator,
    })
}

pub fn reduce_scatter_block(
    call: Call,
    input: Address,
    into: Data,
    op: OpHandle,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let total = scale(length(into.count, "the count")? as i64, comm.size as i64)?;
    let operands = Operands::new(into.at(input).with_count(total), Some(into), op)?;
    let blocks = Blocks::Equal(into.count as usize * Datatype::size(into.datatype)?);
    operands.carry_out(call, &comm, form, move |(input, output, operator), _| {
        Collective::ReduceScatter { input, output, blocks, operator }
    })
}

pub fn reduce_scatter(
    call: Call,
    input: Address,
    output: Address,
    counts: Number,
    datatype: DatatypeHandle,
    op: OpHandle,
    comm: CommHandle,
    form: Form,
) -> Result<()> {
    let comm = Comm::get(comm)?;
    let counts = counts.all(comm.size as i64)?;
    let add = |sum: i64, count: &i64| length(*count, "a count").map(|_| sum.saturating_add(*count));
    let total = counts.iter().try_fold(0, add)?;
    let into = Data { address: output, count: counts[comm.rank], datatype };
    let operands = Operands::new(into.at(input).with_count(total), Some(into), op)?;
    let size = Datatype::size(datatype)?;
    operands.carry_out(call, &comm, form, move |(input, output, operator), stage| {
        let ranges = stage.keep(raw::packed(counts.iter().map(|count| *count as usize * size)));
        Collective::ReduceScatter { input, output, blocks: Blocks::Ranges(ranges), operator }
    })
}

pub fn reduce_local(call: Call, left: Address, right: Data, op: OpHandle) -> Result<()> {
    let (input, output) = (Buffer::new(right.at(left))?, Buffer::new(right)?);
    let reduction = Reduction::new(op, right.datatype)?;
    if let Method::User(applied) = &reduction.method {
        applied.call(left, right.address, right.count as usize);
        return Ok(());
    }
    let mut stage = Stage::blocking();
    let output = stage.write(call, &output, Access::Update)?;
    let input = stage.read_apart(call, &input, output)?;
    reduction.apply(output, Operand::Bytes(input), Operand::Output);
    stage.deliver(|| usize::MAX)
}

fn create(call: Call, function: Function, op: Out<OpHandle>) -> Result<()> {
    ensure!(function.callback.is_function(), MPI_ERR_ARG, "`function` is a null pointer");
    op.cell()?.set(OPERATORS.insert_for(call, function)?);
    Ok(())
}

pub fn op_create(call: Call, callback: Callback, commutes: i32, op: Out<OpHandle>) -> Result<()> {
    create(call, Function { callback, commutes: commutes != 0, large: false }, op)
}

pub fn op_create_c(call: Call, callback: Callback, commutes: i32, op: Out<OpHandle>) -> Result<()> {
    create(call, Function { callback, commutes: commutes != 0, large: true }, op)
}

pub fn op_commutative(_: Call, op: OpHandle, commutes: Out<i32>) -> Result<()> {
    let found = match op {
        MPI_REPLACE | MPI_NO_OP => false,
        _ => is_predefined(op) || OPERATORS.get(op)?.commutes,
    };
    commutes.set(found.into())
}

pub fn op_free(_: Call, op: Out<OpHandle>) -> Result<()> {
    OPERATORS.remove(op.get()?)?;
    op.set(MPI_OP_NULL)
}
