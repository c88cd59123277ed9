//! The standard's constants, made from `mpi.table`.
#![allow(dead_code, reason = "most are only for programs")]

use crate::handle::*;

include!(concat!(env!("OUT_DIR"), "/constants.rs"));
