//! Takes the parts in use out of a journal, as bytes that can travel, and gives them types again.

use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::slice;

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut, cast_slice, pod_collect_to_vec};

use crate::layout::*;

/// What a rank has recorded. A program can scribble on its journal, so no index is to be trusted.
pub struct Journal {
    /// The totals.
    pub summary: Summary,
    /// As [`Tables::samples`].
    pub samples: Vec<u64>,
    /// As [`Tables::lanes`].
    pub lanes: Vec<Lane>,
    /// As [`Tables::sites`].
    pub sites: Vec<Site>,
    /// As [`Tables::tallies`].
    pub tallies: Vec<Tally>,
    text: Vec<u8>,
    /// One for each rank that was sent anything.
    pub sent: Vec<Sent>,
    /// The latest records, oldest first.
    pub records: Vec<Record>,
}

/// A [`Flow`] with its receiver.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Sent {
    /// The receiver.
    pub to: u64,
    /// What it was sent.
    pub flow: Flow,
}

/// Parts, each after its length.
#[derive(Default)]
struct Parts(Vec<u8>);

impl Parts {
    fn add(&mut self, part: &[u8]) {
        self.0.extend_from_slice(&part.len().to_ne_bytes());
        self.0.extend_from_slice(part);
    }

    /// Adds the first `count` items of an array of `T`, which lies in `file` at the bytes `array`.
    fn copy_first<T>(&mut self, file: &File, array: Range<usize>, count: u64) -> io::Result<()> {
        self.copy::<T>(file, array, slice::from_ref(&(0..count)))
    }

    /// Adds some ranges of such an array, as one part.
    fn copy<T>(
        &mut self,
        file: &File,
        array: Range<usize>,
        ranges: &[Range<u64>],
    ) -> io::Result<()> {
        let byte =
            |index: u64| index.min((array.len() / size_of::<T>()) as u64) as usize * size_of::<T>();
        let ranges = ranges.iter().map(|range| byte(range.start)..byte(range.end));
        self.0.extend(ranges.clone().map(|range| range.len()).sum::<usize>().to_ne_bytes());
        for range in ranges {
            let at = self.0.len();
            self.0.resize(at + range.len(), 0);
            file.read_exact_at(&mut self.0[at..], (array.start + range.start) as u64)?;
        }
        Ok(())
    }
}

/// The bytes for [`Journal::parse`], from a journal that no process writes any more.
pub fn extract(file: &File, ranks: usize, capacity: usize) -> io::Result<Vec<u8>> {
    let (mut parts, mut summary) = (Parts::default(), Summary::zeroed());
    file.read_exact_at(bytes_of_mut(&mut summary), 0)?;
    parts.add(bytes_of(&summary));
    let [samples, lanes] = [offset_of!(Tables, samples), offset_of!(Tables, lanes)];
    let [sites, tallies] = [offset_of!(Tables, sites), offset_of!(Tables, tallies)];
    let text = offset_of!(Tables, text);
    parts.copy_first::<u64>(file, samples..lanes, summary.samples)?;
    parts.copy_first::<Lane>(file, lanes..sites, summary.lanes)?;
    parts.copy_first::<Site>(file, sites..tallies, summary.sites)?;
    parts.copy_first::<Tally>(file, tallies..text, summary.tallies)?;
    parts.copy_first::<u8>(file, text..FLOWS_AT, summary.text)?;

    let mut flows = vec![Flow::zeroed(); ranks];
    file.read_exact_at(bytemuck::cast_slice_mut(&mut flows), FLOWS_AT as u64)?;
    let used = (0..).zip(flows).filter(|(_, flow)| flow.messages > 0);
    let used: Vec<_> = used.map(|(to, flow)| Sent { to, flow }).collect();
    parts.add(cast_slice(&used));

    // The rank may have been killed halfway through replacing the oldest record.
    let (next, length) =
        (summary.records.checked_rem(capacity as u64).unwrap_or(0), capacity as u64);
    let older = if summary.records >= length { next + 1..length } else { 0..0 };
    parts.copy::<Record>(
        file,
        ring_at(ranks)..journal_bytes(ranks, capacity),
        &[older, 0..next],
    )?;
    Ok(parts.0)
}

fn take<T: Pod>(bytes: &mut &[u8]) -> Option<Vec<T>> {
    let (length, rest) = bytes.split_first_chunk()?;
    let part;
    (part, *bytes) = rest.split_at_checked(usize::from_ne_bytes(*length))?;
    Some(pod_collect_to_vec(part))
}

impl Journal {
    /// `None` unless `bytes` are all that [`extract`] gave.
    pub fn parse(mut bytes: &[u8]) -> Option<Self> {
        let bytes = &mut bytes;
        Some(Self {
            summary: take(bytes)?.pop()?,
            samples: take(bytes)?,
            lanes: take(bytes)?,
            sites: take(bytes)?,
            tallies: take(bytes)?,
            text: take(bytes)?,
            sent: take(bytes)?,
            records: take(bytes)?,
        })
    }

    /// A name or a place.
    pub fn text(&self, Text { start, end }: Text) -> String {
        let bytes = self.text.get(start as usize..end as usize).unwrap_or_default();
        String::from_utf8_lossy(bytes).into_owned()
    }
}
