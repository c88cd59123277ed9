//! The journal's tables, with the indexes that only their writer needs. A table that is full takes
//! no more entries, and what would have gone there is added to a catch-all, so totals stay exact.

use std::ops::Range;
use std::sync::atomic::{Ordering::Release, compiler_fence};

use bytemuck::{cast_slice_mut, from_bytes_mut};
use pcdp_journal::{
    self as journal, Flow, NOBODY, Record, SAMPLES, SITES, Site, Tables, Tally, Text,
};
use rustc_hash::FxHashMap;

use super::Mail;
use crate::call::Call;

/// The sites that stand for all those that there is no room for.
const OTHER_LINES: u32 = 0;
const OTHER_REGIONS: u32 = 1;
/// Regions can have names made at run time, which must not crowd out the lines.
const MOST_REGIONS: usize = SITES / 4;
/// With this, there is room for the text of all regions and threads, and of most programs' lines.
const NAME_BYTES: usize = 200;
const FIRST_SAMPLE_INTERVAL: u64 = 1 << 14;

/// A journal, to write in.
pub struct Book {
    pub tables: &'static mut Tables,
    pub flows: &'static mut [Flow],
    ring: &'static mut [Record],
    /// Where the next record goes.
    next: usize,
    sample_at: u64,
    /// By the addresses of the line and of the function's name.
    lines: FxHashMap<(usize, usize), u32>,
    /// By the address of the line, and by name.
    regions: FxHashMap<usize, FxHashMap<Box<str>, u32>>,
    region_count: usize,
    /// By site.
    shortcuts: Vec<Shortcuts>,
    tallies: FxHashMap<(u32, u32), u32>,
}

/// The indexes of two of a site's tallies.
struct Shortcuts {
    for_nobody: u32,
    latest: u32,
}

/// Raises a count once what it covers is written, since the rank can be killed at any instruction.
#[inline(always)]
fn publish(count: &mut u64, more: usize) {
    compiler_fence(Release);
    *count += more as u64;
}

fn shortened(name: &str) -> &str {
    &name[..name.floor_char_boundary(NAME_BYTES)]
}

impl Book {
    pub fn new(memory: &'static mut [u8], ranks: usize) -> Self {
        let (front, ring) = memory.split_at_mut(journal::ring_at(ranks));
        let (tables, flows) = front.split_at_mut(journal::FLOWS_AT);
        let tables: &mut Tables = from_bytes_mut(tables);
        tables.summary.sample_interval = FIRST_SAMPLE_INTERVAL;
        let mut book = Self {
            sample_at: tables.summary.joined + FIRST_SAMPLE_INTERVAL,
            tables,
            flows: cast_slice_mut(&mut flows[..ranks * size_of::<Flow>()]),
            ring: cast_slice_mut(ring),
            next: 0,
            lines: FxHashMap::default(),
            regions: FxHashMap::default(),
            region_count: 0,
            shortcuts: Vec::new(),
            tallies: FxHashMap::default(),
        };
        book.add_site("other calls", "lines past the limit", Site::CALL);
        book.add_site("other regions", "lines past the limit", Site::REGION);
        book
    }

    fn add_text(&mut self, text: &str) -> Option<Text> {
        let start = self.tables.summary.text as usize;
        self.tables.text.get_mut(start..start + text.len())?.copy_from_slice(text.as_bytes());
        publish(&mut self.tables.summary.text, text.len());
        Some(Text { start: start as u32, end: (start + text.len()) as u32 })
    }

    pub fn add_lane(&mut self, name: &str) {
        let name = self.add_text(shortened(name)).unwrap_or_default();
        self.tables.lanes[self.tables.summary.lanes as usize].name = name;
        publish(&mut self.tables.summary.lanes, 1);
    }

    fn add_site(&mut self, name: &str, place: &str, kind: u32) -> Option<u32> {
        let site = self.shortcuts.len();
        let entry = Site { name: self.add_text(name)?, place: self.add_text(place)?, kind };
        *self.tables.sites.get_mut(site)? = entry;
        publish(&mut self.tables.summary.sites, 1);
        let first = self.tables.summary.tallies as u32;
        self.shortcuts.push(Shortcuts { for_nobody: first, latest: first });
        self.add_tally(site as u32, NOBODY);
        Some(site as u32)
    }

    fn add_tally(&mut self, site: u32, awaited: u32) -> u32 {
        let index = self.tables.summary.tallies as u32;
        let tally = Tally { site, awaited, count: 0, total: 0, waited: 0, longest: 0 };
        self.tables.tallies[index as usize] = tally;
        publish(&mut self.tables.summary.tallies, 1);
        self.tallies.insert((site, awaited), index);
        index
    }

    /// The site of a call. `kind` counts only the first time.
    #[inline(always)]
    pub fn site(&mut self, call: &Call, kind: u32) -> u32 {
        let key = (call.site.address(), call.name.as_ptr().addr());
        self.lines.get(&key).copied().unwrap_or_else(|| self.add_line(key, call, kind))
    }

