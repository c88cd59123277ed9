//! Transports.

pub mod socket;
