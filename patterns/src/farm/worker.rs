//! Running a batch, and the loop of a rank that does nothing else.
//! A worker talks only to the manager, and does not know of deaths.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use pcdp::Result;
use pcdp::raw::SendMode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{MANAGER, pace, tag};
use crate::failure::attempt;
use crate::post::{Letter, Post};
use crate::{Failure, Fallible, codec};

/// How a batch went. Items past the last result were not done.
#[derive(Serialize, Deserialize)]
pub struct Report<T, R> {
    pub results: Vec<R>,
    /// The tasks that were added.
    pub added: Vec<T>,
    /// For each item that added some: its place in the batch, and how many.
    pub parents: Vec<(usize, usize)>,
    pub took: Duration,
    /// Why the item after the last result failed.
    pub problem: Option<String>,
}

impl<T, R> Report<T, R> {
    pub fn empty(problem: Option<String>) -> Self {
        let (results, added, parents) = Default::default();
        Self { results, added, parents, took: Duration::ZERO, problem }
    }
}

/// Runs the items of a batch until one fails or `budget` is spent. So a batch that was sized for
/// cheap items does not keep many costly ones from the other ranks.
pub fn run_batch<T: DeserializeOwned, R>(
    mut batch: &[u8],
    budget: Duration,
    task: &mut impl FnMut(T, &mut Vec<T>) -> Fallible<R>,
) -> Report<T, R> {
    let (start, mut report, mut added) = (Instant::now(), Report::empty(None), Vec::new());
    let mut run = || {
        for place in 0..codec::take::<usize>(&mut batch)? {
            let item = codec::take(&mut batch)?;
            report.results.push(attempt(|| task(item, &mut added))?);
            if !added.is_empty() {
                report.parents.push((place, added.len()));
                report.added.append(&mut added);
            }
            report.took = start.elapsed();
            if report.took > budget {
                break;
            }
        }
        Ok(())
    };
    report.problem = run().err();
    report
}

/// Runs the manager's batches, oldest first, until it says to stop.
pub fn serve<T: Serialize + DeserializeOwned, R: Serialize>(
    post: &Post,
    task: &mut impl FnMut(T, &mut Vec<T>) -> Fallible<R>,
) -> Result<()> {
    let budget = pace::worker_budget(post.comm.size());
    let (mut batches, mut body) = (VecDeque::<Letter>::new(), Vec::new());
    loop {
        let letter =
            if batches.is_empty() { Some(post.recv(MANAGER)?) } else { post.try_recv(MANAGER)? };
        if let Some(letter) = letter {
            match letter.tag {
                tag::STOP => {
                    post.send(MANAGER, tag::STOP, &[])?;
                    return post
                        .value_of::<Option<Failure>>(&letter)?
                        .map_or(Ok(()), |it| Err(it.into()));
                }
                tag::RECALL => {
                    post.send_value(MANAGER, tag::RETURNED, &batches.len().saturating_sub(1))?;
                    batches.truncate(1);
                }
                _ => batches.push_back(letter),
            }
        } else if let Some(batch) = batches.pop_front() {
            if batch.tag == tag::TRIAL {
                // The manager must know, before the item has the chance to kill this rank.
                post.send_as(SendMode::Synchronous, MANAGER, tag::STARTED, &[])?;
            }
            body.clear();
            match codec::append(&mut body, &run_batch(batch.body.bytes(), budget, task)) {
                Ok(()) => post.send(MANAGER, tag::REPORT, &body)?,
                Err(cause) => {
                    let report = Report::<T, R>::empty(Some(batch_in_words(&cause)));
                    post.send_value(MANAGER, tag::REPORT, &report)?;
                }
            }
        }
    }
}

/// The cause for a report that could not travel, which is put down to its first item.
pub fn batch_in_words(cause: &str) -> String {
    format!("the results of the batch that starts here cannot be sent: {cause}")
}
