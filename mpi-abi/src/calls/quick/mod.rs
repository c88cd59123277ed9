//! The commonest calls in their commonest case: a basic datatype, valid arguments, no `--strict`.
//! They stage nothing and word no errors, so each is a short stretch of code in its entry point.
//!
//! Each gives `None`, having done nothing, if the case is any other. The general implementation
//! then runs. The checks are the ones that it uses.
#![allow(unsafe_code)]

mod collectives;
mod point_to_point;

pub use self::{collectives::*, point_to_point::*};
use crate::argument::{Data, Out, Status};
use crate::datatype::basic::Basic;
use crate::datatype::buffer::plain;
use crate::error::{Error, Result};
use crate::handle::*;
use crate::job::Call;
use crate::object::comm::Comm;
use crate::request::stage::overlap;

type Outcome = Option<Result<()>>;

#[inline(always)]
fn outcome(result: pcdp::Result<()>) -> Outcome {
    Some(result.map_err(Error::from))
}

#[inline(always)]
fn input(data: Data) -> Option<(&'static [u8], &'static Basic)> {
    // SAFETY: the program has lent the buffer for the operation.
    plain(data).map(|(bytes, basic)| (unsafe { &*bytes }, basic))
}

#[inline(always)]
fn output(data: Data) -> Option<(&'static mut [u8], &'static Basic)> {
    // SAFETY: as for `input`, and a call whose buffers overlap goes no further here.
    plain(data).map(|(bytes, basic)| (unsafe { &mut *bytes }, basic))
}
