//! A job's journals as one profile. Times are nanoseconds since its first rank joined.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use pcdp_journal::{Journal, Open, Site, Tally};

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

/// Looks up all places in C at once, so that each module is read only once.
fn resolve_places(journals: &[(usize, Timing, Journal)]) -> HashMap<String, String> {
    let places =
        journals.iter().flat_map(|(.., it)| it.sites.iter().map(|site| it.text(site.place)));
    let places: std::collections::HashSet<_> = places.filter(|it| it.starts_with('[')).collect();
    let places: Vec<_> = places.into_iter().collect();
    let resolved = pcdp_symbols::resolve(&places.join("\0"));
    places.into_iter().zip(resolved.split('\0').map(String::from)).collect()
}

impl Profile {
    pub fn new(
        plan: &Plan,
        journals: BTreeMap<usize, (Timing, Vec<u8>)>,
        exchanges: &[Vec<Exchange>],
        ending: Option<String>,
    ) -> Self {
        let parse = |(rank, (timing, bytes)): (_, (_, Vec<u8>))| {
            Some((rank, timing, Journal::parse(&bytes)?))
        };
        let journals: Vec<(usize, Timing, Journal)> =
            journals.into_iter().filter_map(parse).collect();
        // A host's ranks share one scale, which keeps them in step to the nanosecond.
        let (host_of, mut readings) = (&plan.settings.hosts, HashMap::new());
        for &(rank, Timing { readings: [first, last], .. }, _) in &journals {
            let widest = readings.entry(host_of[rank]).or_insert([first, last]);
            *widest = [widest[0].min(first), widest[1].max(last)];
        }
        let words = plan.programs.iter().map(|program| program.words.join(" ".as_ref()));
        let command = words.collect::<Vec<_>>().join(" : ".as_ref()).to_string_lossy().into_owned();
        let mut profile = Self { command, size: plan.size(), ending, ..Self::default() };
        let (places, mut known) = (resolve_places(&journals), HashMap::new());
        let mut weaver = Weaver::new(profile.size);
        for (number, timing, journal) in journals {
            let scale =
                Scale::new(readings[&host_of[number]], &exchanges[host_of[number] as usize]);
            let line = |site: &Site| {
                let place = journal.text(site.place);
                let place = places.get(&place).cloned().unwrap_or(place);
                let key = (journal.text(site.name), place, site.kind == Site::REGION);
                let at = *known.entry(key).or_insert_with_key(|key| {
                    let (name, place, is_region) = key.clone();
                    profile.lines.push(Line { name, place, is_region, ..Line::default() });
                    profile.lines.len() - 1
                });
                profile.lines[at].is_collective |= site.kind == Site::COLLECTIVE;
                at
            };
            let lines: Vec<_> = journal.sites.iter().map(line).collect();
            let summary = journal.summary;
            let end = if summary.finished == 0 { timing.ended } else { summary.finished };
            let still = Some(summary.waiting_since).filter(|&since| since != 0).unwrap_or(end);
            profile.add_up(number, &journal, &lines, &scale, end);
            profile.ranks.push(Rank {
                number,
                title: plan.describe(number),
                begin: scale.time(summary.joined),
                end: scale.time(end),
                waited: scale.length(summary.waited.saturating_add(end.saturating_sub(still))),
                samples: journal.samples.iter().map(|&ticks| scale.length(ticks)).collect(),
                interval: scale.length(summary.sample_interval),
                track: weaver.track(number, &journal, &lines, &scale, end),
            });
        }
        profile.pairs.sort_by_key(|pair| Reverse((pair.bytes, pair.messages)));
        profile.arrows = weaver.arrows;
        profile.align(host_of, plan.shares.len());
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
        let pair = |&[to, messages, bytes]: &[u64; 3]| Pair {
            from: rank,
            to: to as usize,
            messages,
            bytes,
        };
        self.pairs.extend(journal.flows.iter().map(pair));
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

    /// The regions or the calls that were used, those that took longest first.
    pub fn longest(&self, regions: bool) -> Vec<&Line> {
        let wanted = |line: &&Line| line.is_region == regions && line.count > 0;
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
