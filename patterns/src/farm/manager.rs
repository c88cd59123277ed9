//! Rank 0's part: it deals out batches, takes in reports, and runs a batch itself in between.
//! It leaves sizes to `pace`, order to `ledger`, and blame for a death to `recovery`.

use std::collections::VecDeque;
use std::mem;

use pcdp::{ANY, Error, NOBODY, Result};
use serde::de::DeserializeOwned;

use super::ledger::{Batch, Ledger, Problem};
use super::pace::{self, Pace};
use super::progress::Progress;
use super::recovery::{Suspect, Suspects};
use super::worker::{Report, batch_in_words, run_batch};
use super::{Farm, MANAGER, tag};
use crate::post::{Letter, Post};
use crate::{Failure, Fallible, Value, codec};

/// So that a warning stays readable when many workers die at once.
const MOST_RUNS_NAMED: usize = 16;

/// What the manager knows of another rank.
struct Worker<T> {
    /// Its batches, in the order that it runs them.
    held: VecDeque<Batch<T>>,
    /// If its one batch is a trial: the ranks that have died with that item.
    victims: Option<Vec<usize>>,
    recalled: bool,
}

pub struct Manager<'a, I: Iterator, R> {
    post: &'a Post,
    ledger: Ledger<I, R>,
    /// By rank. `None` for the manager, and for those that have died or stopped.
    workers: Vec<Option<Worker<I::Item>>>,
    workers_left: usize,
    suspects: Suspects<I::Item>,
    /// Whether the job outlives its ranks, so that the manager had better not run items.
    at_risk: bool,
    pace: Pace,
    progress: Progress,
    body: Vec<u8>,
}

impl<'a, T: Value, I: Iterator<Item = T>, R: DeserializeOwned> Manager<'a, I, R> {
    pub fn new(post: &'a Post, farm: Farm<'_>, ledger: Ledger<I, R>) -> Self {
        let ranks = post.comm.size();
        let worker = || Worker { held: VecDeque::new(), victims: None, recalled: false };
        Self {
            post,
            ledger,
            workers: (0..ranks).map(|rank| (rank != MANAGER).then(worker)).collect(),
            workers_left: ranks - 1,
            suspects: Suspects::new(farm.attempts),
            at_risk: post.comm.raw(post.call).keeps_going(),
            pace: Pace::new(post),
            progress: Progress::new(farm.shows_progress),
            body: Vec::new(),
        }
    }

    pub fn run(mut self, task: &mut impl FnMut(T, &mut Vec<T>) -> Fallible<R>) -> Result<Vec<R>> {
        let failure = match self.work(task) {
            Ok(()) => None,
            Err(error) => Some(Failure::of(&error).cloned().ok_or(error)?),
        };
        self.stop(&failure)?;
        failure.map_or_else(|| Ok(self.ledger.into_results()), |failure| Err(failure.into()))
    }

    fn work(&mut self, task: &mut impl FnMut(T, &mut Vec<T>) -> Fallible<R>) -> Result<()> {
        let mut own_body = Vec::new();
        loop {
            let has_workers = self.workers_left > 0;
            self.deal(0..1)?;
            let waiting = self.ledger.read_ahead(self.pace.lookahead());
            let own = (waiting > 0 && !(self.at_risk && has_workers))
                .then(|| self.ledger.take(self.pace.batch(waiting), &mut own_body))
                .transpose()
                .map_err(|problem| self.blame(MANAGER, problem))?;
            self.deal(1..usize::MAX)?;

            if let Some(batch) = own {
                let report = run_batch(&own_body, pace::slice(self.workers.len()), task);
                self.settle(MANAGER, batch, report)?;
            } else if self.workers.iter().flatten().any(|it| it.recalled || !it.held.is_empty()) {
                self.recall()?;
                self.hear(self.post.recv(ANY))?;
            } else if self.suspects.is_empty() && self.ledger.read_ahead(1) == 0 {
                return Ok(());
            }
            while has_workers && let Some(letter) = self.post.try_recv(ANY).transpose() {
                self.hear(letter)?;
            }
            self.progress.show(self.ledger.done(), self.ledger.total());
        }
    }

    /// Gives each worker its batch at each of these depths in turn, for as long as any takes one.
    fn deal(&mut self, depths: std::ops::Range<usize>) -> Result<()> {
        for depth in depths {
            let mut deeper = false;
            for rank in 0..self.workers.len() {
                let Some(worker) = &self.workers[rank] else { continue };
                if worker.held.len() == depth && worker.victims.is_none() {
                    deeper |= self.top_up(rank, depth)?;
                } else {
                    deeper |= worker.held.len() > depth;
                }
            }
            if !deeper {
                break;
            }
        }
        Ok(())
    }

    /// Sends a worker that holds so many batches another, if it should have one.
    fn top_up(&mut self, rank: usize, held: usize) -> Result<bool> {
        let waiting = self.ledger.read_ahead(self.pace.lookahead());
        let (tag, most, victims) = match (held == 0).then(|| self.next_suspect()).flatten() {
            Some(victims) => (tag::TRIAL, 1, Some(victims)),
            None if self.suspects.is_empty() && self.pace.tops_up(held, waiting) => {
                (tag::BATCH, self.pace.batch(waiting), None)
            }
            None => return Ok(false),
        };
        let batch = self.ledger.take(most, &mut self.body);
        let batch = batch.map_err(|problem| self.blame(MANAGER, problem))?;
        if let Some(worker) = &mut self.workers[rank] {
            worker.held.push_back(batch);
            worker.victims = victims;
        }
        survive(self.post.send(rank, tag, &self.body)).map(|()| true)
    }

