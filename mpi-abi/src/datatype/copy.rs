//! Copies between the program's memory, as a layout describes it, and packed bytes. All the time
//! goes in loops over runs of one size, each compiled for that size. It knows no datatypes.
//!
//! Every function here rests on the promise made to [`Items::pack`] or [`Items::unpack`].
#![allow(unsafe_code)]

use std::ptr::copy_nonoverlapping;

use super::cut::{Cut, End, split};
use super::layout::{Form, Layout};

/// The memory that a batch of structs covers, so that it stays in the nearest cache.
const BATCH_BYTES: u64 = 8 << 10;

/// Copies of a layout in the program's memory, as many as the packed bytes reach.
#[derive(Clone, Copy)]
pub struct Items<'a> {
    pub layout: &'a Layout,
    pub base: i64,
    pub stride: i64,
}

impl Items<'_> {
    /// Fills `packed` from the items, leaving out their first `at` bytes.
    ///
    /// # Safety
    /// Their runs are readable, and `packed` is writable and apart from them.
    #[inline(always)]
    pub unsafe fn pack(self, at: usize, packed: *mut [u8]) {
        // SAFETY: by the caller's promise.
        unsafe { self.copy_bytes::<true>(at, packed) }
    }

    /// Spreads `packed` over the items, leaving out their first `at` bytes.
    ///
    /// # Safety
    /// Their runs are writable, and apart from `packed`.
    #[inline(always)]
    pub unsafe fn unpack(self, at: usize, packed: &[u8]) {
        // SAFETY: by the caller's promise; `packed` is only read.
        unsafe { self.copy_bytes::<false>(at, std::ptr::from_ref(packed).cast_mut()) }
    }

    fn base_of(self, item: usize) -> i64 {
        self.base.wrapping_add(item as i64 * self.stride)
    }

    #[inline(always)]
    unsafe fn copy_bytes<const PACK: bool>(self, at: usize, packed: *mut [u8]) {
        // SAFETY: either way, as much is copied as `packed` holds.
        unsafe {
            if at == 0 && packed.len() == self.layout.size {
                copy::<PACK>(self.layout, self.base, packed.cast());
            } else {
                self.copy_any_part::<PACK>(at, packed);
            }
        }
    }

    #[inline(never)]
    unsafe fn copy_any_part<const PACK: bool>(self, at: usize, packed: *mut [u8]) {
        let Cut { whole: (items, middle), ends } = Cut::new(self.layout.size, at, packed);
        // SAFETY: the three pieces together are `packed`.
        unsafe {
            Self { base: self.base_of(items.start), ..self }.copy::<PACK>(items.len(), middle);
            for End { unit, at, packed } in ends.into_iter().filter(End::has_bytes) {
                copy_part::<PACK>(self.layout, self.base_of(unit), at, packed);
            }
        }
    }

    #[inline(always)]
    unsafe fn copy<const PACK: bool>(self, count: usize, packed: *mut u8) {
        let size = self.layout.size;
        // SAFETY: by the caller's promise.
        unsafe {
            match self.layout.start_of_run() {
                Some(start) => {
                    let start = self.base.wrapping_add(start);
                    copy_strided::<PACK>(start, self.stride, count, size, packed, size);
                }
                None => self.copy_composite::<PACK>(count, packed),
            }
        }
    }

    #[inline(never)]
    unsafe fn copy_composite<const PACK: bool>(self, count: usize, packed: *mut u8) {
        let Layout { size, runs, .. } = *self.layout;
        // A loop over items beats a loop over one item's runs only if it is much the longer.
        let is_long = |items: usize| items >= 2 * runs;
        let batch = || (BATCH_BYTES / self.stride.unsigned_abs().max(1)) as usize;
        // SAFETY: each item's runs meet its own part of `packed`.
        unsafe {
            if is_long(count) && is_long(batch()) {
                for first in (0..count).step_by(batch()) {
                    let items = Self { base: self.base_of(first), ..self };
                    let packed = packed.add(first * size);
                    items.copy_by_member::<PACK>(batch().min(count - first), packed);
                }
            } else {
                for item in 0..count {
                    copy::<PACK>(self.layout, self.base_of(item), packed.add(item * size));
                }
            }
        }
    }

    /// Copies the first run of every item, then the second, and so on.
    unsafe fn copy_by_member<const PACK: bool>(self, count: usize, mut packed: *mut u8) {
        let (stride, step) = (self.stride, self.layout.size);
        self.layout.for_each_run(self.base, &mut |start, bytes| {
            // SAFETY: the run lies this far into each item's `step` bytes.
            unsafe { copy_strided::<PACK>(start, stride, count, bytes, packed, step) };
            packed = packed.wrapping_add(bytes);
        });
    }
}

unsafe fn copy<const PACK: bool>(layout: &Layout, base: i64, packed: *mut u8) {
    let base = base.wrapping_add(layout.offset);
    // SAFETY: by the caller's promise.
    unsafe {
        match layout.form {
            Form::Run => copy_strided::<PACK>(base, 0, 1, layout.size, packed, 0),
            Form::Repeat { count, stride, ref inner } => {
                Items { layout: inner, base, stride }.copy::<PACK>(count, packed);
            }
            Form::Grains { bytes, ref offsets } => {
                copy_grains::<PACK>(base, offsets, bytes, packed)
            }
            Form::List { ref parts, .. } => copy_list::<PACK>(base, parts, packed),
        }
    }
}

