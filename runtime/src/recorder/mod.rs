//! Writes a rank's calls, messages and regions into its journal, for `--stats`, `--trace` and
//! `--report`. It is told what happens, under the rank's lock, and knows nothing of the engine.

mod book;
mod regions;

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use pcdp_journal::{Clock, LANES, NOBODY, Open, Record, Site};
use rustc_hash::FxHashMap;

use self::book::Book;
use crate::call::Call;
use crate::frame::Peer;
use crate::os::mapping::Mapping;

/// Polls that find nothing are one wait if they follow each other within this many ticks.
const POLL_GAP: u64 = 1024;
/// A step of a collective that takes more ticks is put down to its own peer, whichever is longest.
const LONG_STEP: u64 = 1 << 15;

/// What ends a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// Letting go of the lock.
    OneTurn,
    /// [`Recorder::end_collective`].
    Collective,
}

/// A message, as either of its ends knows it.
#[derive(Clone, Copy)]
pub struct Mail {
    /// The other end.
    pub peer: Peer,
    /// Its tag.
    pub tag: u32,
    /// Its size.
    pub bytes: usize,
    /// Which of the messages from its sender to its receiver it is, from 1 and wrapping.
    pub number: u32,
}

/// What is kept of a thread besides its [`Lane`](pcdp_journal::Lane).
#[derive(Default)]
struct Thread {
    /// How many collectives it is in: an operator may start another.
    collectives: u32,
    /// The address of the line of its call.
    line: usize,
    /// When the clock was last read in its call.
    mark: u64,
    /// Whether its call has done all but return since `mark`, which saves reading the clock again.
    settled: bool,
    /// The greatest claim to have kept its call waiting, and whose it is.
    claim: Option<(u64, Peer)>,
    /// The site and end of its latest call, if that was a poll that found nothing.
    missed: Option<(u32, u64)>,
    /// The serial numbers of the regions that it is in.
    regions: Vec<u64>,
}

/// One rank's recorder.
pub struct Recorder {
    book: Book,
    clock: Clock,
    threads: Vec<Thread>,
    lanes: FxHashMap<usize, usize>,
    /// The thread that was heard from last.
    current_thread: usize,
    current_lane: usize,
    /// How many threads are in calls.
    calling: u32,
    regions_begun: u64,
}

impl Recorder {
    /// Starts writing to the launcher's file, in a job of `ranks`.
    pub fn open(file: OwnedFd, ranks: usize) -> io::Result<Box<Self>> {
        let bytes = nix::sys::stat::fstat(&file)?.st_size as usize;
        let book = Book::new(Mapping::new(file.as_fd(), 0, bytes)?.leak(), ranks);
        let counts_cycles = book.tables.summary.counts_cycles != 0;
        let mut recorder = Box::new(Self {
            book,
            clock: if counts_cycles { Clock::Cycles } else { Clock::Monotonic },
            threads: Vec::new(),
            lanes: FxHashMap::default(),
            current_thread: 0,
            current_lane: 0,
            calling: 0,
            regions_begun: 0,
        });
        recorder.lane();
        Ok(recorder)
    }

    /// The calling thread's lane. One that has ended leaves its lane to a later thread.
    #[inline(always)]
    fn lane(&mut self) -> usize {
        thread_local!(static MARK: u8 = const { 0 });
        let thread = MARK.with(|mark| std::ptr::from_ref(mark).addr());
        if self.current_thread != thread {
            self.switch_to(thread);
        }
        self.current_lane
    }

    #[cold]
    fn switch_to(&mut self, thread: usize) {
        let lane = self.lanes.get(&thread).copied().unwrap_or_else(|| {
            if self.threads.len() < LANES {
                self.lanes.insert(thread, self.threads.len());
                self.threads.push(Thread::default());
                self.book.add_lane(std::thread::current().name().unwrap_or_default());
            }
            self.threads.len() - 1
        });
        (self.current_thread, self.current_lane) = (thread, lane);
    }

    /// A call begins, unless the thread is in one already.
    #[inline]
    pub fn begin(&mut self, call: &Call, extent: Extent) {
        let lane = self.lane();
        let is_collective = extent == Extent::Collective;
        let thread = &mut self.threads[lane];
        thread.collectives += u32::from(is_collective);
        if self.book.tables.lanes[lane].call.start != 0 {
            return;
        }
        let site = self.book.site(call, if is_collective { Site::COLLECTIVE } else { Site::CALL });
        let now = self.clock.ticks();
        let start = match thread.missed {
            Some((polled, end)) if polled == site && now.wrapping_sub(end) < POLL_GAP => end,
            _ => now,
        };
        thread.line = call.site.address();
        (thread.mark, thread.settled, thread.claim) = (start, false, None);
        self.book.tables.lanes[lane].call = Open { start, waited: 0, site, awaited: NOBODY };
        self.calling += 1;
        if self.calling == 1 {
            self.book.tables.summary.waiting_since = start;
        }
    }

