//! Ranks, cycles and messages in words, kept short however many there are.

use crate::{Communicator, Message, RankSet};

/// The most ranges or hops that are spelled out in one list.
const LIST_ITEMS: usize = 8;

/// `rank 3` or `ranks 0-3, 7`.
pub fn ranks(set: &RankSet) -> String {
    format!("{} {}", verb(set, "rank", "ranks"), numbers(set))
}

/// The form of a word that suits the size of `set`.
pub(crate) fn verb<'a>(set: &RankSet, one: &'a str, many: &'a str) -> &'a str {
    if set.len() == 1 { one } else { many }
}

/// `0-3, 7`, or `0, 2, ..., 254`, or the first few ranges and a count of the rest.
pub fn numbers(set: &RankSet) -> String {
    let members: Vec<usize> = set.iter().collect();
    let runs: Vec<&[usize]> = members.chunk_by(|a, b| b - a == 1).collect();
    if runs.len() <= LIST_ITEMS {
        return set.to_string();
    }
    let stride = members[1] - members[0];
    if members.windows(2).all(|pair| pair[1] - pair[0] == stride) {
        return format!("{}, {}, ..., {}", members[0], members[1], members[members.len() - 1]);
    }
    let shown: RankSet = runs[..LIST_ITEMS / 2].concat().into_iter().collect();
    format!("{shown} and {} more", members.len() - shown.len())
}

/// `0 -> 1 -> 0`, without the middle of a long cycle.
pub(crate) fn cycle(cycle: &[usize]) -> String {
    let mut hops: Vec<String> = cycle.iter().chain(cycle.first()).map(usize::to_string).collect();
    if cycle.len() > LIST_ITEMS {
        hops.splice(3..cycle.len() - 1, [format!("({} more)", cycle.len() - 4)]);
    }
    hops.join(" -> ")
}

/// `, on NAME`, or nothing for the world.
pub(crate) fn on(comm: &Communicator) -> String {
    if comm.id == 0 { String::new() } else { format!(", on {}", comm_name(comm)) }
}

/// The communicator's name, where the rank knew it.
pub(crate) fn comm_name(comm: &Communicator) -> &str {
    if comm.name.is_empty() { "another communicator" } else { &comm.name }
}

/// `send(4 f64, tag 7) at src/main.rs:12`.
pub(crate) fn message(message: &Message) -> String {
    let Message { name, contents, tag, place, comm, .. } = message;
    match &message.collective {
        Some(call) => format!("{}{} at {}", call.description, on(comm), call.place),
        None => format!("{name}({contents}, tag {tag}{}) at {place}", on(comm)),
    }
}

/// Keeps the first `most` lines, and says how many others there were.
pub(crate) fn abridge(lines: &mut Vec<String>, most: usize, what: &str) {
    if lines.len() > most + 1 {
        let others = lines.len() - most;
        lines.truncate(most);
        lines.push(format!("and {others} more {what}"));
    }
}
