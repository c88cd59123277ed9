//! A job's journals as one profile. Times are nanoseconds since its first rank joined.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use pcdp_journal::{Flow, Journal, Open, Sent, Site, Tally};
use pcdp_symbols::Resolver;

use super::blame::Waits;
use super::clocks::{self, Exchange, Scale};
use super::timeline::{Arrow, Track, Weaver, unfinished};
use crate::plan::Plan;
use crate::wire::Timing;

/// A function called at one line, or a region, over all ranks.
#[derive(Default)]
pub struct Line {
    pub name: String,
    pub place: String,
    pub is_region: bool,
    pub is_collective: bool,
    pub count: u64,
    pub total: i64,
    /// The part of `total` that was spent in calls.
    pub waited: i64,
    pub longest: i64,
    pub waits: Waits,
}

/// A rank whose journal has come.
pub struct Rank {
    pub number: usize,
    /// Its number in words, with its host if the job has several.
    pub title: String,
    pub begin: i64,
    pub end: i64,
    /// How long some thread of it was in a call.
    pub waited: i64,
    /// The same so far, at every `interval` from `begin` on.
    pub samples: Vec<i64>,
    pub interval: i64,
    pub track: Track,
}

impl Rank {
    pub fn computed(&self) -> i64 {
        (self.end - self.begin - self.waited).max(0)
    }
}

/// What one rank sent to another.
pub struct Pair {
    pub from: usize,
    pub to: usize,
    pub messages: u64,
    pub bytes: u64,
}

#[derive(Default)]
pub struct Profile {
    pub command: String,
    pub size: usize,
    /// Why the job failed.
    pub ending: Option<String>,
    /// Ascending.
    pub ranks: Vec<Rank>,
    pub lines: Vec<Line>,
    /// Those with the most bytes first.
    pub pairs: Vec<Pair>,
    pub arrows: Vec<Arrow>,
}

/// What the head has of one rank's journal.
pub struct Delivery {
    pub timing: Timing,
    pub bytes: Vec<u8>,
}

/// Gives the sites of all ranks that are at one line one entry of [`Profile::lines`].
#[derive(Default)]
struct LineIndex {
    symbols: Resolver,
    /// Ranks name the same few places, and a look-up in C is dear.
    resolved: HashMap<String, String>,
    /// By name, place, and whether it is a region.
    known: HashMap<(String, String, bool), usize>,
}

impl LineIndex {
    /// For each of the journal's sites, its index in `lines`, which gains those that are new.
    fn enter(&mut self, journal: &Journal, lines: &mut Vec<Line>) -> Vec<usize> {
        let enter = |site: &Site| {
            let place = self.resolved.entry(journal.text(site.place));
            let place = place.or_insert_with_key(|place| self.symbols.resolve(place)).clone();
            let key = (journal.text(site.name), place, site.kind == Site::REGION);
            let at = *self.known.entry(key).or_insert_with_key(|key| {
                let (name, place, is_region) = key.clone();
                lines.push(Line { name, place, is_region, ..Line::default() });
                lines.len() - 1
            });
            lines[at].is_collective |= site.kind == Site::COLLECTIVE;
            at
        };
        journal.sites.iter().map(enter).collect()
    }
}

/// By host. Its ranks share one scale, which keeps them in step to the nanosecond.
fn scales(
    plan: &Plan,
    journals: &BTreeMap<usize, Delivery>,
    exchanges: &[Vec<Exchange>],
) -> HashMap<u32, Scale> {
    let mut widest = HashMap::new();
    for (&rank, Delivery { timing, .. }) in journals {
        let host = widest.entry(plan.settings.hosts[rank]).or_insert(*timing);
        host.before = host.before.min(timing.before);
        host.after = host.after.max(timing.after);
    }
    let scale = |(host, Timing { before, after, .. })| {
        (host, Scale::new(before, after, &exchanges[host as usize]))
    };
    widest.into_iter().map(scale).collect()
}

impl Profile {
    pub fn new(
        plan: &Plan,
        journals: BTreeMap<usize, Delivery>,
        exchanges: &[Vec<Exchange>],
        ending: Option<String>,
    ) -> Self {
        let words = plan.programs.iter().map(|program| program.words.join(" ".as_ref()));
        let command = words.collect::<Vec<_>>().join(" : ".as_ref()).to_string_lossy().into_owned();
        let mut profile = Self { command, size: plan.size(), ending, ..Self::default() };
        let scales = scales(plan, &journals, exchanges);
        let (mut index, mut weaver) = (LineIndex::default(), Weaver::new(profile.size));
        for (number, Delivery { timing, bytes }) in journals {
            let Some(journal) = Journal::parse(&bytes) else { continue };
            let scale = &scales[&plan.settings.hosts[number]];
            let lines = index.enter(&journal, &mut profile.lines);
            let summary = journal.summary;
            let end = if summary.finished == 0 { timing.ended } else { summary.finished };
            let still = Some(summary.waiting_since).filter(|&since| since != 0).unwrap_or(end);
            profile.add_up(number, &journal, &lines, scale, end);
            profile.ranks.push(Rank {
                number,
                title: plan.describe(number),
                begin: scale.time(summary.joined),
                end: scale.time(end),
                waited: scale.length(summary.waited.saturating_add(end.saturating_sub(still))),
                samples: journal.samples.iter().map(|&ticks| scale.length(ticks)).collect(),
                interval: scale.length(summary.sample_interval),
                track: weaver.track(number, &journal, &lines, scale, end),
            });
        }
        profile.pairs.sort_by_key(|pair| Reverse((pair.bytes, pair.messages)));
        profile.arrows = weaver.arrows;
        profile.align(&plan.settings.hosts, plan.shares.len());
        profile
    }

