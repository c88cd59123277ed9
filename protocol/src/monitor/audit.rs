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
    pub faults: Vec<String>,
    /// Messages never received and requests never completed. They fail a strict job.
    pub leftovers: Vec<String>,
}

/// Each record of messages that came after their receiver had finished, with how many did.
pub fn late_mail<'a>(farewells: &[Option<&'a Farewell>]) -> impl Iterator<Item = (&'a Mail, u64)> {
    let senders = farewells.iter().enumerate().filter_map(|(rank, it)| Some((rank, (*it)?)));
    senders.flat_map(move |(sender, farewell)| {
        farewell.mail.iter().filter_map(move |mail| {
            let theirs = &(*farewells.get(mail.peer)?)?.mail;
            let arrived = theirs.binary_search_by_key(&sender, |it| it.peer);
            let late = mail.sent.saturating_sub(arrived.map_or(0, |at| theirs[at].arrived));
            (late > 0).then_some((mail, late))
        })
    })
}

impl Audit {
    /// Takes each rank's farewell, if it gave one.
    pub fn of(farewells: &[Option<&Farewell>]) -> Self {
        let given = || farewells.iter().enumerate().filter_map(|(rank, it)| Some((rank, (*it)?)));
        let mut unreceived: Vec<(usize, &Message)> = Vec::new();
        let mut total = 0;
        for (rank, farewell) in given() {
            unreceived.extend(farewell.last.unmatched.iter().map(|message| (rank, message)));
            total = farewell.unreceived.saturating_add(total);
        }
        for (mail, late) in late_mail(farewells) {
            let known = &mail.latest[mail.latest.len().saturating_sub(late as usize)..];
            unreceived.extend(known.iter().map(|message| (mail.peer, message)));
            total = late.saturating_add(total);
        }
        let unlisted = total.saturating_sub(unreceived.len() as u64);
        let (steps, messages): (Vec<_>, Vec<_>) =
            unreceived.into_iter().partition(|(_, message)| message.collective.is_some());

        let mentioned = given().flat_map(|(rank, it)| collectives::mentioned(rank, &it.last));
        let mut faults = collectives::disagreements(mentioned);
        if faults.is_empty() {
            faults.extend(given().flat_map(|(_, farewell)| farewell.faults.iter().cloned()));
            faults.dedup();
        }
        if faults.is_empty() {
            faults = by_line(&steps, "never took part in a collective");
        }
        abridge(&mut faults, MOST_LINES, "faults");

        let mut leftovers = by_line(&messages, "never received a message");
        let mut requests: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (rank, farewell) in given() {
            for request in &farewell.requests {
                requests.entry((&request.place, &request.name)).or_default().push(rank);
            }
        }
        leftovers.extend(requests.into_iter().map(|((place, name), owners)| {
            let owners = ranks(&owners.into_iter().collect());
            format!("{owners} never completed the request from {name} at {place}")
        }));
        abridge(&mut leftovers, MOST_LINES, "lines left something undone");
        if unlisted > 0 {
            leftovers.push(format!("{unlisted} more messages were never received"));
        }
        Self { faults, leftovers }
    }

    /// Whether there is nothing to report.
    pub fn is_clean(&self) -> bool {
        !self.fails(true)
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
