//! The predefined operators: the runtime's own for integers and floats, and loops for the rest.

use std::ops::{Add, Mul, Sub};

use pcdp::bytemuck::{self, Pod};
use pcdp::raw::{Builtin, Operand};
use pcdp::{
    BitAnd, BitOr, BitXor, LogicalAnd, LogicalOr, LogicalXor, Max, Min, Operator, Prod, Sum,
};

#[cfg(target_arch = "x86_64")]
use super::extended::LongDouble;
use crate::constants::*;
use crate::datatype::PAIRS;
use crate::datatype::basic::{Basic, Kind};
use crate::handle::{DatatypeHandle, OpHandle};

/// Sets its first argument to the combination of the others, item by packed item.
pub type Loop = fn(&mut [u8], Operand<'_>, Operand<'_>);

macro_rules! builtins {
    ($op:ident, $type:ty: $($handle:ident $operator:ident)*) => {
        match $op {
            $($handle => Some(&const { <$operator as Operator<$type>>::BUILTIN.named(stringify!($handle)) }),)*
            _ => None,
        }
    };
}

#[inline(always)]
pub fn builtin(op: OpHandle, kind: Kind) -> Option<&'static Builtin> {
    macro_rules! logic {
        ($type:ty) => { builtins!(op, $type: MPI_LAND LogicalAnd MPI_LOR LogicalOr MPI_LXOR LogicalXor) };
    }
    macro_rules! bits {
        ($type:ty) => { builtins!(op, $type: MPI_BAND BitAnd MPI_BOR BitOr MPI_BXOR BitXor) };
    }
    macro_rules! real {
        ($type:ty) => { builtins!(op, $type: MPI_SUM Sum MPI_PROD Prod MPI_MIN Min MPI_MAX Max) };
    }
    // What does not depend on the sign is compiled once for both.
    macro_rules! integer {
        ($type:ty, $unsigned:ty) => {
            builtins!(op, $type: MPI_MIN Min MPI_MAX Max)
                .or(builtins!(op, $unsigned: MPI_SUM Sum MPI_PROD Prod))
                .or(bits!($unsigned))
                .or(logic!($unsigned))
        };
    }
    match kind {
        Kind::F64 => real!(f64),
        Kind::F32 => real!(f32),
        Kind::I8 => integer!(i8, u8),
        Kind::I16 => integer!(i16, u16),
        Kind::I32 => integer!(i32, u32),
        Kind::I64 => integer!(i64, u64),
        Kind::I128 => integer!(i128, u128),
        Kind::U8 => integer!(u8, u8),
        Kind::U16 => integer!(u16, u16),
        Kind::U32 => integer!(u32, u32),
        Kind::U64 => integer!(u64, u64),
        Kind::Byte => bits!(u8),
        Kind::Logical(1) => logic!(u8),
        Kind::Logical(2) => logic!(u16),
        Kind::Logical(4) => logic!(u32),
        Kind::Logical(8) => logic!(u64),
        Kind::Logical(_) => logic!(u128),
        // Complex numbers add part by part.
        Kind::Complex32 => builtins!(op, f32: MPI_SUM Sum),
        Kind::Complex64 => builtins!(op, f64: MPI_SUM Sum),
        _ => None,
    }
}

/// Combines items that are an `A` followed at once by a `B`.
#[inline(always)]
fn each<A: Pod, B: Pod>(
    output: &mut [u8],
    left: Operand<'_>,
    right: Operand<'_>,
    combine: impl Fn((A, B), (A, B)) -> (A, B),
) {
    for start in (0..output.len()).step_by(size_of::<A>() + size_of::<B>()) {
        let (middle, end) = (start + size_of::<A>(), start + size_of::<A>() + size_of::<B>());
        let read = |side: Operand<'_>| {
            let bytes = side.or(output);
            (
                bytemuck::pod_read_unaligned(&bytes[start..middle]),
                bytemuck::pod_read_unaligned(&bytes[middle..end]),
            )
        };
        let (first, second) = combine(read(left), read(right));
        output[start..middle].copy_from_slice(bytemuck::bytes_of(&first));
        output[middle..end].copy_from_slice(bytemuck::bytes_of(&second));
    }
}