    fn add_up(&mut self, rank: usize, journal: &Journal, lines: &[usize], scale: &Scale, end: u64) {
        let cut_short = journal.lanes.iter().flat_map(|lane| {
            let in_call =
                if lane.call.start == 0 { 0 } else { end.saturating_sub(lane.call.start) };
            unfinished(lane).map(move |(&Open { start, waited, site, awaited }, is_call)| {
                let so_far = if is_call { in_call } else { lane.waited.saturating_add(in_call) };
                let (total, waited) = (end.saturating_sub(start), so_far.saturating_sub(waited));
                Tally { site, awaited, count: 1, total, waited, longest: total }
            })
        });
        for tally in journal.tallies.iter().copied().chain(cut_short) {
            let Some(&line) = lines.get(tally.site as usize) else { continue };
            let (line, waited) = (&mut self.lines[line], scale.length(tally.waited));
            line.count += tally.count;
            line.total += scale.length(tally.total);
            line.waited += waited;
            line.longest = line.longest.max(scale.length(tally.longest));
            let awaited = Some(tally.awaited as usize).filter(|&peer| peer < self.size);
            line.waits.add(rank, awaited, waited);
        }
        for &Sent { to, flow: Flow { messages, bytes } } in &journal.sent {
            self.pairs.push(Pair { from: rank, to: to as usize, messages, bytes });
        }
    }

    /// Moves the ranks' times so that they start at zero, and no arrow points backwards.
    fn align(&mut self, host_of: &[u32], hosts: usize) {
        let shifts = clocks::shifts(&self.arrows, host_of, hosts);
        let shifted = |rank: usize, time: i64| time + shifts[host_of[rank] as usize];
        let origin = self.ranks.iter().map(|rank| shifted(rank.number, rank.begin)).min();
        self.retime(|rank, time| shifted(rank, time) - origin.unwrap_or(0));
        let floors = clocks::floors(&self.arrows, self.size);
        self.retime(|rank, time| floors[rank].raise(time));
    }

    fn retime(&mut self, new: impl Fn(usize, i64) -> i64) {
        for Rank { number, begin, end, track, .. } in &mut self.ranks {
            let spans = track.threads.iter_mut().flat_map(|thread| &mut thread.spans);
            let times = spans.flat_map(|span| [&mut span.start, &mut span.end]);
            for time in times.chain([begin, end, &mut track.whole_from]) {
                *time = new(*number, *time);
            }
        }
        for end in self.arrows.iter_mut().flat_map(|arrow| [&mut arrow.sent, &mut arrow.received]) {
            end.time = new(end.rank, end.time);
        }
    }

    /// From the first rank's start to the last one's end.
    pub fn duration(&self) -> i64 {
        self.ranks.iter().map(|rank| rank.end).max().unwrap_or(0)
    }

    /// The calls that were made, those that took longest first.
    pub fn calls(&self) -> Vec<&Line> {
        self.longest(|line| !line.is_region)
    }

    /// The regions that were entered, likewise.
    pub fn regions(&self) -> Vec<&Line> {
        self.longest(|line| line.is_region)
    }

    fn longest(&self, is_wanted: fn(&Line) -> bool) -> Vec<&Line> {
        let wanted = |line: &&Line| is_wanted(line) && line.count > 0;
        let mut lines: Vec<_> = self.lines.iter().filter(wanted).collect();
        lines.sort_by_key(|line| Reverse(line.total));
        lines
    }

    /// What the profile lacks, in words, if it lacks some rank.
    pub fn missing(&self) -> Option<String> {
        let is_missing =
            |rank: &usize| self.ranks.binary_search_by_key(rank, |it| it.number).is_err();
        let missing: Vec<_> = (0..self.size).filter(is_missing).collect();
        let why = "init was not called there, or the host was lost";
        let ranks = pcdp_protocol::words::ranks(&missing.iter().copied().collect());
        (!missing.is_empty()).then(|| format!("nothing is recorded of {ranks}: {why}"))
    }
}
