//! The implementations, each named after its call and taking the call's arguments in order.
#![allow(clippy::too_many_arguments, reason = "the standard sets the arguments")]

mod alltoall;
mod attribute;
mod buffered;
mod comm;
mod environment;
mod errors;
mod graph;
mod grid;
mod group;
mod info;
mod integers;
mod movement;
mod neighbourhood;
mod pack;
mod probe;
pub mod quick;
mod receive;
mod reduction;
mod send;
mod status;
mod type_create;
mod type_query;
mod waiting;

pub use self::{
    alltoall::*, attribute::*, buffered::*, comm::*, environment::*, errors::*, graph::*, grid::*,
    group::*, info::*, integers::*, movement::*, neighbourhood::*, pack::*, probe::*, receive::*,
    reduction::*, send::*, status::*, type_create::*, type_query::*, waiting::*,
};
use crate::argument::{Address, Callback, Data, In, Number, Out, Parts, Status, length};
use crate::constants::*;
use crate::datatype::Datatype;
use crate::datatype::buffer::Buffer;
use crate::error::{Error, Result, ensure, fail};
use crate::handle::*;
use crate::job::Call;
use crate::object::comm::Comm;
