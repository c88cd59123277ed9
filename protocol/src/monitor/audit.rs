//! What a finished job left undone: messages never received, requests never completed, and
//! collectives that its ranks did not agree on.

use std::collections::BTreeMap;
use std::fmt;

use crate::deadlock::collectives;
use crate::deadlock::words::{self, abridge, ranks};
use crate::{Farewell, Mail, Message};

const MOST_LINES: usize = 12;

/// The findings at the end of a job. It prints as one finding after another, on separate lines.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Audit {
    /// Collectives that ranks disagreed on or skipped. They fail any job.
    faults: Vec<String>,
    /// Messages never received and requests never completed. They fail a strict job.
    leftovers: Vec<String>,
}

/// The farewells that were given, with their ranks.
fn given<'a>(farewells: &[Option<&'a Farewell>]) -> impl Iterator<Item = (usize, &'a Farewell)> {
    farewells.iter().enumerate().filter_map(|(rank, it)| Some((rank, (*it)?)))
}

/// Each record of messages that came after their receiver had finished, with how many did.
pub fn late_mail<'a>(farewells: &[Option<&'a Farewell>]) -> impl Iterator<Item = (&'a Mail, u64)> {
    given(farewells).flat_map(move |(sender, farewell)| {
        farewell.mail.iter().filter_map(move |mail| {
            let theirs = &(*farewells.get(mail.peer)?)?.mail;
            let arrived = theirs.binary_search_by_key(&sender, |it| it.peer);
            let late = mail.sent.saturating_sub(arrived.map_or(0, |at| theirs[at].arrived));
            (late > 0).then_some((mail, late))
        })
    })
}

/// The messages that no receive took, each with its receiver.
struct Unreceived<'a> {
    /// The steps of collectives.
    steps: Vec<(usize, &'a Message)>,
    messages: Vec<(usize, &'a Message)>,
    /// How many more there are, which the farewells only count.
    unlisted: u64,
}

impl<'a> Unreceived<'a> {
    fn of(farewells: &[Option<&'a Farewell>]) -> Self {
        let mut listed: Vec<(usize, &Message)> = Vec::new();
        let mut total = 0;
        for (rank, farewell) in given(farewells) {
            listed.extend(farewell.last.unmatched.iter().map(|message| (rank, message)));
            total = farewell.unreceived.saturating_add(total);
        }
        for (mail, late) in late_mail(farewells) {
            let known = &mail.latest[mail.latest.len().saturating_sub(late as usize)..];
            listed.extend(known.iter().map(|message| (mail.peer, message)));
            total = late.saturating_add(total);
        }
        let unlisted = total.saturating_sub(listed.len() as u64);
        let (steps, messages) = listed.into_iter().partition(|(_, it)| it.collective.is_some());
        Self { steps, messages, unlisted }
    }
}

/// What went wrong with collectives, by the most telling evidence that there is.
fn faults(farewells: &[Option<&Farewell>], steps: &[(usize, &Message)]) -> Vec<String> {
    let mentioned = given(farewells).flat_map(|(rank, it)| collectives::mentioned(rank, &it.last));
    let mut faults = collectives::disagreements(mentioned);
    if faults.is_empty() {
        faults.extend(given(farewells).flat_map(|(_, farewell)| farewell.faults.iter().cloned()));
        faults.dedup();
    }
    if faults.is_empty() {
        faults = by_line(steps, "never took part in a collective");
    }
    faults
}

/// One finding for each line whose requests were left open.
fn open_requests(farewells: &[Option<&Farewell>]) -> Vec<String> {
    let mut requests: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (rank, farewell) in given(farewells) {
        for request in &farewell.requests {
            requests.entry((&request.place, &request.name)).or_default().push(rank);
        }
    }
    let describe = |((place, name), owners): (_, Vec<usize>)| {
        let owners = ranks(&owners.into_iter().collect());
        format!("{owners} never completed the request from {name} at {place}")
    };
    requests.into_iter().map(describe).collect()
}

impl Audit {
    /// Takes each rank's farewell, if it gave one.
    pub fn of(farewells: &[Option<&Farewell>]) -> Self {
        let Unreceived { steps, messages, unlisted } = Unreceived::of(farewells);
        let mut faults = faults(farewells, &steps);
        abridge(&mut faults, MOST_LINES, "faults");

        let mut leftovers = by_line(&messages, "never received a message");
        leftovers.extend(open_requests(farewells));
        abridge(&mut leftovers, MOST_LINES, "lines left something undone");
        if unlisted > 0 {
            leftovers.push(format!("{unlisted} more messages were never received"));
        }
        Self { faults, leftovers }
    }

    /// Whether the findings fail the job.
    pub fn fails(&self, strict: bool) -> bool {
        !self.faults.is_empty() || strict && !self.leftovers.is_empty()
    }

    /// The faults, then the leftovers.
    pub fn findings(&self) -> impl Iterator<Item = &str> {
        self.faults.iter().chain(&self.leftovers).map(String::as_str)
    }
}

/// One finding for each line that sent some of `messages`, which come with their receivers.
fn by_line(messages: &[(usize, &Message)], failure: &str) -> Vec<String> {
    let mut lines: BTreeMap<&str, Vec<(usize, &Message)>> = BTreeMap::new();
    for &(receiver, message) in messages {
        lines.entry(&message.place).or_default().push((receiver, message));
    }
    let describe = |group: Vec<(usize, &Message)>| {
        let receivers = ranks(&group.iter().map(|(receiver, _)| *receiver).collect());
        let senders = ranks(&group.iter().map(|(_, message)| message.source).collect());
        let others = match group.len() {
            1 => String::new(),
            count => format!(", and {} more from that line", count - 1),
        };
        format!("{receivers} {failure}: {senders} called {}{others}", words::message(group[0].1))
    };
    lines.into_values().map(describe).collect()
}

impl fmt::Display for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.findings().collect::<Vec<_>>().join("\n"))
    }
}
