//! The predefined operators that the runtime has not: on pairs, complex numbers and `long double`.

use std::ops::{Add, Mul, Sub};

use pcdp::bytemuck::{self, Pod};
use pcdp::raw::Operand;

#[cfg(target_arch = "x86_64")]
use super::extended::LongDouble;
use crate::constants::*;
use crate::datatype::PAIRS;
use crate::datatype::basic::{Basic, Kind};
use crate::handle::{DatatypeHandle, OpHandle};

/// Sets its first argument to the combination of the others, item by packed item.
pub type Loop = fn(&mut [u8], Operand<'_>, Operand<'_>);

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
        Some(order) if MAX => order.is_gt(),
        Some(order) => order.is_lt(),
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

pub fn find(op: OpHandle, datatype: DatatypeHandle) -> Option<Loop> {
    let kind = |handle| Basic::get(handle).map(|basic| basic.kind);
    let Some(pair) = PAIRS.iter().find(|pair| pair.handle == datatype) else {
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
    match (kind(pair.value)?, kind(pair.index)?) {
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
