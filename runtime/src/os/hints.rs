//! Hints to the processor and the compiler. They change no value, and any address will do.
#![allow(unsafe_code)]

/// The bytes that cores hand each other at a time.
pub const LINE_BYTES: usize = 64;

/// Starts bringing a line to this core, to be written.
#[inline(always)]
pub fn fetch_to_write<T>(address: *const T) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: a prefetch never faults, and processors without this one skip it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
    let _ = address;
}

/// Starts bringing a line to this core, to be read.
#[inline(always)]
pub fn fetch_to_read<T>(address: *const T) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
    let _ = address;
}

/// Does nothing for about so many cycles, and touches no memory. A `pause` is too coarse.
#[inline(always)]
pub fn mark_time(steps: u32) {
    let mut left = steps as usize;
    while left > 0 {
        left = opaque(left) - 1;
    }
}

/// The same number, of which the optimiser knows nothing. Unlike `black_box`, it stores nothing.
#[inline(always)]
pub fn opaque(mut number: usize) -> usize {
    // SAFETY: it is only a comment.
    unsafe { std::arch::asm!("/* {0} */", inout(reg) number, options(nostack, preserves_flags)) };
    number
}
