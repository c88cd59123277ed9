//! The journals of a shard's ranks: made as each joins, and sent to the head once all have gone.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use bytemuck::{Zeroable, bytes_of};
use nix::sys::memfd::{MFdFlags, memfd_create};
use pcdp_journal::{Clock, Reading, Summary, extract, journal_bytes};

use crate::link::Link;
use crate::wire::{Event, Timing};

const PIECE_BYTES: usize = 1 << 20;

pub struct Journals {
    size: usize,
    capacity: usize,
    clock: Clock,
    first_reading: Reading,
    /// By rank: its journal, and when its process ended.
    files: BTreeMap<usize, (File, Option<u64>)>,
}

impl Journals {
    /// For a job of `size` ranks, each of which keeps its last `capacity` records.
    pub fn new(size: usize, capacity: usize) -> Self {
        let clock = Clock::best();
        Self { size, capacity, clock, first_reading: clock.reading(), files: BTreeMap::new() }
    }

    /// Makes a rank's journal.
    pub fn open(&mut self, rank: usize) -> io::Result<()> {
        let file = File::from(memfd_create(c"pcdp-journal", MFdFlags::MFD_CLOEXEC)?);
        file.set_len(journal_bytes(self.size, self.capacity) as u64)?;
        let summary = Summary {
            counts_cycles: (self.clock == Clock::Cycles).into(),
            joined: self.clock.ticks(),
            ..Summary::zeroed()
        };
        file.write_all_at(bytes_of(&summary), 0)?;
        self.files.insert(rank, (file, None));
        Ok(())
    }

    pub fn of(&self, rank: usize) -> Option<&File> {
        self.files.get(&rank).map(|(file, _)| file)
    }

    /// Notes that a rank's process has ended.
    pub fn end(&mut self, rank: usize) {
        self.files.entry(rank).and_modify(|(_, ended)| *ended = Some(self.clock.ticks()));
    }

    /// The head says which journals it has missed, so one that cannot be read is left out.
    pub fn send(self, head: &mut Link) {
        let (before, after) = (self.first_reading, self.clock.reading());
        for (rank, (file, ended)) in self.files {
            let Ok(bytes) = extract(&file, self.size, self.capacity) else { continue };
            let timing = Timing { before, after, ended: ended.unwrap_or(after.ticks) };
            for piece in bytes.chunks(PIECE_BYTES) {
                head.send(&Event::Journal(rank, timing, piece.to_vec()));
            }
            // What does not fit now goes with the next flush.
            let _ = head.write_out();
        }
    }
}