    #[cold]
    fn add_line(&mut self, key: (usize, usize), call: &Call, kind: u32) -> u32 {
        let site = self.add_site(call.name, &call.site.to_string(), kind).unwrap_or(OTHER_LINES);
        self.lines.insert(key, site);
        site
    }

    /// The site of a region that `call` has begun.
    pub fn region(&mut self, call: &Call, name: &str) -> u32 {
        let (line, name) = (call.site.address(), shortened(name));
        if let Some(&site) = self.regions.get(&line).and_then(|names| names.get(name)) {
            return site;
        } else if self.region_count == MOST_REGIONS {
            return OTHER_REGIONS;
        }
        let site = self.add_site(name, &call.site.to_string(), Site::REGION);
        self.regions.entry(line).or_default().insert(name.into(), site.unwrap_or(OTHER_REGIONS));
        self.region_count += 1;
        site.unwrap_or(OTHER_REGIONS)
    }

    /// Adds one call or visit to its sum.
    #[inline(always)]
    pub fn tally(&mut self, site: u32, awaited: u32, total: u64, waited: u64) {
        let mut index = self.shortcuts[site as usize].latest as usize;
        if self.tables.tallies[index].awaited != awaited {
            index = self.find_tally(site, awaited) as usize;
        }
        let tally = &mut self.tables.tallies[index];
        (tally.count, tally.longest) = (tally.count + 1, tally.longest.max(total));
        (tally.total, tally.waited) = (tally.total + total, tally.waited + waited);
    }

    /// Adds part of a call's waiting to a sum, ahead of the call.
    #[cold]
    pub fn charge(&mut self, site: u32, awaited: u32, waited: u64) {
        let index = self.find_tally(site, awaited);
        self.tables.tallies[index as usize].waited += waited;
    }

    #[inline(never)]
    fn find_tally(&mut self, site: u32, awaited: u32) -> u32 {
        // Room is kept for the first tally of every site to come.
        let is_full = self.tallies.len() + SITES >= self.tables.tallies.len();
        let index = match self.tallies.get(&(site, awaited)) {
            Some(&index) => index,
            None if is_full => self.shortcuts[site as usize].for_nobody,
            None => self.add_tally(site, awaited),
        };
        self.shortcuts[site as usize].latest = index;
        index
    }

    /// No thread is in a call from `now` on.
    #[inline(always)]
    pub fn stop_waiting(&mut self, now: u64) {
        if now >= self.sample_at {
            self.sample(now);
        }
        let summary = &mut self.tables.summary;
        summary.waited += now.saturating_sub(std::mem::take(&mut summary.waiting_since));
    }

    /// Takes the samples that are due. When the table is full, every second one goes.
    #[cold]
    fn sample(&mut self, now: u64) {
        let Tables { summary, samples, .. } = &mut *self.tables;
        while self.sample_at <= now {
            let in_this_wait = self.sample_at.saturating_sub(summary.waiting_since);
            samples[summary.samples as usize] = summary.waited + in_this_wait;
            publish(&mut summary.samples, 1);
            if summary.samples == SAMPLES as u64 {
                (0..SAMPLES / 2).for_each(|at| samples[at] = samples[2 * at + 1]);
                summary.samples /= 2;
                summary.sample_interval *= 2;
            }
            self.sample_at += summary.sample_interval;
        }
    }

    #[inline(always)]
    fn write(&mut self, record: Record) {
        let Some(slot) = self.ring.get_mut(self.next) else { return };
        *slot = record;
        publish(&mut self.tables.summary.records, 1);
        self.next = if self.next + 1 == self.ring.len() { 0 } else { self.next + 1 };
    }

    #[inline(always)]
    pub fn write_span(&mut self, lane: usize, site: u32, time: Range<u64>, awaited: u32) {
        self.write(Record {
            time: time.start,
            end_or_bytes: time.end,
            site_or_tag: site,
            peer: awaited,
            number: 1,
            lane: lane as u16,
            kind: Record::SPAN,
        });
    }

    #[inline(always)]
    pub fn write_mail(&mut self, lane: usize, kind: u16, time: u64, mail: Mail) {
        self.write(Record {
            time,
            end_or_bytes: mail.bytes as u64,
            site_or_tag: mail.tag,
            peer: mail.peer.0,
            number: mail.number,
            lane: lane as u16,
            kind,
        });
    }

    /// Makes the latest record last until `end`, if it is the span of `lane` that ended at `start`.
    pub fn prolong(&mut self, lane: usize, start: u64, end: u64) -> bool {
        let latest = self.next.checked_sub(1).and_then(|at| self.ring.get_mut(at));
        let latest = latest.filter(|it| {
            (it.kind, usize::from(it.lane), it.end_or_bytes) == (Record::SPAN, lane, start)
        });
        latest.map(|it| (it.end_or_bytes, it.number) = (end, it.number.saturating_add(1))).is_some()
    }
}
