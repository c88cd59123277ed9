//! Feeds a parser damaged copies of good inputs, the same ones in every run.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// `count` times `PCDP_TEST_SCALE`, by which a seeded test can be made to run for longer.
pub fn scaled(count: usize) -> usize {
    count * std::env::var("PCDP_TEST_SCALE").map_or(1, |it| it.parse().expect("a whole number"))
}

thread_local! {
    static CAP: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// The allocator of a test program that fuzzes. It refuses what is over the calling thread's cap,
/// which ends the program unless the code can do without.
pub struct Watchful;

// SAFETY: it passes each call on, or reports that there is no memory.
unsafe impl GlobalAlloc for Watchful {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // A backtrace takes megabytes.
        if layout.size() > CAP.get() && !std::thread::panicking() {
            CAP.set(usize::MAX);
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

const NUMBERS: [u64; 9] = [0, 1, 2, 63, 4096, 1 << 31, 4_000_000_000, 1 << 62, u64::MAX];
const MARKS: &str = "\0\t\n\r -.,:=#@%'\"[](){}xé\u{feff}\u{2028}";

fn damage(bytes: &mut Vec<u8>, random: &mut Rng) {
    // Inputs have their structure where their bytes change, and not inside long runs.
    let places = (0..4).map(|_| random.usize(..=bytes.len())).collect::<Vec<_>>();
    let is_edge = |&at: &usize| bytes[at..].windows(2).take(8).any(|two| two[0] != two[1]);
    let start = places.iter().copied().find(is_edge).unwrap_or(random.usize(..=bytes.len() / 8));
    let end = (start + (random.usize(..100) >> random.u32(..7))).min(bytes.len());
    let number = NUMBERS[random.usize(..NUMBERS.len())];
    let (end, new) = match random.u8(..8) {
        0 => (start + 1, vec![random.u8(..)]),
        1 => (start + 1, vec![random.u8(..10)]),
        2 => (start + 8, number.to_le_bytes().into()),
        3 => (end, number.to_string().into()),
        4 => (start, random.choice(MARKS.chars().collect::<Vec<_>>()).unwrap().to_string().into()),
        5 => (end, bytes[start..end].repeat(random.usize(..4))),
        6 => (end, bytes[random.usize(..=start)..].iter().copied().take(end - start).collect()),
        _ if random.bool() => (bytes.len(), Vec::new()),
        _ => (end, Vec::new()),
    };
    bytes.splice(start..end.min(bytes.len()), new);
}

/// Has `accepts` parse `samples`, which it must accept, and then thousands of damaged copies.
/// No allocation may be over `bytes`. The test program must have [`Watchful`] as its allocator.
pub fn refusing_more_than(bytes: usize, samples: &[&[u8]], mut accepts: impl FnMut(&[u8]) -> bool) {
    CAP.set(bytes);
    assert!(Vec::<u8>::new().try_reserve(bytes + 1).is_err(), "the allocator is not Watchful");
    assert!(samples.iter().all(|sample| accepts(sample)), "a good sample was refused");
    let (mut random, mut refused) = (Rng::with_seed(0), 0);
    for _ in 0..scaled(2000) {
        let mut input = samples[random.usize(..samples.len())].to_vec();
        (0..random.usize(1..4)).for_each(|_| damage(&mut input, &mut random));
        CAP.set(bytes);
        let outcome = catch_unwind(AssertUnwindSafe(|| accepts(&input)));
        CAP.set(usize::MAX);
        let Ok(accepted) = outcome else { panic!("the input was b\"{}\"", input.escape_ascii()) };
        refused += usize::from(!accepted);
    }
    assert!(refused > 0, "no damage was ever noticed");
}
