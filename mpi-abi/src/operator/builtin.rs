//! The predefined operators that the runtime has, as a table for each machine type.

use pcdp::raw::Builtin;
use pcdp::{
    BitAnd, BitOr, BitXor, LogicalAnd, LogicalOr, LogicalXor, Max, Min, Operator, Prod, Sum,
};

use crate::constants::*;
use crate::datatype::basic::Kind;
use crate::handle::OpHandle;

/// A type's operators, by [`slot`].
pub type Builtins = [Option<Builtin>; slot(MPI_LXOR) + 1];

#[inline(always)]
pub const fn slot(op: OpHandle) -> usize {
    op.0.wrapping_sub(MPI_SUM.0)
}

macro_rules! table {
    ($($type:ty: $($handle:ident $operator:ident)*;)*) => {
        &const {
            let mut table: Builtins = [None; _];
            $($(table[slot($handle)] =
                Some(<$operator as Operator<$type>>::BUILTIN.named(stringify!($handle)));)*)*
            table
        }
    };
}

macro_rules! real {
    ($type:ty) => { table!($type: MPI_SUM Sum MPI_PROD Prod MPI_MIN Min MPI_MAX Max;) };
}

macro_rules! logical {
    ($type:ty) => { table!($type: MPI_LAND LogicalAnd MPI_LOR LogicalOr MPI_LXOR LogicalXor;) };
}

/// What does not depend on the sign is compiled once for both.
macro_rules! integer {
    ($type:ty, $unsigned:ty) => {
        table! {
            $type: MPI_MIN Min MPI_MAX Max;
            $unsigned: MPI_SUM Sum MPI_PROD Prod MPI_BAND BitAnd MPI_BOR BitOr MPI_BXOR BitXor;
            $unsigned: MPI_LAND LogicalAnd MPI_LOR LogicalOr MPI_LXOR LogicalXor;
        }
    };
}

pub const fn of(kind: Kind) -> &'static Builtins {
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
        Kind::Byte => table!(u8: MPI_BAND BitAnd MPI_BOR BitOr MPI_BXOR BitXor;),
        Kind::Logical(1) => logical!(u8),
        Kind::Logical(2) => logical!(u16),
        Kind::Logical(4) => logical!(u32),
        Kind::Logical(8) => logical!(u64),
        Kind::Logical(_) => logical!(u128),
        // Complex numbers add part by part.
        Kind::Complex32 => table!(f32: MPI_SUM Sum;),
        Kind::Complex64 => table!(f64: MPI_SUM Sum;),
        _ => &[None; _],
    }
}
