//! The ranks' records as spans on threads, and the arrows that join them.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use pcdp_journal::{Journal, Lane, Open, Record};

use super::clocks::Scale;

/// A call or a region.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: i64,
    pub end: i64,
    /// An index into the profile's lines.
    pub line: usize,
    pub awaited: Option<usize>,
    /// How many polls it stands for. Zero if it had not ended when its rank did.
    pub calls: u32,
}

pub struct Thread {
    pub name: String,
    /// By start, outer before inner.
    pub spans: Vec<Span>,
}

/// Where and when a message was sent or received.
#[derive(Clone, Copy)]
pub struct End {
    pub rank: usize,
    pub thread: usize,
    pub time: i64,
}

pub struct Arrow {
    pub sent: End,
    pub received: End,
    pub tag: u32,
    pub bytes: u64,
}

/// One rank's part of the timeline.
#[derive(Default)]
pub struct Track {
    pub threads: Vec<Thread>,
    /// How many of its oldest records there was no room for.
    pub dropped: u64,
    /// From when on nothing has been dropped.
    pub whole_from: i64,
}

/// What a lane's thread was in when its rank ended, and whether each is a call.
pub fn unfinished(lane: &Lane) -> impl Iterator<Item = (&Open, bool)> {
    let regions = lane.regions.iter().take(lane.depth as usize).map(|open| (open, false));
    regions.chain([(&lane.call, true)]).filter(|(open, _)| open.start != 0)
}

/// The lane and start of each span that is too short to have an earlier moment inside it: two
/// readings of the clock can be alike.
fn instants(records: &[Record], scale: &Scale) -> HashSet<(u16, i64)> {
    let spans = records.iter().filter(|it| it.kind == Record::SPAN);
    let short = spans.filter(|it| scale.time(it.end_or_bytes) <= scale.time(it.time) + 1);
    short.map(|it| (it.lane, scale.time(it.time))).collect()
}

/// Pairs the two ends of messages, as the ranks' journals are read.
pub struct Weaver {
    size: usize,
    /// By sender, receiver and number: the end that was read first.
    loose: HashMap<(usize, usize, u32), End>,
    pub arrows: Vec<Arrow>,
}

impl Weaver {
    pub fn new(size: usize) -> Self {
        Self { size, loose: HashMap::new(), arrows: Vec::new() }
    }

    /// `lines` has the profile's line for each of the journal's sites. The rank ended at `end`.
    pub fn track(
        &mut self,
        rank: usize,
        journal: &Journal,
        lines: &[usize],
        scale: &Scale,
        end: u64,
    ) -> Track {
        let size = self.size;
        let span = |start: u64, end: u64, site: u32, awaited: u32, calls| {
            let awaited = Some(awaited as usize).filter(|&rank| rank < size);
            let (start, end) = (scale.time(start), scale.time(end.max(start)));
            Some(Span { start, end, line: *lines.get(site as usize)?, awaited, calls })
        };
        let thread = |(index, lane): (usize, &Lane)| {
            let name = match journal.text(lane.name) {
                name if !name.is_empty() => name,
                _ if index == 0 => "main".into(),
                _ => format!("thread {index}"),
            };
            let open = |(it, _): (&Open, _)| span(it.start, end, it.site, it.awaited, 0);
            Thread { name, spans: unfinished(lane).filter_map(open).collect() }
        };
        let mut threads: Vec<_> = journal.lanes.iter().enumerate().map(thread).collect();
        let instants = instants(&journal.records, scale);
        for record in &journal.records {
            let &Record { time, end_or_bytes, site_or_tag, peer, number, lane, kind } = record;
            let Some(thread) = threads.get_mut(usize::from(lane)) else { continue };
            if kind == Record::SPAN {
                thread.spans.extend(span(time, end_or_bytes, site_or_tag, peer, number));
            } else {
                // A receive has the time of its call's end, and is to lie inside that call.
                let time = scale.time(time);
                let is_moved = kind == Record::RECEIVED && !instants.contains(&(lane, time));
                let time = time - i64::from(is_moved);
                self.join(End { rank, thread: lane.into(), time }, record);
            }
        }
        for thread in &mut threads {
            thread.spans.sort_by_key(|span| (span.start, Reverse(span.end)));
        }
        let written = |it: &Record| if it.kind == Record::SPAN { it.end_or_bytes } else { it.time };
        let dropped = journal.summary.records.saturating_sub(journal.records.len() as u64);
        let first = journal.records.first().filter(|_| dropped > 0).map(written);
        Track { threads, dropped, whole_from: scale.time(first.unwrap_or(journal.summary.joined)) }
    }

    fn join(&mut self, end: End, record: &Record) {
        let (peer, is_sent) = (record.peer as usize, record.kind == Record::SENT);
        let (from, to) = if is_sent { (end.rank, peer) } else { (peer, end.rank) };
        let Some(other) = self.loose.remove(&(from, to, record.number)) else {
            self.loose.insert((from, to, record.number), end);
            return;
        };
        let (sent, received) = if is_sent { (end, other) } else { (other, end) };
        self.arrows.push(Arrow {
            sent,
            received,
            tag: record.site_or_tag,
            bytes: record.end_or_bytes,
        });
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use bytemuck::{Zeroable, bytes_of, cast_slice};
    use pcdp_journal::{Reading, Summary, extract, journal_bytes, ring_at};

    use super::*;

    /// The journal of a job of one rank, with one thread.
    fn journal(records: &[Record]) -> Journal {
        let (file, capacity) = (tempfile::tempfile().unwrap(), records.len() + 1);
        file.set_len(journal_bytes(1, capacity) as u64).unwrap();
        let summary = Summary { lanes: 1, records: records.len() as u64, ..Summary::zeroed() };
        file.write_all_at(bytes_of(&summary), 0).unwrap();
        file.write_all_at(cast_slice(records), ring_at(1) as u64).unwrap();
        Journal::parse(&extract(&file, 1, capacity).unwrap()).unwrap()
    }

    /// When a receive is drawn that ends a call which lasts these nanoseconds.
    fn time_of_receive(start: u64, end: u64) -> i64 {
        let record = |kind, time| Record { kind, time, ..Record::zeroed() };
        let call = Record { end_or_bytes: end, ..record(Record::SPAN, start) };
        let journal = journal(&[record(Record::SENT, 1), record(Record::RECEIVED, end), call]);
        let reading = |time| Reading { ticks: time, nanoseconds: time as i64 };
        let mut weaver = Weaver::new(1);
        weaver.track(0, &journal, &[0], &Scale::new(reading(0), reading(1000), &[]), 1000);
        weaver.arrows[0].received.time
    }

    #[test]
    fn a_receive_is_drawn_just_before_the_end_of_its_call() {
        assert_eq!(time_of_receive(100, 200), 199);
        assert_eq!(time_of_receive(100, 101), 100);
    }

    #[test]
    fn a_receive_stays_inside_a_call_of_no_length() {
        assert_eq!(time_of_receive(100, 100), 100);
    }
}
