//! The predefined datatypes that hold one value, and what each is on this machine.

use std::ffi::c_char;

use pcdp::raw::{Builtin, ElementType};

use crate::constants::*;
use crate::handle::{DatatypeHandle, OpHandle};
use crate::operator::builtin::{self, Builtins};

/// A machine type. Several datatypes may be of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    LongDouble,
    Complex32,
    Complex64,
    LongComplex,
    /// A truth value of so many bytes.
    Logical(u8),
    /// A real or complex number of so many bytes, which is carried but not computed with.
    OtherReal(u8),
    OtherComplex(u8),
    Byte,
    Packed,
}

const LONG_DOUBLE: usize =
    if cfg!(all(target_os = "macos", target_arch = "aarch64")) { 8 } else { 16 };
const CHAR: Kind = if c_char::MIN == 0 { Kind::U8 } else { Kind::I8 };

impl Kind {
    pub const fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 | Self::Byte | Self::Packed => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::Complex32 => 8,
            Self::I128 | Self::Complex64 => 16,
            Self::LongDouble => LONG_DOUBLE,
            Self::LongComplex => 2 * LONG_DOUBLE,
            Self::Logical(size) | Self::OtherReal(size) | Self::OtherComplex(size) => size as usize,
        }
    }

    pub fn is_complex(self) -> bool {
        matches!(
            self,
            Self::Complex32 | Self::Complex64 | Self::LongComplex | Self::OtherComplex(_)
        )
    }

    pub fn align(self) -> usize {
        if self.is_complex() { self.size() / 2 } else { self.size() }
    }
}

#[derive(Debug)]
pub struct Basic {
    pub handle: DatatypeHandle,
    pub kind: Kind,
    pub element: ElementType,
    builtins: &'static Builtins,
}

/// The standard sets aside this many handles for datatypes.
pub const HANDLES: usize = 256;

/// Below [`HANDLES`] for a predefined type.
#[inline]
pub const fn slot(handle: DatatypeHandle) -> usize {
    handle.0.wrapping_sub(MPI_DATATYPE_NULL.0)
}

macro_rules! basics {
    ($($kind:expr => $($handle:ident)*;)*) => {
        static BASICS: [Option<Basic>; HANDLES] = {
            use Kind::*;
            let mut all = [const { None }; HANDLES];
            $($(all[slot($handle)] = Some(Basic {
                handle: $handle,
                kind: $kind,
                element: ElementType::new(stringify!($handle), $kind.size()),
                builtins: builtin::of($kind),
            });)*)*
            all
        };

        fn handle_named(name: &str) -> Option<DatatypeHandle> {
            match name {
                $($(stringify!($handle) => Some($handle),)*)*
                _ => None,
            }
        }
    };
}

basics! {
    CHAR => MPI_CHAR MPI_CHARACTER;
    I8 => MPI_SIGNED_CHAR MPI_INT8_T MPI_INTEGER1;
    I16 => MPI_SHORT MPI_INT16_T MPI_INTEGER2;
    I32 => MPI_INT MPI_INT32_T MPI_INTEGER MPI_INTEGER4 MPI_WCHAR;
    I64 => MPI_LONG MPI_LONG_LONG MPI_INT64_T MPI_INTEGER8 MPI_AINT MPI_COUNT MPI_OFFSET;
    I128 => MPI_INTEGER16;
    U8 => MPI_UNSIGNED_CHAR MPI_UINT8_T;
    U16 => MPI_UNSIGNED_SHORT MPI_UINT16_T;
    U32 => MPI_UNSIGNED MPI_UINT32_T;
    U64 => MPI_UNSIGNED_LONG MPI_UNSIGNED_LONG_LONG MPI_UINT64_T;
    F32 => MPI_FLOAT MPI_REAL MPI_REAL4;
    F64 => MPI_DOUBLE MPI_DOUBLE_PRECISION MPI_REAL8;
    LongDouble => MPI_LONG_DOUBLE;
    Complex32 => MPI_C_FLOAT_COMPLEX MPI_CXX_FLOAT_COMPLEX MPI_COMPLEX MPI_COMPLEX8;
    Complex64 => MPI_C_DOUBLE_COMPLEX MPI_CXX_DOUBLE_COMPLEX MPI_DOUBLE_COMPLEX MPI_COMPLEX16;
    LongComplex => MPI_C_LONG_DOUBLE_COMPLEX MPI_CXX_LONG_DOUBLE_COMPLEX;
    Logical(1) => MPI_C_BOOL MPI_CXX_BOOL MPI_LOGICAL1;
    Logical(2) => MPI_LOGICAL2;
    Logical(4) => MPI_LOGICAL MPI_LOGICAL4;
    Logical(8) => MPI_LOGICAL8;
    Logical(16) => MPI_LOGICAL16;
    OtherReal(2) => MPI_REAL2;
    OtherReal(16) => MPI_REAL16;
    OtherComplex(4) => MPI_COMPLEX4;
    OtherComplex(32) => MPI_COMPLEX32;
    Byte => MPI_BYTE;
    Packed => MPI_PACKED;
}

impl Basic {
    #[inline]
    pub fn get(handle: DatatypeHandle) -> Option<&'static Self> {
        BASICS.get(slot(handle))?.as_ref()
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::get(handle_named(name)?)
    }

    pub fn packed() -> &'static Self {
        Self::get(MPI_PACKED).expect("it is in the list")
    }

    /// The runtime's form of a predefined operator on it, if there is one.
    #[inline(always)]
    pub fn builtin(&self, op: OpHandle) -> Option<&'static Builtin> {
        self.builtins.get(builtin::slot(op))?.as_ref()
    }

    pub fn name(&self) -> &'static str {
        self.element.name()
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.element.size()
    }
}
