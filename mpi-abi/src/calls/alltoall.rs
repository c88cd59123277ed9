//! The collectives in which every rank has a block for every other.

use pcdp::raw::Collective;

use super::*;
use crate::request::Form;
use crate::request::collective::carry_out;
use crate::request::spread::{Spread, check_own, common_element};
use crate::request::stage::Access;

pub fn alltoall(call: Call, sent: Parts, into: Parts, comm: CommHandle, form: Form) -> Result<()> {
    let comm = Comm::get(comm)?;
    let received = Spread::new(into, comm.size)?;
    let sent = (!sent.is_in_place()).then(|| Spread::new(sent, comm.size)).transpose()?;
    if let Some(sent) = &sent {
        check_own(sent.block(comm.rank), received.block(comm.rank))?;
    }
    let element = common_element(sent.iter().chain([&received]));
    carry_out(call, &comm, form, element, move |call, stage| {
        let access = if sent.is_some() { Access::Write } else { Access::Update };
        let (output, blocks) = received.write(call, stage, access)?;
        let input = sent.as_ref().map(|sent| sent.read(call, stage, output)).transpose()?;
        Ok(Collective::Alltoall { input, output, blocks })
    })
}
