//! `--report`: one page that needs nothing else. The profile is in it as JSON, which its script
//! draws, and which reaches the document only as text.

use std::io::{self, Write};

use pcdp_protocol::Deadlock;
use pcdp_symbols::Resolver;
use serde_json::{Value, json};

use super::model::{Line, Profile, Rank};
use super::stats::{awaited, headlines};
use super::timeline::{Arrow, End, Span, Thread};

/// The spans that a browser draws with ease. Before a rank's first, its samples stand in.
const SPANS: usize = 200_000;
const LEAST_SPANS_PER_RANK: usize = 200;
const TABLE_ROWS: usize = 200;
/// A wildcard or a collective can wait for every rank.
const EDGES_PER_WAIT: usize = 8;

pub fn write(
    profile: &Profile,
    deadlock: Option<&Deadlock>,
    out: &mut impl Write,
) -> io::Result<()> {
    // Only `<` can end a script, and JSON has it only inside strings.
    let data = data(profile, deadlock).to_string().replace('<', "\\u003c");
    let script = [
        include_str!("page/tables.js"),
        include_str!("page/timeline.js"),
        include_str!("page/pictures.js"),
    ];
    write!(
        out,
        include_str!("page/page.html"),
        style = include_str!("page/page.css"),
        data = data,
        script = script.concat(),
    )
}

/// The profile, as the script takes it.
fn data(profile: &Profile, deadlock: Option<&Deadlock>) -> Value {
    let room = (SPANS / profile.size).max(LEAST_SPANS_PER_RANK);
    let mut cuts = vec![0; profile.size];
    profile.ranks.iter().for_each(|rank| cuts[rank.number] = cut(rank, room));
    let is_shown = |end: &End| end.time >= cuts[end.rank];
    let arrows = profile.arrows.iter().filter(|it| is_shown(&it.sent) && is_shown(&it.received));
    let arrow = |&Arrow { sent, received, .. }: &Arrow| {
        [sent, received].map(|End { rank, thread, time }| [rank as i64, thread as i64, time])
    };
    let row = |line: &Line| {
        let Line { name, place, count, total, waited, longest, .. } = line;
        let awaited = (!line.is_region).then(|| awaited(line, profile.size));
        json!({
            "name": name, "place": place, "count": count, "total": total, "waited": waited,
            "longest": longest, "awaited": awaited,
        })
    };
    let rows = |lines: Vec<&Line>| Value::from_iter(lines.into_iter().take(TABLE_ROWS).map(row));
    let lines =
        profile.lines.iter().map(|it| json!([it.name, it.place, it.is_region, it.is_collective]));
    let pairs = profile.pairs.iter().map(|it| json!([it.from, it.to, it.messages, it.bytes]));
    json!({
        "command": profile.command,
        "size": profile.size,
        "duration": profile.duration(),
        "headlines": headlines(profile),
        "ending": profile.ending,
        "lines": Value::from_iter(lines),
        "calls": rows(profile.calls()),
        "regions": rows(profile.regions()),
        "pairs": Value::from_iter(pairs),
        "ranks": Value::from_iter(profile.ranks.iter().map(|it| rank(it, cuts[it.number]))),
        "arrows": Value::from_iter(arrows.take(SPANS).flat_map(arrow).flatten()),
        "graph": deadlock.map(graph),
    })
}

/// From when on a rank has all its spans, and no more than `room` of them.
fn cut(rank: &Rank, room: usize) -> i64 {
    let spans = rank.track.threads.iter().flat_map(|thread| &thread.spans);
    let mut ends: Vec<_> = spans.map(|span| span.end).collect();
    let first_shown = ends.len().checked_sub(room).filter(|&hidden| hidden > 0);
    first_shown.map_or(0, |at| *ends.select_nth_unstable(at).1).max(rank.track.whole_from)
}

fn rank(rank: &Rank, cut: i64) -> Value {
    let numbers = |&Span { start, end, line, awaited, calls }: &Span| {
        [start, end - start, line as i64, awaited.map_or(-1, |rank| rank as i64), calls.into()]
    };
    let thread = |Thread { name, spans }: &Thread| {
        let shown = spans.iter().filter(|span| span.end >= cut);
        json!({"name": name, "spans": Value::from_iter(shown.flat_map(numbers))})
    };
    let Rank { number, title, begin, end, waited, interval, samples, .. } = rank;
    let samples = if cut > *begin { &samples[..] } else { &[] };
    json!({
        "number": number, "title": title, "begin": begin, "end": end, "waited": waited,
        "cut": cut, "interval": interval, "samples": samples,
        "threads": Value::from_iter(rank.track.threads.iter().map(thread)),
    })
}

fn graph(deadlock: &Deadlock) -> Value {
    let mut symbols = Resolver::default();
    let calls = deadlock.calls().map(|(rank, call)| {
        let place = symbols.resolve(&call.place);
        let awaited = call.waits.iter().flat_map(|wait| wait.ranks.iter().take(EDGES_PER_WAIT));
        json!({"rank": rank, "name": call.name, "place": place, "awaited": Value::from_iter(awaited)})
    });
    json!({"cycle": deadlock.cycle(), "calls": Value::from_iter(calls)})
}
