//! Rank 0's part: it deals out batches, takes in reports, and runs a batch itself in between.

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
    suspects: Suspects<I::Item>,
    /// Whether the job outlives its ranks, so that the manager had better not run items.
    at_risk: bool,
    pace: Pace,
    progress: Progress,
    body: Vec<u8>,
}

impl<'a, T: Value, I: Iterator<Item = T>, R: DeserializeOwned> Manager<'a, I, R> {
    pub fn new(post: &'a Post, farm: Farm<'_>, ledger: Ledger<I, R>) -> Self {
        let (raw, ranks) = (post.comm.raw(post.call), post.comm.size());
        let worker = || Worker { held: VecDeque::new(), victims: None, recalled: false };
        Self {
            post,
            ledger,
            workers: (0..ranks).map(|rank| (rank != MANAGER).then(worker)).collect(),
            suspects: Suspects::new(farm.attempts),
            at_risk: raw.keeps_going(),
            pace: Pace::new(ranks, raw.keeps_going(), raw.is_steered()),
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
            let workers_left = self.workers.iter().any(Option::is_some);
            self.deal(0..1)?;
            let waiting = self.ledger.read_ahead(self.pace.lookahead());
            let own = (waiting > 0 && !(self.at_risk && workers_left))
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
            while workers_left && let Some(letter) = self.post.try_recv(ANY).transpose() {
                self.hear(letter)?;
            }
            self.progress.show(self.ledger.count());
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
        let (tag, most, victims) = match (held == 0).then(|| self.suspects.next()).flatten() {
            Some(Suspect { number, item, victims }) => {
                self.ledger.put_back(Batch { first: number, items: vec![item] });
                (tag::TRIAL, 1, Some(victims))
            }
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
        let Some(Worker { held, mut victims, .. }) = self.workers[rank].take() else {
            return Ok(());
        };
        for mut batch in held {
            match victims.take() {
                Some(victims) => {
                    let (number, item) = (batch.first, batch.items.remove(0));
                    self.suspects.retry(Suspect { number, item, victims });
                }
                None => self.suspects.add(batch, rank),
            }
        }
        let workers_left = self.workers.iter().any(Option::is_some);
        if let Some(Suspect { number, item, victims }) = self.suspects.culprit(workers_left) {
            let raw = self.post.comm.raw(self.post.call);
            let ranks: Result<Vec<_>> = victims.iter().map(|&it| raw.world_rank(it)).collect();
            let cause = format!("it killed every worker that it met: ranks {:?}", ranks?);
            let last = victims.last().copied().unwrap_or(rank);
            return Err(self.blame(last, self.ledger.problem(*number, item, cause)));
        }
        while !workers_left && let Some(Suspect { number, item, .. }) = self.suspects.next() {
            self.ledger.put_back(Batch { first: number, items: vec![item] });
        }
        Ok(())
    }

    /// Ends the workers' loops, and takes in all that they still send.
    fn stop(&mut self, failure: &Option<Failure>) -> Result<()> {
        let mut left = 0;
        for rank in self.post.others().filter(|&rank| self.workers[rank].is_some()) {
            survive(self.post.send_value(rank, tag::STOP, failure))?;
            left += 1;
        }
        while left > 0 {
            let rank = match self.post.recv(ANY) {
                Ok(Letter { source, tag: tag::STOP, .. }) => source,
                Err(Error::RankFailed { rank, .. }) if rank != NOBODY => rank,
                Ok(_) => continue,
                Err(error) => return Err(error),
            };
            left -= usize::from(self.workers[rank].take().is_some());
        }
        Ok(())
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