    /// The thread lets go of the lock, to return to the program. `missed` is the address of the
    /// line of the rank's latest poll, if that found nothing.
    #[inline]
    pub fn end_turn(&mut self, missed: Option<usize>) {
        let lane = self.lane();
        let (thread, open) = (&self.threads[lane], &self.book.tables.lanes[lane].call);
        if open.start == 0 || thread.collectives > 0 {
            return;
        }
        let end = if thread.settled { thread.mark } else { self.clock.ticks() };
        self.end(lane, end, missed == Some(thread.line));
    }

    /// The thread's collective is over.
    pub fn end_collective(&mut self) {
        let lane = self.lane();
        self.threads[lane].collectives -= 1;
        if self.threads[lane].collectives == 0 && self.book.tables.lanes[lane].call.start != 0 {
            self.end(lane, self.clock.ticks(), false);
        }
    }

    #[inline(always)]
    fn end(&mut self, lane: usize, end: u64, missed: bool) {
        let entry = &mut self.book.tables.lanes[lane];
        let Open { site, awaited, waited: charged, .. } = entry.call;
        let start = std::mem::take(&mut entry.call.start);
        let end = end.max(start);
        entry.waited += end - start;
        self.calling -= 1;
        if self.calling == 0 {
            self.book.stop_waiting(end);
        }
        self.book.tally(site, awaited, end - start, (end - start).saturating_sub(charged));
        let before =
            std::mem::replace(&mut self.threads[lane].missed, missed.then_some((site, end)));
        if !(missed && before == Some((site, start)) && self.book.prolong(lane, start, end)) {
            self.book.write_span(lane, site, start..end, awaited);
        }
    }

    /// The thread has started a send, on behalf of `call`.
    #[inline]
    pub fn sent(&mut self, call: &Call, mail: Mail) {
        let flow = &mut self.book.flows[mail.peer.index()];
        (flow.messages, flow.bytes) = (flow.messages + 1, flow.bytes + mail.bytes as u64);
        let lane = self.lane();
        let time = match self.book.tables.lanes[lane].call.start {
            0 => self.moment(lane, call),
            _ => self.threads[lane].mark,
        };
        self.book.write_mail(lane, Record::SENT, time, mail);
    }

    /// The thread's call, which is about to return, has found an operation with `peer` done: a send,
    /// or the receive of `mail`. It has waited for the one that is last in `order`.
    #[inline]
    pub fn done(&mut self, peer: Option<Peer>, order: u64, mail: Option<Mail>) {
        let lane = self.lane();
        let thread = &mut self.threads[lane];
        if !std::mem::replace(&mut thread.settled, true) {
            thread.mark = self.clock.ticks().max(thread.mark);
        }
        self.weigh(lane, peer, order, mail);
    }

    /// The same for a step of the collective `call`, which has waited for its longest step.
    #[inline]
    pub fn stepped(&mut self, call: &Call, peer: Option<Peer>, mail: Option<Mail>) {
        let lane = self.lane();
        let before = self.threads[lane].mark;
        let now = match self.book.tables.lanes[lane].call.start {
            0 if mail.is_none() => return,
            0 => self.moment(lane, call),
            _ => self.clock.ticks().max(before),
        };
        self.threads[lane].mark = now;
        let (call, length) = (&mut self.book.tables.lanes[lane].call, now.saturating_sub(before));
        if let Some(peer) = peer.filter(|_| length > LONG_STEP && call.start != 0) {
            call.waited += length;
            let site = call.site;
            self.book.charge(site, peer.0, length);
        }
        self.weigh(lane, peer, length, mail);
    }

    #[inline(always)]
    fn weigh(&mut self, lane: usize, peer: Option<Peer>, claim: u64, mail: Option<Mail>) {
        let thread = &mut self.threads[lane];
        thread.claim = thread.claim.max(peer.map(|peer| (claim, peer)));
        if let Some((_, peer)) = thread.claim {
            self.book.tables.lanes[lane].call.awaited = peer.0;
        }
        if let Some(mail) = mail {
            self.book.write_mail(lane, Record::RECEIVED, thread.mark, mail);
        }
    }

    /// The thread's call waits for `peer`, as far as is known.
    pub fn awaits(&mut self, peer: Option<Peer>) {
        let lane = self.lane();
        if let Some(peer) = peer {
            self.book.tables.lanes[lane].call.awaited = peer.0;
        }
    }

    /// The time of the thread's latest step, coarse enough that 32 bits last for most of an hour.
    #[inline(never)]
    pub fn short_time(&mut self) -> u32 {
        let lane = self.lane();
        (self.threads[lane].mark >> 12) as u32
    }

    /// Gives a step of a background collective a span to belong to, and returns its time.
    #[cold]
    fn moment(&mut self, lane: usize, call: &Call) -> u64 {
        let (site, now) = (self.book.site(call, Site::COLLECTIVE), self.clock.ticks());
        let end = self.clock.ticks();
        self.book.write_span(lane, site, now..end, NOBODY);
        now.midpoint(end)
    }

    /// The rank has left the job.
    pub fn finish(&mut self) {
        self.book.tables.summary.finished = self.clock.ticks();
    }
}
