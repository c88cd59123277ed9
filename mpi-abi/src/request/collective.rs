//! Carries out a collective in any of its three forms. It does not know which collective that is.
#![allow(unsafe_code)]

use pcdp::raw::{self, Collective, ElementType, Raw, Storage};

use super::stage::Stage;
use super::{Form, Kind, Operation, Request};
use crate::error::Result;
use crate::job::Call;
use crate::object::comm::Held;

/// Runs, starts or sets up the collective that `plan` stages. Its messages hold `element`s.
pub fn carry_out(
    call: Call,
    comm: &Held,
    form: Form,
    element: &'static ElementType,
    plan: impl Fn(Call, &mut Stage) -> Result<Collective<'static>> + Send + 'static,
) -> Result<()> {
    let request = match form {
        Form::Blocking => {
            let mut stage = Stage::blocking();
            comm.raw(call).collective(plan(call, &mut stage)?, element)?;
            return stage.deliver(|| usize::MAX);
        }
        Form::Immediate(request) => {
            return Request::immediate(call, comm.handle, request, || {
                start(call, comm.raw(call), element, &plan)
            });
        }
        Form::Persistent(request) => request,
    };
    // Ranks may start persistent collectives in different orders, so each has a communicator.
    let own = raw::shared(comm.raw(call).dup()?);
    Request::persistent(call, comm.handle, request, move |call| {
        start(call, own.raw(call), element, &plan)
    })
}

fn start(
    call: Call,
    raw: Raw,
    element: &'static ElementType,
    plan: &dyn Fn(Call, &mut Stage) -> Result<Collective<'static>>,
) -> Result<Operation> {
    let mut stage = Stage::pending();
    // SAFETY: the program lends its buffers until the request completes, the stage holds the rest,
    // and a collective's request is never dropped before then.
    let request = unsafe { raw.start(plan(call, &mut stage)?, element, Storage::default()) }?;
    Ok(Operation::new(request, stage, Kind::Collective))
}