/// As [`copy`], for as many bytes as `packed` holds, at least one, after the layout's first `at`.
unsafe fn copy_part<const PACK: bool>(layout: &Layout, base: i64, at: usize, packed: *mut [u8]) {
    let base = base.wrapping_add(layout.offset);
    // SAFETY: by the caller's promise, since each piece of `packed` meets the bytes it stands for.
    unsafe {
        let copy_run = |start: i64, at: usize, packed: *mut [u8]| {
            copy_strided::<PACK>(start + at as i64, 0, 1, packed.len(), packed.cast(), 0);
        };
        match layout.form {
            Form::Run => copy_run(base, at, packed),
            Form::Repeat { stride, ref inner, .. } => {
                Items { layout: inner, base, stride }.copy_any_part::<PACK>(at, packed);
            }
            Form::Grains { bytes, ref offsets } => {
                let Cut { whole: (grains, middle), ends } = Cut::new(bytes, at, packed);
                copy_grains::<PACK>(base, &offsets[grains], bytes, middle);
                for End { unit, at, packed } in ends.into_iter().filter(End::has_bytes) {
                    copy_run(base + i64::from(offsets[unit]), at, packed);
                }
            }
            Form::List { ref parts, ref starts } => {
                let part_at = |at| starts.partition_point(|&start| start <= at) - 1;
                let (first, last) = (part_at(at), part_at(at + packed.len() - 1));
                let (head, rest) = split(packed, starts[first] + parts[first].size - at);
                copy_part::<PACK>(&parts[first], base, at - starts[first], head);
                if last > first {
                    let (middle, tail) = split(rest, starts[last] - starts[first + 1]);
                    copy_list::<PACK>(base, &parts[first + 1..last], middle.cast());
                    copy_part::<PACK>(&parts[last], base, 0, tail);
                }
            }
        }
    }
}

#[inline(never)]
unsafe fn copy_list<const PACK: bool>(base: i64, parts: &[Layout], mut packed: *mut u8) {
    for part in parts {
        // SAFETY: the parts' sizes add up to their list's, for which `packed` has room.
        unsafe {
            match part.start_of_run() {
                Some(start) => copy_runs::<PACK>(1, |_| base + start, part.size, packed, 0),
                None => copy::<PACK>(part, base, packed),
            }
            packed = packed.add(part.size);
        }
    }
}

#[inline(never)]
unsafe fn copy_grains<const PACK: bool>(base: i64, offsets: &[i32], bytes: usize, packed: *mut u8) {
    // SAFETY: by the caller's promise, and only runs below the count are asked for.
    unsafe {
        let start_of = |run| base + i64::from(*offsets.get_unchecked::<usize>(run));
        copy_runs::<PACK>(offsets.len(), start_of, bytes, packed, bytes)
    }
}

#[inline(never)]
unsafe fn copy_strided<const PACK: bool>(
    first: i64,
    stride: i64,
    count: usize,
    bytes: usize,
    packed: *mut u8,
    step: usize,
) {
    let start_of = move |run| first + run as i64 * stride;
    #[cfg(target_arch = "x86_64")]
    if bytes > 32 && is_x86_feature_detected!("avx") {
        // SAFETY: by the caller's promise, and the processor has the instructions.
        return unsafe { copy_runs_with_avx::<PACK>(count, start_of, bytes, packed, step) };
    }
    // SAFETY: by the caller's promise.
    unsafe {
        match bytes {
            // A single number, for which it pays that the compiler knows the step too.
            4 if step == 4 => copy_runs::<PACK>(count, start_of, 4, packed, 4),
            8 if step == 8 => copy_runs::<PACK>(count, start_of, 8, packed, 8),
            _ => copy_runs::<PACK>(count, start_of, bytes, packed, step),
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
unsafe fn copy_runs_with_avx<const PACK: bool>(
    count: usize,
    start_of: impl Fn(usize) -> i64,
    bytes: usize,
    packed: *mut u8,
    step: usize,
) {
    // SAFETY: by the caller's promise.
    unsafe { copy_runs::<PACK>(count, start_of, bytes, packed, step) }
}

/// Four to a turn of the loop, since a turn can take longer than a small move.
#[inline(always)]
fn unrolled(count: usize, action: impl Fn(usize)) {
    let mut next = 0;
    while next + 4 <= count {
        (0..4).for_each(|within| action(next + within));
        next += 4;
    }
    (next..count).for_each(action);
}

/// Copies `count` runs of `bytes`. In `packed` they are `step` apart.
#[inline(always)]
unsafe fn copy_runs<const PACK: bool>(
    count: usize,
    start_of: impl Fn(usize) -> i64,
    bytes: usize,
    packed: *mut u8,
    step: usize,
) {
    // With a size that the compiler knows, a copy is a move or two and not a call of `memcpy`.
    // A run between two such sizes is copied as its head and its tail, which overlap.
    macro_rules! each {
        ($size:expr, at $($offset:expr),*) => {
            unrolled(count, #[inline(always)] |run| {
                let (place, packed) = (start_of(run) as *mut u8, packed.wrapping_add(run * step));
                let (from, to) = if PACK { (place, packed) } else { (packed, place) };
                // SAFETY: each part is within the run.
                unsafe { $(copy_nonoverlapping(from.add($offset), to.add($offset), $size);)* }
            })
        };
    }
    match bytes {
        1 => each!(1, at 0),
        2..4 => each!(2, at 0, bytes - 2),
        4 => each!(4, at 0),
        5..8 => each!(4, at 0, bytes - 4),
        8 => each!(8, at 0),
        9..16 => each!(8, at 0, bytes - 8),
        16 => each!(16, at 0),
        17..=32 => each!(16, at 0, bytes - 16),
        33..=64 => each!(32, at 0, bytes - 32),
        65..=128 => each!(64, at 0, bytes - 64),
        _ => each!(bytes, at 0),
    }
}
