//! The loops of the built-in reductions, with vector instructions chosen at run time.
#![allow(unsafe_code)]

use bytemuck::Pod;

use crate::memory;
use crate::os::hints::opaque;

/// A function of two values that is compiled into a [`Kernel`].
pub trait Binary<T> {
    /// Combines the value of lower ranks with that of higher ones.
    fn combine(left: T, right: T) -> T;
}

/// One side of a combination.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    /// What the output holds beforehand.
    Output,
    /// Other bytes, as many as the output's.
    Bytes(&'a [u8]),
}

impl<'a> Operand<'a> {
    /// The operand's bytes, given the output's.
    #[inline(always)]
    pub fn or(self, output: &'a [u8]) -> &'a [u8] {
        match self {
            Self::Output => output,
            Self::Bytes(bytes) => bytes,
        }
    }

    /// The operand for a part of the output.
    #[inline(always)]
    pub(crate) fn part(self, range: std::ops::Range<usize>) -> Self {
        match self {
            Self::Output => self,
            Self::Bytes(bytes) => Self::Bytes(&bytes[range]),
        }
    }

    /// Makes `output` hold the operand.
    #[inline(always)]
    pub(crate) fn copy_to(self, output: &mut [u8]) {
        self.copy_out(output, false);
    }

    /// The same, as [`memory::copy_out`] does it.
    #[inline(always)]
    pub(crate) fn copy_out(self, output: &mut [u8], is_cold: bool) {
        if let Self::Bytes(bytes) = self {
            memory::copy_out(output, bytes, is_cold);
        }
    }
}

/// Combines two arrays value by value. It is the library's own code, so it may run under the lock.
#[derive(Clone, Copy, Debug)]
pub struct Kernel(pub(crate) fn(&mut [u8], Operand<'_>, Operand<'_>));

impl Kernel {
    /// Sets each value of `output` to the combination of those of `left` and `right`.
    #[inline(always)]
    pub fn apply(self, output: &mut [u8], left: Operand<'_>, right: Operand<'_>) {
        self.0(output, left, right);
    }

    /// The same for a rank's `own` operand and another's, which is the left one if `from_left`.
    #[inline(always)]
    pub(crate) fn fold(self, output: &mut [u8], own: Operand<'_>, theirs: &[u8], from_left: bool) {
        let theirs = Operand::Bytes(theirs);
        if from_left { self.apply(output, theirs, own) } else { self.apply(output, own, theirs) }
    }
}

/// The body of a [`Kernel`]: the loop of `B` over values of `T`.
#[inline(always)]
pub fn combine<T: Pod, B: Binary<T>>(output: &mut [u8], left: Operand<'_>, right: Operand<'_>) {
    const { assert!(crate::frame::CUT_BYTES.is_multiple_of(size_of::<T>())) };
    let (bytes, output) = (output.len(), output.as_mut_ptr());
    let start = |operand| match operand {
        Operand::Output => output.cast_const(),
        Operand::Bytes(other) => other[..bytes].as_ptr(),
    };
    let (left, right) = (start(left), start(right));
    // SAFETY: all three are valid for `bytes`, and an operand is the output or apart from it.
    unsafe {
        match bytes == size_of::<T>() {
            true => run::<T, B>(output, left, right, size_of::<T>()),
            false => dispatch::<T, B>(output, left, right, bytes),
        }
    }
}

/// Values loaded before any is stored, so that the loop vectorises even if it works in place.
const BLOCK: usize = 32;

#[inline(always)]
unsafe fn run<T: Pod, B: Binary<T>>(to: *mut u8, left: *const u8, right: *const u8, bytes: usize) {
    let (to, left, right) = (to.cast::<T>(), left.cast::<T>(), right.cast::<T>());
    let count = bytes / size_of::<T>();
    let whole = count - count % BLOCK;
    // SAFETY: every index is below `count`, no access assumes alignment, and any bytes are a `T`.
    unsafe {
        // Were the index plain to see, the compiler would gather values from several blocks.
        for at in (0..whole).step_by(BLOCK).map(opaque) {
            let mut block = left.add(at).cast::<[T; BLOCK]>().read_unaligned();
            let others = right.add(at).cast::<[T; BLOCK]>().read_unaligned();
            for index in 0..BLOCK {
                block[index] = B::combine(block[index], others[index]);
            }
            to.add(at).cast::<[T; BLOCK]>().write_unaligned(block);
        }
        for at in whole..count {
            let value = B::combine(left.add(at).read_unaligned(), right.add(at).read_unaligned());
            to.add(at).write_unaligned(value);
        }
    }
}

#[inline(never)]
unsafe fn dispatch<T: Pod, B: Binary<T>>(
    to: *mut u8,
    left: *const u8,
    right: *const u8,
    bytes: usize,
) {
    /// Returns through a copy of the loop for these features, if the processor has them.
    #[cfg(target_arch = "x86_64")]
    macro_rules! run_with {
        ($($feature:tt),*) => {
            if $(std::arch::is_x86_feature_detected!($feature))&&* {
                $(#[target_feature(enable = $feature)])*
                unsafe fn wide<T: Pod, B: Binary<T>>(to: *mut u8, l: *const u8, r: *const u8, n: usize) {
                    // SAFETY: the caller's promise.
                    unsafe { run::<T, B>(to, l, r, n) }
                }
                // SAFETY: the processor has the features; the rest is the caller's promise.
                return unsafe { wide::<T, B>(to, left, right, bytes) };
            }
        };
    }
    #[cfg(target_arch = "x86_64")]
    if bytes >= BLOCK * size_of::<T>() {
        // Whole lines from a distant core come up to a sixth sooner. The last feature rules out the
        // first processors with such vectors, which slow their clocks for them.
        run_with!("avx512bw", "avx512dq", "avx512vbmi2");
        run_with!("avx2");
    }
    // SAFETY: the caller's promise.
    unsafe { run::<T, B>(to, left, right, bytes) }
}