/// Whether the right value replaces the left. A NaN is passed on, as by the runtime's operators.
fn beats<T: PartialOrd, const MAX: bool>(right: T, left: T) -> bool {
    match right.partial_cmp(&left) {
        Some(order) => {
            if MAX {
                order.is_gt()
            } else {
                order.is_lt()
            }
        }
        None => left.partial_cmp(&left).is_some(),
    }
}

fn locate<V: Pod + PartialOrd, I: Pod + PartialOrd, const MAX: bool>(
    output: &mut [u8],
    left: Operand<'_>,
    right: Operand<'_>,
) {
    each::<V, I>(output, left, right, |a, b| {
        if beats::<V, MAX>(b.0, a.0) || b.0 == a.0 && b.1 < a.1 { b } else { a }
    });
}

fn pairs<V: Pod + PartialOrd, I: Pod + PartialOrd>(op: OpHandle) -> Option<Loop> {
    match op {
        MPI_MINLOC => Some(locate::<V, I, false>),
        MPI_MAXLOC => Some(locate::<V, I, true>),
        _ => None,
    }
}

fn complex<T: Pod + Add<Output = T> + Sub<Output = T> + Mul<Output = T>>(
    op: OpHandle,
) -> Option<Loop> {
    match op {
        MPI_SUM => Some(|to, l, r| each::<T, T>(to, l, r, |a, b| (a.0 + b.0, a.1 + b.1))),
        MPI_PROD => Some(|to, l, r| {
            each::<T, T>(to, l, r, |a, b| (a.0 * b.0 - a.1 * b.1, a.0 * b.1 + a.1 * b.0))
        }),
        _ => None,
    }
}

#[cfg(target_arch = "x86_64")]
fn long_double(op: OpHandle) -> Option<Loop> {
    type T = LongDouble;
    match op {
        MPI_SUM => Some(|to, l, r| each::<T, ()>(to, l, r, |a, b| (a.0 + b.0, ()))),
        MPI_PROD => Some(|to, l, r| each::<T, ()>(to, l, r, |a, b| (a.0 * b.0, ()))),
        MPI_MIN => Some(locate::<T, (), false>),
        MPI_MAX => Some(locate::<T, (), true>),
        _ => None,
    }
}

/// The operators that the runtime has not.
pub fn other(op: OpHandle, datatype: DatatypeHandle) -> Option<Loop> {
    let kind = |handle| Basic::get(handle).map(|basic| basic.kind);
    let Some(&(_, value, index)) = PAIRS.iter().find(|(pair, ..)| *pair == datatype) else {
        return match kind(datatype)? {
            Kind::Complex32 => complex::<f32>(op),
            Kind::Complex64 => complex::<f64>(op),
            #[cfg(target_arch = "x86_64")]
            Kind::LongComplex => complex::<LongDouble>(op),
            #[cfg(target_arch = "x86_64")]
            Kind::LongDouble => long_double(op),
            _ => None,
        };
    };
    match (kind(value)?, kind(index)?) {
        (Kind::I16, Kind::I32) => pairs::<i16, i32>(op),
        (Kind::I32, Kind::I32) => pairs::<i32, i32>(op),
        (Kind::I64, Kind::I32) => pairs::<i64, i32>(op),
        (Kind::F32, Kind::I32) => pairs::<f32, i32>(op),
        (Kind::F64, Kind::I32) => pairs::<f64, i32>(op),
        (Kind::F32, Kind::F32) => pairs::<f32, f32>(op),
        (Kind::F64, Kind::F64) => pairs::<f64, f64>(op),
        #[cfg(target_arch = "x86_64")]
        (Kind::LongDouble, Kind::I32) => pairs::<LongDouble, i32>(op),
        _ => None,
    }
}
