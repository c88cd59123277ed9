//! The operators of reductions.

use std::marker::PhantomData;

use crate::kernel::Binary;
use crate::raw::{Builtin, Kernel, Operand, Reduce};
use crate::{Element, Item};

/// A built-in operator that is defined for elements of type `T`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operator on `{T}`",
    note = "the `_with` form of the call takes a closure"
)]
pub trait Operator<T: Element>: Copy + Send + Sync + 'static {
    /// The operator for the [`raw`](crate::raw) interface.
    const BUILTIN: Builtin;
}

macro_rules! operators {
    ($($(#[$doc:meta])* $name:ident)*) => { $(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name;
    )* };
}

operators! {
    /// Adds. Integers wrap.
    Sum
    /// Multiplies. Integers wrap.
    Prod
    /// The least. A NaN is passed on, so that a solver that has diverged cannot seem to converge.
    Min
    /// The greatest. A NaN is passed on.
    Max
    /// For integers: 1 if none is zero, and otherwise 0.
    LogicalAnd
    /// For integers: 1 if any is not zero, and otherwise 0.
    LogicalOr
    /// For integers: 1 if an odd number are not zero, and otherwise 0.
    LogicalXor
    /// For integers: the bits that all have.
    BitAnd
    /// For integers: the bits that any has.
    BitOr
    /// For integers: the bits that an odd number have.
    BitXor
}

/// Defines operators on each of some types.
macro_rules! define {
    ([$($type:ty),*] $rules:tt) => { $(define!(@one $type $rules);)* };
    (@one $type:ty { $($name:ident: |$left:ident, $right:ident| $result:expr;)* }) => { $(
        impl Binary<$type> for $name {
            #[inline(always)]
            fn combine($left: $type, $right: $type) -> $type {
                $result
            }
        }

        impl Operator<$type> for $name {
            const BUILTIN: Builtin = {
                // Inline, so that only the operators that a program uses are compiled.
                #[inline]
                fn apply(output: &mut [u8], left: Operand<'_>, right: Operand<'_>) {
                    crate::kernel::combine::<$type, $name>(output, left, right);
                }
                let (name, item_bytes) = (stringify!($name), size_of::<$type>());
                Builtin { name, item_bytes, kernel: Kernel(apply) }
            };
        }
    )* };
}

define!([u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize] {
    Sum: |a, b| a.wrapping_add(b);
    Prod: |a, b| a.wrapping_mul(b);
    Min: |a, b| a.min(b);
    Max: |a, b| a.max(b);
    LogicalAnd: |a, b| ((a != 0) & (b != 0)).into();
    LogicalOr: |a, b| ((a != 0) | (b != 0)).into();
    LogicalXor: |a, b| ((a != 0) ^ (b != 0)).into();
    BitAnd: |a, b| a & b;
    BitOr: |a, b| a | b;
    BitXor: |a, b| a ^ b;
});

define!([f32, f64] {
    Sum: |a, b| a + b;
    Prod: |a, b| a * b;
    Min: |a, b| if b < a || b.is_nan() { b } else { a };
    Max: |a, b| if b > a || b.is_nan() { b } else { a };
});

#[cfg(feature = "num-complex")]
define!([num_complex::Complex<f32>, num_complex::Complex<f64>] {
    Sum: |a, b| a + b;
    Prod: |a, b| a * b;
});

/// The program's own operator on items of type `I`.
pub(crate) struct Closure<I, F> {
    function: F,
    name: &'static str,
    _item: PhantomData<fn(I)>,
}

impl<I: Item, F: Fn(I, I) -> I> Closure<I, F> {
    pub fn new(function: F) -> Self {
        Self::named("a closure", function)
    }

    pub fn named(name: &'static str, function: F) -> Self {
        Self { function, name, _item: PhantomData }
    }
}

impl<I: Item, F: Fn(I, I) -> I> Reduce for Closure<I, F> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn item_bytes(&self) -> usize {
        size_of::<I>()
    }

    fn apply(&self, output: &mut [u8], left: Operand<'_>, right: Operand<'_>) {
        for start in (0..output.len()).step_by(size_of::<I>()) {
            let item = start..start + size_of::<I>();
            let read =
                |side: Operand<'_>| bytemuck::pod_read_unaligned(&side.or(output)[item.clone()]);
            let result = (self.function)(read(left), read(right));
            output[item].copy_from_slice(bytemuck::bytes_of(&result));
        }
    }
}
