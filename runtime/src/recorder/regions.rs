//! The stretches of a program that it gives names to. On each thread they nest.

use pcdp_journal::{DEPTH, NOBODY, Open};

use super::Recorder;
use crate::call::Call;

impl Recorder {
    /// The thread enters a region. Returns a number that no other visit has.
    pub fn begin_region(&mut self, call: &Call, name: &str) -> u64 {
        let (lane, site) = (self.lane(), self.book.region(call, name));
        let (thread, entry) = (&mut self.threads[lane], &mut self.book.tables.lanes[lane]);
        self.regions_begun += 1;
        if let Some(open) = entry.regions.get_mut(entry.depth as usize) {
            *open = Open { start: self.clock.ticks(), waited: entry.waited, site, awaited: NOBODY };
            thread.regions.push(self.regions_begun);
        }
        entry.depth += 1;
        thread.missed = None;
        self.regions_begun
    }

    /// The thread leaves the region of this `visit` and any inside it, or with `None` the innermost.
    pub fn end_region(&mut self, visit: Option<u64>) {
        let lane = self.lane();
        let (thread, depth) =
            (&mut self.threads[lane], self.book.tables.lanes[lane].depth as usize);
        let left = match visit.map(|visit| thread.regions.binary_search(&visit)) {
            Some(Ok(position)) => position,
            Some(Err(position)) if position < DEPTH => return,
            // Regions that are too deep to be kept are only counted.
            _ => depth.saturating_sub(1),
        };
        thread.regions.truncate(left);
        thread.missed = None;
        self.book.tables.lanes[lane].depth = left as u64;
        for position in (left..depth.min(DEPTH)).rev() {
            let entry = &self.book.tables.lanes[lane];
            let Open { start, waited, site, .. } = entry.regions[position];
            let (end, waited) = (self.clock.ticks().max(start), entry.waited - waited);
            self.book.tally(site, NOBODY, end - start, waited);
            self.book.write_span(lane, site, start..end, NOBODY);
        }
    }
}
