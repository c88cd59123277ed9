//! `long double` on x86-64: the x87's 80-bit numbers, which Rust has no type for.
#![allow(unsafe_code)]

use std::arch::asm;
use std::cmp::Ordering;
use std::ops::{Add, Mul, Sub};

use pcdp::bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "pcdp::bytemuck")]
#[repr(C)]
pub struct LongDouble([u64; 2]);

macro_rules! arithmetic {
    ($($trait:ident $method:ident $instruction:literal)*) => {$(
        impl $trait for LongDouble {
            type Output = Self;

            fn $method(mut self, other: Self) -> Self {
                // SAFETY: both operands have the ten bytes used, and the x87 stack ends empty.
                unsafe {
                    asm!(
                        "fld tbyte ptr [{left}]",
                        "fld tbyte ptr [{right}]",
                        $instruction,
                        "fstp tbyte ptr [{left}]",
                        left = in(reg) &raw mut self,
                        right = in(reg) &raw const other,
                        out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                        out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                        options(nostack),
                    );
                }
                self
            }
        }
    )*};
}

arithmetic!(Add add "faddp st(1), st" Sub sub "fsubp st(1), st" Mul mul "fmulp st(1), st");

impl LongDouble {
    /// An integer that is ordered as the number is, or `None` for a NaN.
    fn key(self) -> Option<i128> {
        let [mantissa, top] = self.0;
        let (exponent, negative) = (top & 0x7fff, top & 0x8000 != 0);
        let magnitude = i128::from(exponent) << 64 | i128::from(mantissa);
        let is_nan = exponent == 0x7fff && mantissa << 1 != 0;
        (!is_nan).then_some(if negative { -magnitude } else { magnitude })
    }
}

impl PartialEq for LongDouble {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for LongDouble {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.key()?.cmp(&other.key()?))
    }
}
