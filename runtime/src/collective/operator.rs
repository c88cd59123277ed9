//! A reduction operator as the algorithms see it.

use crate::kernel::{Kernel, Operand};

/// An associative function of two arrays of bytes, item by item. It need not commute.
pub trait Reduce {
    /// What ranks must agree on, and reports call it.
    fn name(&self) -> &'static str;

    /// The size of an item. Arrays are cut only between items.
    fn item_bytes(&self) -> usize;

    /// The same function, if it is the library's own and so may run as a message arrives.
    fn kernel(&self) -> Option<Kernel> {
        None
    }

    /// Sets `output` to the combination of `left`, from lower ranks, and `right`. No slice is
    /// sure to be aligned. Never called under the rank's lock.
    fn apply(&self, output: &mut [u8], left: Operand<'_>, right: Operand<'_>);
}

/// One of the library's operators, for one type.
#[derive(Clone, Copy, Debug)]
pub struct Builtin {
    pub(crate) name: &'static str,
    pub(crate) item_bytes: usize,
    pub(crate) kernel: Kernel,
}

impl Builtin {
    /// The same operator, under the name that another language has for it.
    pub const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }
}

impl Reduce for Builtin {
    fn name(&self) -> &'static str {
        self.name
    }

    fn item_bytes(&self) -> usize {
        self.item_bytes
    }

    fn kernel(&self) -> Option<Kernel> {
        Some(self.kernel)
    }

    fn apply(&self, output: &mut [u8], left: Operand<'_>, right: Operand<'_>) {
        self.kernel.apply(output, left, right);
    }
}
