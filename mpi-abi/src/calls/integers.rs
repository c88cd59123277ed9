//! Handles as integers, and back.

use super::*;
use crate::datatype::DATATYPES;
use crate::error::handler::HANDLERS;
use crate::object::comm::COMMS;
use crate::object::group::GROUPS;
use crate::object::info::INFOS;
use crate::operator::OPERATORS;
use crate::request::REQUESTS;

/// The lower half of a handle is enough to find the whole.
pub fn to_int(handle: impl Handle) -> i32 {
    handle.word() as i32
}

pub fn from_int<H: Handle>(number: i32) -> H {
    let half = number as u32 as usize;
    H::from_word(match H::KIND {
        CommHandle::KIND => COMMS.complete(half).0,
        DatatypeHandle::KIND => DATATYPES.complete(half).0,
        ErrhandlerHandle::KIND => HANDLERS.complete(half).0,
        GroupHandle::KIND => GROUPS.complete(half).0,
        InfoHandle::KIND => INFOS.complete(half).0,
        MessageHandle::KIND => super::probe::MESSAGES.complete(half).0,
        OpHandle::KIND => OPERATORS.complete(half).0,
        RequestHandle::KIND => REQUESTS.complete(half).0,
        _ => half,
    })
}
