//! The objects that handles name, apart from datatypes, operators and requests.

pub mod attribute;
pub mod comm;
pub mod group;
pub mod info;
pub mod topology;
