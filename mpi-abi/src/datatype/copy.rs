//! Copies between the program's memory, as a layout describes it, and packed bytes.
#![allow(unsafe_code)]

use std::ops::ControlFlow;
use std::ptr::copy_nonoverlapping;

use super::layout::{Layout, Runs};

/// Gathers the first `bytes` of the layout at `base` into `packed`.
///
/// # Safety
/// The layout's runs are readable, and `packed` is writable for `bytes` and apart from them.
pub unsafe fn pack(layout: &Layout, base: usize, packed: *mut u8, bytes: usize) {
    // SAFETY: by the caller's promise.
    unsafe { transfer::<true>(layout, base, packed, bytes) }
}

/// Scatters `packed` over the start of the layout at `base`.
///
/// # Safety
/// The layout's runs are writable, and apart from `packed`.
pub unsafe fn unpack(layout: &Layout, base: usize, packed: &[u8]) {
    // SAFETY: by the caller's promise; `packed` is only read.
    unsafe { transfer::<false>(layout, base, packed.as_ptr().cast_mut(), packed.len()) }
}

unsafe fn transfer<const PACK: bool>(
    layout: &Layout,
    base: usize,
    mut packed: *mut u8,
    mut left: usize,
) {
    let _ = layout.visit(base as i64, &mut |runs: Runs| {
        let bytes = runs.bytes * runs.count;
        // SAFETY: the runs are the layout's, and no more than `left` bytes of `packed` are used.
        unsafe {
            if bytes > left {
                copy_start::<PACK>(runs, packed, left);
                return ControlFlow::Break(());
            }
            copy::<PACK>(runs, packed);
            packed = packed.add(bytes);
        }
        left -= bytes;
        ControlFlow::Continue(())
    });
}

/// A short message may end anywhere, even inside a run.
#[cold]
unsafe fn copy_start<const PACK: bool>(runs: Runs, packed: *mut u8, bytes: usize) {
    let (whole, rest) = (bytes / runs.bytes, bytes % runs.bytes);
    let last =
        Runs { start: runs.start + whole as i64 * runs.stride, bytes: rest, count: 1, ..runs };
    // SAFETY: both are parts of `runs`, of `bytes` together.
    unsafe {
        copy::<PACK>(Runs { count: whole, ..runs }, packed);
        copy::<PACK>(last, packed.add(bytes - rest));
    }
}

#[inline(always)]
unsafe fn copy<const PACK: bool>(runs: Runs, packed: *mut u8) {
    // With a size that the compiler knows, a run is a move or two and not a call of `memcpy`.
    macro_rules! by_size {
        ($($size:literal)*) => {
            match runs.bytes {
                $($size => by_size!(@each $size),)*
                bytes => by_size!(@each bytes),
            }
        };
        (@each $bytes:expr) => {
            for at in 0..runs.count {
                let place = (runs.start + at as i64 * runs.stride) as *mut u8;
                // SAFETY: by the promise made to `pack` or `unpack`.
                unsafe {
                    let packed = packed.add(at * $bytes);
                    let (from, to) = if PACK { (place, packed) } else { (packed, place) };
                    copy_nonoverlapping(from, to, $bytes);
                }
            }
        };
    }
    by_size!(1 2 4 8 12 16 24 32)
}
