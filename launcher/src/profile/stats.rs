//! `--stats`: the profile on one screen, however many ranks there are.

use std::cmp::Reverse;

use pcdp_protocol::words::numbers;

use super::blame::{Shares, Waits};
use super::model::{Line, Pair, Profile, Rank};

/// The rows of each table. A small job has a row for each rank, and for each pair of four.
const RANK_ROWS: usize = 8;
const GROUPS: usize = 5;
const LINE_ROWS: usize = 5;
const REGION_ROWS: usize = 3;
const PAIR_ROWS: usize = 4;
const PAIRS_OF_SMALL_JOB: usize = 12;

/// Three digits, in the first of the `units` that allows it. Each is 1000 of the one before.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    let decimals = [9.995, 99.95].iter().filter(|&&limit| unit > 0 && value < limit).count();
    format!("{value:.decimals$} {}", units[unit])
}

fn time(nanoseconds: i64) -> String {
    scaled(nanoseconds as f64, &["ns", "us", "ms", "s"])
}

fn bytes(bytes: u64) -> String {
    scaled(bytes as f64, &["B", "kB", "MB", "GB", "TB"])
}

fn percent(part: i64, whole: i64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// The user's words, with nothing in them that a terminal would obey.
fn plain(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

fn named(shares: &Shares) -> String {
    let name = |(rank, share): &(usize, f64)| format!("rank {rank} ({:.0}%)", 100.0 * share);
    shares.iter().map(name).collect::<Vec<_>>().join(", ")
}

/// Whom a line waited for. In a collective that is who came late, whoever passed the delay on.
pub fn awaited(line: &Line, size: usize) -> String {
    let shares =
        if line.is_collective { line.waits.causes(size) } else { line.waits.awaited(size) };
    if shares.is_empty() { "no one rank".into() } else { named(&shares) }
}

/// How long the job ran and waited, and who made it wait.
pub fn headlines(profile: &Profile) -> Vec<String> {
    let (Profile { ranks, size, .. }, mut waits) = (profile, Waits::default());
    profile.calls().iter().for_each(|line| waits.merge(&line.waits));
    let lived = ranks.iter().map(|rank| rank.end - rank.begin).sum();
    let share = percent(ranks.iter().map(|rank| rank.waited).sum(), lived);
    let (who, their) = if *size == 1 { ("rank", "its") } else { ("ranks", "their") };
    let duration = time(profile.duration());
    let run = format!("{size} {who} ran for {duration}, and spent {share} of {their} time waiting");
    let busiest = ranks.iter().max_by_key(|rank| rank.computed()).map_or(0, |rank| rank.number);
    let cause = match waits.causes(*size) {
        causes if causes.is_empty() => {
            format!("the waiting goes back to no one rank; rank {busiest} computed longest")
        }
        causes => format!("the waiting goes back to {}", named(&causes)),
    };
    let known = [run, cause].into_iter().take(if ranks.is_empty() { 0 } else { *size });
    known.chain(profile.missing()).collect()
}

/// Columns whose heading starts with `<` are flush left. A table with no rows is empty.
fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let top = headings.map(|heading| heading.trim_start_matches('<').to_owned());
    let rows: Vec<_> = [top].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let line = |row: &[String; N]| {
        let cell =
            |((cell, width), heading): ((&String, usize), &str)| match heading.starts_with('<') {
                true => format!("  {cell:width$}"),
                false => format!("  {cell:>width$}"),
            };
        let line: String = row.iter().zip(widths).zip(headings).map(cell).collect();
        format!("\n{}", line.trim_end())
    };
    if rows.len() == 1 {
        String::new()
    } else {
        format!("\n{}", rows.iter().map(line).collect::<String>())
    }
}

/// Every rank. Many are put in groups, which part at the widest gaps in their time computing.
fn ranks_table(profile: &Profile) -> String {
    let mut ranks: Vec<&Rank> = profile.ranks.iter().collect();
    let mut cuts: Vec<usize> = (1..ranks.len()).collect();
    if ranks.len() > RANK_ROWS {
        ranks.sort_by_key(|rank| Reverse(rank.computed()));
        cuts.sort_by_key(|&at| ranks[at].computed() - ranks[at - 1].computed());
        cuts.truncate(GROUPS - 1);
        cuts.sort_unstable();
    }
    let starts = [0].into_iter().chain(cuts.clone());
    let groups =
        starts.zip(cuts.into_iter().chain([ranks.len()])).map(|(from, to)| &ranks[from..to]);
    let row = |group: &[&Rank]| {
        let range = |of: fn(&Rank) -> i64| {
            let values = || group.iter().map(|rank| of(rank));
            let [least, most] = [values().min(), values().max()].map(|it| time(it.unwrap_or(0)));
            if least == most { most } else { format!("{least} to {most}") }
        };
        let lived = group.iter().map(|rank| rank.end - rank.begin).sum();
        let share = percent(group.iter().map(|rank| rank.waited).sum(), lived);
        let who = numbers(&group.iter().map(|rank| rank.number).collect());
        [who, range(Rank::computed), range(|rank| rank.waited), share]
    };
    table(["<rank", "computing", "waiting", ""], groups.filter(|it| !it.is_empty()).map(row))
}

fn pairs_table(pairs: &[Pair]) -> String {
    let shown = if pairs.len() <= PAIRS_OF_SMALL_JOB { pairs.len() } else { PAIR_ROWS };
    let row = |who: String, pairs: &[Pair]| {
        let messages: u64 = pairs.iter().map(|pair| pair.messages).sum();
        [who, messages.to_string(), bytes(pairs.iter().map(|pair| pair.bytes).sum())]
    };
    let (top, rest) = pairs.split_at(shown);
    let top = top.chunks(1).map(|pair| row(format!("{} -> {}", pair[0].from, pair[0].to), pair));
    let rest = (!rest.is_empty()).then(|| row(format!("{} other pairs", rest.len()), rest));
    table(["<from -> to", "messages", "bytes"], top.chain(rest))
}

pub fn summary(profile: &Profile) -> String {
    let title = |line: &Line| plain(&format!("{} at {}", line.name, line.place));
    let call = |line: &Line| {
        [time(line.total), line.count.to_string(), awaited(line, profile.size), title(line)]
    };
    let region = |line: &Line| {
        [time(line.total), line.count.to_string(), percent(line.waited, line.total), title(line)]
    };
    let calls = profile.calls().into_iter().take(LINE_ROWS).map(call);
    let regions = profile.regions().into_iter().take(REGION_ROWS).map(region);
    [
        headlines(profile).join("\n  "),
        ranks_table(profile),
        table(["waited", "calls", "<for", "<line"], calls),
        table(["time", "visits", "waiting", "<region"], regions),
        pairs_table(&profile.pairs),
    ]
    .concat()
}
