//! An operator and a datatype, taken together as the runtime's reductions need them.

pub mod builtin;
#[cfg(target_arch = "x86_64")]
mod extended;
mod looped;
pub mod user;

use pcdp::raw::{Builtin, ElementType, Kernel, Operand, Reduce};

use crate::constants::*;
use crate::datatype::Datatype;
use crate::datatype::basic::Basic;
use crate::error::{Result, fail};
use crate::handle::{DatatypeHandle, Handle, OpHandle, Table};

pub static OPERATORS: Table<OpHandle, user::Function> = Table::new();

#[derive(Clone)]
pub struct Reduction {
    /// One whole item.
    pub element: &'static ElementType,
    pub method: Method,
}

#[derive(Clone)]
pub enum Method {
    Builtin(&'static Builtin),
    Loop(&'static str, looped::Loop),
    User(Box<user::Applied>),
}

pub fn is_predefined(op: OpHandle) -> bool {
    (MPI_SUM.0..=MPI_NO_OP.0).contains(&op.0) && op.name().is_some()
}

impl Reduction {
    pub fn new(op: OpHandle, datatype: DatatypeHandle) -> Result<Self> {
        Self::builtin(op, datatype).map_or_else(|| Self::other(op, datatype), Ok)
    }

    fn builtin(op: OpHandle, datatype: DatatypeHandle) -> Option<Self> {
        let basic = Basic::get(datatype)?;
        Some(Self { element: &basic.element, method: Method::Builtin(basic.builtin(op)?) })
    }

    #[inline(never)]
    fn other(op: OpHandle, handle: DatatypeHandle) -> Result<Self> {
        let item = Datatype::committed(handle)?;
        let element = item.item();
        let Some(name) = op.name().filter(|_| is_predefined(op)) else {
            let applied =
                user::Applied { function: OPERATORS.get(op)?, handle, item: item.clone() };
            return Ok(Self { element, method: Method::User(Box::new(applied)) });
        };
        let Some(original) = item.original() else {
            return fail!(
                MPI_ERR_OP,
                "{name} is not defined for derived datatypes; use MPI_Op_create"
            );
        };
        let looped =
            || Some(Self { element, method: Method::Loop(name, looped::find(op, original)?) });
        match Self::builtin(op, original).or_else(looped) {
            Some(reduction) => Ok(reduction),
            None => {
                fail!(MPI_ERR_OP, "{name} cannot reduce {}", original.name().unwrap_or_default())
            }
        }
    }
}

impl Reduce for Reduction {
    fn name(&self) -> &'static str {
        match &self.method {
            Method::Builtin(builtin) => builtin.name(),
            Method::Loop(name, _) => name,
            Method::User(_) => "an operator of the program's",
        }
    }

    fn item_bytes(&self) -> usize {
        self.element.size()
    }

    fn kernel(&self) -> Option<Kernel> {
        match &self.method {
            Method::Builtin(builtin) => builtin.kernel(),
            _ => None,
        }
    }

    fn apply(&self, output: &mut [u8], left: Operand<'_>, right: Operand<'_>) {
        match &self.method {
            Method::Builtin(builtin) => builtin.apply(output, left, right),
            Method::Loop(_, combine) => combine(output, left, right),
            Method::User(applied) => {
                let applied = applied.apply(output, left, right);
                assert!(applied.is_ok(), "parts of buffers that have been checked are valid");
            }
        }
    }
}
