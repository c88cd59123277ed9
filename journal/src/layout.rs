//! What lies where: the [`Tables`], a [`Flow`] for each rank of the job, and a ring of [`Record`]s.
//!
//! Times are in ticks, and ranks are numbered in the whole job. A table is used from its start,
//! and an entry is written before the count that covers it.

use bytemuck::{Pod, Zeroable};

/// Stands for no rank.
pub const NOBODY: u32 = u32::MAX;
/// The most threads that are told apart at a time.
pub const LANES: usize = 1024;
/// The most lines and regions that are told apart.
pub const SITES: usize = 16384;
/// The most regions that can be open within each other on a thread.
pub const DEPTH: usize = 32;
/// The most moments at which the time spent waiting is sampled.
pub const SAMPLES: usize = 1024;

/// The launcher writes the first two fields, and the rank the others.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Summary {
    /// Not zero if the clock is [`Clock::Cycles`](crate::Clock::Cycles).
    pub counts_cycles: u64,
    /// When the rank joined the job.
    pub joined: u64,
    /// When it left, or 0 if it never did.
    pub finished: u64,
    /// How long some thread has been in a call, up to `waiting_since`.
    pub waited: u64,
    /// Since when some thread has been in a call, or 0.
    pub waiting_since: u64,
    /// How many records were ever written. The next goes at this number modulo the ring's length.
    pub records: u64,
    /// The time from `joined` to the first sample, and between samples.
    pub sample_interval: u64,
    /// The entries in use of [`Tables::samples`].
    pub samples: u64,
    /// The entries in use of [`Tables::lanes`].
    pub lanes: u64,
    /// The entries in use of [`Tables::sites`].
    pub sites: u64,
    /// The entries in use of [`Tables::tallies`].
    pub tallies: u64,
    /// The bytes in use of [`Tables::text`].
    pub text: u64,
}

/// Some bytes of [`Tables::text`].
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Text {
    /// The first.
    pub start: u32,
    /// One past the last.
    pub end: u32,
}

/// A call or a region that has begun.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Open {
    /// When, or 0 if there is none.
    pub start: u64,
    /// For a region, the [`Lane::waited`] of that moment. For a call, what tallies have of it.
    pub waited: u64,
    /// An index into [`Tables::sites`].
    pub site: u32,
    /// The rank that a call waits for.
    pub awaited: u32,
}

/// A thread.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Lane {
    /// The call that it is in.
    pub call: Open,
    /// The time in its calls that have ended.
    pub waited: u64,
    /// Its name.
    pub name: Text,
    /// How many regions it is in, even if that is more than `regions` holds.
    pub depth: u64,
    /// Those regions, outermost first.
    pub regions: [Open; DEPTH],
}

/// A function called at one line, or a region.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Site {
    /// The function or the region.
    pub name: Text,
    /// `file:line`, or `[module+0xoffset]`.
    pub place: Text,
    /// [`Self::CALL`], [`Self::COLLECTIVE`] or [`Self::REGION`].
    pub kind: u32,
}

impl Site {
    /// Any call but a collective.
    pub const CALL: u32 = 0;
    /// A collective.
    pub const COLLECTIVE: u32 = 1;
    /// A region.
    pub const REGION: u32 = 2;
}

/// The sum of the calls at one site that waited for one rank, or of a region's visits.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Tally {
    /// An index into [`Tables::sites`].
    pub site: u32,
    /// The rank, or [`NOBODY`].
    pub awaited: u32,
    /// How many there were.
    pub count: u64,
    /// The time that they took.
    pub total: u64,
    /// For a region, the part of that spent in calls. For calls, the time put down to this rank.
    pub waited: u64,
    /// The time of the longest.
    pub longest: u64,
}

/// What was sent to one rank.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Flow {
    /// The messages.
    pub messages: u64,
    /// Their payloads.
    pub bytes: u64,
}

/// One entry of the timeline.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Record {
    /// When a span began, or a message was sent or received.
    pub time: u64,
    /// When a span ended, or a message's size.
    pub end_or_bytes: u64,
    /// A span's site, or a message's tag.
    pub site_or_tag: u32,
    /// The rank that a span waited for, or a message's other end.
    pub peer: u32,
    /// How many polls a span stands for; or which message of its pair of ranks it is, wrapping.
    pub number: u32,
    /// An index into [`Tables::lanes`].
    pub lane: u16,
    /// [`Self::SPAN`], [`Self::SENT`] or [`Self::RECEIVED`].
    pub kind: u16,
}

impl Record {
    /// A call or a region. It is written as it ends.
    pub const SPAN: u16 = 0;
    /// A message that the rank sent.
    pub const SENT: u16 = 1;
    /// A message that the rank received.
    pub const RECEIVED: u16 = 2;
}

/// The part of a journal that has the same size in every job.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tables {
    /// The totals, and how much of each table is in use.
    pub summary: Summary,
    /// The time spent waiting so far, at even intervals over the whole run.
    pub samples: [u64; SAMPLES],
    /// The threads.
    pub lanes: [Lane; LANES],
    /// The lines and regions.
    pub sites: [Site; SITES],
    /// The sums.
    pub tallies: [Tally; 8 * SITES],
    /// Names and places, in UTF-8.
    pub text: [u8; 256 * SITES],
}

/// Where the flows start.
pub const FLOWS_AT: usize = size_of::<Tables>();

/// Where the ring starts, in a job of `ranks`.
pub const fn ring_at(ranks: usize) -> usize {
    (FLOWS_AT + ranks * size_of::<Flow>()).next_multiple_of(4096)
}

/// The size of a journal whose ring holds `capacity` records.
pub const fn journal_bytes(ranks: usize, capacity: usize) -> usize {
    ring_at(ranks) + capacity * size_of::<Record>()
}