    /// Makes a suspect the next task to be taken, and gives its victims.
    fn next_suspect(&mut self) -> Option<Vec<usize>> {
        let Suspect { number, item, victims } = self.suspects.next()?;
        self.ledger.put_back(Batch { first: number, items: vec![item] });
        Some(victims)
    }

    /// With nothing left to deal, asks for the batches that workers will not reach soon.
    fn recall(&mut self) -> Result<()> {
        if self.ledger.read_ahead(1) > 0 {
            return Ok(());
        }
        for (rank, worker) in self.workers.iter_mut().enumerate() {
            if let Some(worker) = worker
                && worker.held.len() > 2
                && !mem::replace(&mut worker.recalled, true)
            {
                survive(self.post.send(rank, tag::RECALL, &[]))?;
            }
        }
        Ok(())
    }

    fn hear(&mut self, letter: Result<Letter>) -> Result<()> {
        let letter = match letter {
            Err(Error::RankFailed { rank, .. }) if rank != NOBODY => return self.bury(rank),
            letter => letter?,
        };
        let Some(worker) = &mut self.workers[letter.source] else { return Ok(()) };
        match letter.tag {
            tag::STARTED => worker.victims.iter_mut().for_each(|it| it.push(letter.source)),
            tag::RETURNED => {
                worker.recalled = false;
                for _ in 0..self.post.value_of::<usize>(&letter)? {
                    self.ledger.put_back(worker.held.remove(1).expect("it held the batch"));
                }
            }
            _ => {
                worker.victims = None;
                let batch = worker.held.pop_front().expect("it held the batch");
                let report = codec::decode(letter.body.bytes())
                    .unwrap_or_else(|cause| Report::empty(Some(batch_in_words(&cause))));
                self.settle(letter.source, batch, report)?;
            }
        }
        Ok(())
    }

    fn settle(&mut self, rank: usize, batch: Batch<T>, report: Report<T, R>) -> Result<()> {
        self.pace.observe(report.results.len(), report.took);
        self.ledger.settle(batch, report).map_err(|problem| self.blame(rank, problem))
    }

    /// Takes back the items of a worker that has died.
    fn bury(&mut self, rank: usize) -> Result<()> {
        let Some(Worker { held, mut victims, .. }) = self.dismiss(rank) else { return Ok(()) };
        for mut batch in held {
            match victims.take() {
                Some(victims) => {
                    let (number, item) = (batch.first, batch.items.remove(0));
                    self.suspects.retry(Suspect { number, item, victims });
                }
                None => self.suspects.add(batch, rank),
            }
        }
        let has_workers = self.workers_left > 0;
        if let Some(Suspect { number, item, victims }) = self.suspects.culprit(has_workers) {
            let raw = self.post.comm.raw(self.post.call);
            let ranks: Result<Vec<_>> = victims.iter().map(|&it| raw.world_rank(it)).collect();
            let cause = format!("it killed every worker that it met: ranks {:?}", ranks?);
            let last = victims.last().copied().unwrap_or(rank);
            return Err(self.blame(last, self.ledger.problem(*number, item, cause)));
        }
        if !has_workers && !self.suspects.is_empty() {
            self.warn_of_suspects()?;
            while self.next_suspect().is_some() {}
        }
        Ok(())
    }

    /// Names the suspects that rank 0 is about to run, since it could not once one had killed it.
    fn warn_of_suspects(&mut self) -> Result<()> {
        let name = |it: &Suspect<T>| self.ledger.name(it.number, &it.item);
        let (mut runs, mut named) = (self.suspects.runs(), Vec::new());
        for run in runs.by_ref().take(MOST_RUNS_NAMED) {
            let holder = self.post.comm.raw(self.post.call).world_rank(run[0].victims[0])?;
            named.push(match run {
                [first, .., last] => {
                    format!("{} to {}, held by rank {holder}", name(first), name(last))
                }
                _ => format!("{}, held by rank {holder}", name(&run[0])),
            });
        }
        let unnamed = runs.flatten().count();
        named.extend((unnamed > 0).then(|| format!("and {unnamed} more")));
        let cause = "no worker is left, so this rank runs items that may have killed one";
        let warning = self.post.failure("", format!("{cause}: {}", named.join("; ")));
        self.progress.say(&format!("pcdp: {warning}\n"));
        Ok(())
    }

    /// Ends the workers' loops, and takes in all that they still send.
    fn stop(&mut self, failure: &Option<Failure>) -> Result<()> {
        for rank in self.post.others().filter(|&rank| self.workers[rank].is_some()) {
            survive(self.post.send_value(rank, tag::STOP, failure))?;
        }
        while self.workers_left > 0 {
            let rank = match self.post.recv(ANY) {
                Ok(Letter { source, tag: tag::STOP, .. }) => source,
                Err(Error::RankFailed { rank, .. }) if rank != NOBODY => rank,
                Ok(_) => continue,
                Err(error) => return Err(error),
            };
            self.dismiss(rank);
        }
        Ok(())
    }

    /// Forgets a worker that has died or stopped. `None` if that has been done before.
    fn dismiss(&mut self, rank: usize) -> Option<Worker<T>> {
        self.workers[rank].take().inspect(|_| self.workers_left -= 1)
    }

    fn blame(&self, rank: usize, Problem { item, cause }: Problem) -> Error {
        Failure::new(&self.post.comm, self.post.call, rank, item, cause).into()
    }
}

/// Lets a send to a dead worker pass. A receive tells of the death, after the worker's last report.
fn survive(sent: Result<()>) -> Result<()> {
    match sent {
        Err(Error::RankFailed { .. }) => Ok(()),
        sent => sent,
    }
}
