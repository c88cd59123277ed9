//! The table of who waits for what. Ranks in the same calls at the same lines share a row, and
//! an argument that differs among them is given as `rank+1`, or as the values that it takes.

use std::collections::HashMap;

use super::Standing;
use super::words::{self, abridge, numbers, on};
use crate::{BlockedCall, Operation, RankSet, Wait};

/// Up to this many ranks whose arguments differ get a row each.
const UNFOLDED_RANKS: usize = 4;
const MOST_WAITS: usize = 6;
const MOST_LINES: usize = 48;

/// Stands for an argument in a [`Row::text`]. No path or name holds it.
const HOLE: char = '\0';

#[derive(Clone, Copy, PartialEq)]
enum Argument {
    Rank(usize),
    Number(usize),
}

/// One rank's state in words, with the arguments that may differ between ranks taken out.
#[derive(Default)]
struct Row {
    text: String,
    arguments: Vec<Argument>,
}

impl Row {
    fn of(standing: &Standing) -> Self {
        let mut row = Self::default();
        match standing {
            Standing::Waiting(snapshot) => snapshot.calls.iter().for_each(|call| row.call(call)),
            Standing::Finished(_) => row.say("finished"),
            Standing::Gone(how) | Standing::Live(how) => row.say(how),
        }
        row
    }

    fn say(&mut self, text: &str) {
        self.text.extend(text.chars().filter(|&letter| letter != HOLE));
    }

    fn argument(&mut self, before: &str, argument: Option<Argument>) {
        self.say(before);
        self.arguments.extend(argument);
        match argument {
            Some(_) => self.text.push(HOLE),
            None => self.say("ANY"),
        }
    }

    fn call(&mut self, call: &BlockedCall) {
        // The steps of one collective are not the user's concern.
        let mut waits: Vec<&Wait> = call.waits.iter().collect();
        waits.dedup_by(|a, b| {
            matches!(a.operation, Operation::Collective(_)) && a.operation == b.operation
        });
        match waits[..] {
            [wait] if wait.place == call.place && wait.name == call.name => {
                self.wait(wait);
                self.say(if call.background { ", in the background\n" } else { "\n" });
            }
            _ => {
                let needs = match waits.len() {
                    0 => "",
                    1 => ", for",
                    _ if call.needs_any => ", for any of",
                    _ => ", for all of",
                };
                self.say(&format!("{} at {}{needs}\n", call.name, call.place));
                for wait in waits.iter().take(MOST_WAITS) {
                    self.say("  ");
                    self.wait(wait);
                    self.say("\n");
                }
                self.say(if waits.len() > MOST_WAITS { "  and more\n" } else { "" });
            }
        }
    }

    fn wait(&mut self, wait: &Wait) {
        let number = |tag: u32| Argument::Number(tag as usize);
        match &wait.operation {
            Operation::Receive { source, tag } => {
                self.argument(&format!("{}(from ", wait.name), source.map(Argument::Rank));
                self.argument(", tag ", tag.map(number));
                self.say(&format!("{})", on(&wait.comm)));
            }
            Operation::Send { tag, bytes, .. } => {
                let to = wait.ranks.iter().next().map(Argument::Rank);
                self.argument(&format!("{}(to ", wait.name), to);
                self.argument(", tag ", Some(number(*tag)));
                self.argument(", ", Some(Argument::Number(*bytes)));
                let unit = if *bytes == 1 { "byte" } else { "bytes" };
                self.say(&format!(" {unit}{})", on(&wait.comm)));
            }
            Operation::Collective(call) => self.say(&(call.description.clone() + &on(&wait.comm))),
        }
        self.say(&format!(" at {}", wait.place));
    }
}

/// Ranks whose rows have the same text, each with its arguments.
type Group = [(usize, Vec<Argument>)];

/// The argument at `index`, in a form that is true of the whole group.
fn fold(group: &Group, index: usize, size: usize) -> String {
    let value = |arguments: &[Argument]| match arguments[index] {
        Argument::Rank(value) | Argument::Number(value) => value,
    };
    let pairs = || group.iter().map(|(rank, arguments)| (*rank, value(arguments)));
    let (rank, first) = (group[0].0, value(&group[0].1));
    if pairs().all(|(_, value)| value == first) {
        return first.to_string();
    }
    if pairs().all(|(rank, value)| value == rank) {
        return "rank".to_owned();
    }
    if let Argument::Rank(_) = group[0].1[index] {
        let ahead = (first + size - rank) % size;
        if pairs().all(|(rank, peer)| (rank + ahead) % size == peer) {
            let behind = size - ahead;
            return if ahead <= behind {
                format!("rank+{ahead}")
            } else {
                format!("rank-{behind}")
            };
        }
        if pairs().all(|(other, peer)| other ^ peer == rank ^ first) {
            return format!("rank^{}", rank ^ first);
        }
    }
    format!("one of {{{}}}", numbers(&pairs().map(|(_, value)| value).collect()))
}

fn fill(text: &str, group: &Group, size: usize) -> (RankSet, String) {
    let mut pieces = text.split(HOLE);
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for (index, piece) in pieces.enumerate() {
        filled += &(fold(group, index, size) + piece);
    }
    (group.iter().map(|(rank, _)| *rank).collect(), filled)
}

/// The table, with waiting ranks first. Each line is indented and ends with a newline.
pub fn table(standings: &[Standing]) -> String {
    let mut groups: HashMap<String, Vec<_>> = HashMap::new();
    for (rank, row) in standings.iter().map(Row::of).enumerate() {
        groups.entry(row.text).or_default().push((rank, row.arguments));
    }
    let mut rows = Vec::new();
    for (text, group) in &groups {
        let alike = group.iter().all(|(_, arguments)| *arguments == group[0].1);
        let together = if alike || group.len() > UNFOLDED_RANKS { group.len() } else { 1 };
        rows.extend(group.chunks(together).map(|group| fill(text, group, standings.len())));
    }
    rows.sort_by_key(|(ranks, _)| {
        ranks.iter().next().map(|rank| (!matches!(standings[rank], Standing::Waiting(_)), rank))
    });

    let labels: Vec<String> = rows.iter().map(|(ranks, _)| words::ranks(ranks)).collect();
    let width = labels.iter().map(String::len).max().unwrap_or(0);
    let mut lines = Vec::new();
    for (label, (_, text)) in labels.iter().zip(&rows) {
        let labels = std::iter::once(label.as_str()).chain(std::iter::repeat(""));
        lines.extend(
            labels.zip(text.lines()).map(|(label, line)| format!("{label:width$}  {line}")),
        );
    }
    abridge(&mut lines, MOST_LINES, "lines");
    lines.iter().map(|line| format!("  {line}\n")).collect()
}
