//! The commonest calls in their commonest case: a basic datatype, valid arguments, no `--strict`.
//!
//! Each gives `None`, having done nothing, if the case is any other. The general implementation
//! then runs, and has all the error messages.
#![allow(unsafe_code)]

mod collectives;
mod point_to_point;

pub use self::{collectives::*, point_to_point::*};
use crate::argument::{Address, Number, Out, Status};
use crate::constants::*;
use crate::datatype::basic::Basic;
use crate::datatype::buffer::plain;
use crate::error::{Error, Result};
use crate::handle::*;
use crate::job::Call;
use crate::object::comm::Comm;
use crate::request::stage::overlap;
use crate::request::transfer::Data;

type Outcome = Option<Result<()>>;

#[inline(always)]
fn outcome(result: pcdp::Result<()>) -> Outcome {
    Some(result.map_err(Error::from))
}

#[inline(always)]
fn input((address, count, datatype): Data) -> Option<(&'static [u8], &'static Basic)> {
    // SAFETY: the program has lent the buffer for the operation.
    plain(address, count, datatype).map(|(bytes, basic)| (unsafe { &*bytes }, basic))
}

#[inline(always)]
fn output((address, count, datatype): Data) -> Option<(&'static mut [u8], &'static Basic)> {
    // SAFETY: as for `input`, and a call whose buffers overlap goes no further here.
    plain(address, count, datatype).map(|(bytes, basic)| (unsafe { &mut *bytes }, basic))
}

#[inline(always)]
fn member(comm: &Comm, rank: i32) -> Option<usize> {
    Some(rank as usize).filter(|rank| *rank < comm.size)
}
