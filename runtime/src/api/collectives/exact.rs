//! A sum of doubles with no rounding until the end, so that no order of adding can change it.
//!
//! Every double is a whole multiple of 2⁻¹⁰⁷⁴. The sum is kept as that multiple, in digits of 32 bits
//! that are each stored in 64, so that carries can wait.

use std::borrow::Borrow;

use crate::api::element::bytes_mut;
use crate::raw::{ElementType, Operand};
use crate::{Comm, Operator, Result, Sum};

const DIGIT_BITS: u32 = 32;
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
/// Enough for 2⁶⁴ times the largest double.
const DIGITS: usize = 68;
/// A term adds under 2⁵² to a digit, so this many cannot overflow one.
const TERMS_BETWEEN_CARRIES: u32 = 1 << 10;

/// The digits from the lowest up, and then the number of terms that were +∞ or NaN, and −∞ or NaN.
struct Accumulator([i64; DIGITS + 2]);

impl Accumulator {
    #[inline]
    fn add(&mut self, term: f64) {
        if !term.is_finite() {
            self.0[DIGITS] += i64::from(term != f64::NEG_INFINITY);
            self.0[DIGITS + 1] += i64::from(term != f64::INFINITY);
            return;
        }
        let bits = term.to_bits();
        let exponent = (bits << 1 >> (FRACTION_BITS + 1)) as u32;
        let mantissa = bits & ((1 << FRACTION_BITS) - 1) | u64::from(exponent > 0) << FRACTION_BITS;
        let shift = exponent.saturating_sub(1);
        let (digit, shift) = ((shift / DIGIT_BITS) as usize, shift % DIGIT_BITS);
        let sign = bits.cast_signed() >> 63 | 1;
        self.0[digit] += sign * i64::from((mantissa << shift) as u32);
        self.0[digit + 1] += sign * (mantissa >> (DIGIT_BITS - shift)).cast_signed();
    }

    /// Brings every digit but the highest, which has the sign, into 32 bits.
    fn carry(&mut self) {
        for digit in 0..DIGITS - 1 {
            self.0[digit + 1] += self.0[digit] >> DIGIT_BITS;
            self.0[digit] &= (1 << DIGIT_BITS) - 1;
        }
    }

    /// The nearest double, with ties to even.
    fn rounded(mut self) -> f64 {
        match (self.0[DIGITS] > 0, self.0[DIGITS + 1] > 0) {
            (true, true) => return f64::NAN,
            (true, false) => return f64::INFINITY,
            (false, true) => return f64::NEG_INFINITY,
            (false, false) => self.carry(),
        }
        if self.0[DIGITS - 1] < 0 {
            return -Self(self.0.map(|digit| -digit)).rounded();
        }
        // The three highest digits hold more bits than a double, and the rest can only break a tie.
        let lowest = self.0.iter().rposition(|&digit| digit != 0).unwrap_or(0).saturating_sub(2);
        let (rest, top) = (&self.0[..lowest], &self.0[lowest..lowest + 3]);
        let top = top.iter().rfold(0, |high, &digit| high << DIGIT_BITS | digit as u128);
        let top = top | u128::from(rest.iter().any(|&digit| digit != 0));
        let scale = match lowest as u64 * u64::from(DIGIT_BITS) {
            shift if shift < FRACTION_BITS.into() => 1 << shift,
            shift => (shift + 1 - u64::from(FRACTION_BITS)) << FRACTION_BITS,
        };
        top as f64 * f64::from_bits(scale)
    }
}

impl Comm {
    /// The sum of all ranks' `terms`, rounded once to the nearest double. So its bits depend on
    /// neither the number of ranks nor how the terms are shared out. A sum of zero is `+0.0`.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let terms = [1e100, 1.0, -1e100, 0.5];
    /// assert_eq!(world.exact_sum(&terms[world.block(4)])?, 1.5);
    /// assert_eq!(world.exact_sum((0..10).map(|_| 0.1))?, 3.0);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn exact_sum(&self, terms: impl IntoIterator<Item: Borrow<f64>>) -> Result<f64> {
        let (mut sum, mut uncarried) = (Accumulator([0; DIGITS + 2]), 0);
        for term in terms {
            sum.add(*term.borrow());
            uncarried += 1;
            if uncarried == TERMS_BETWEEN_CARRIES {
                sum.carry();
                uncarried = 0;
            }
        }
        sum.carry();
        const EXACT: &ElementType = &ElementType::new("exact sum", size_of::<Accumulator>());
        let (raw, operator) = (self.here("exact_sum"), &<Sum as Operator<i64>>::BUILTIN);
        raw.allreduce(Operand::Output, bytes_mut(&mut sum.0), EXACT, operator)?;
        Ok(sum.rounded())
    }
}
