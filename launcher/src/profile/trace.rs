//! `--trace`: the timeline in Chrome's trace event format. A rank is a process, and an arrow a flow.

use std::fmt::{self, Display};
use std::io::{self, Write};

use serde_json::{Value, json};

use super::model::{Line, Profile, Rank};
use super::timeline::{Arrow, End, Span};

/// Nanoseconds as the format's microseconds, with no digit lost.
struct Micros(i64);

impl Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0.max(0) / 1000, self.0.max(0) % 1000)
    }
}

/// Viewers take process 0 for the kernel, and a thread's number to be unique in the whole file.
fn ids(rank: usize, thread: usize, size: usize) -> (usize, usize) {
    (rank + 1, rank + 1 + thread * size)
}

pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    let dropped: u64 = profile.ranks.iter().map(|rank| rank.track.dropped).sum();
    let about = json!({
        "command": profile.command,
        "ranks": profile.size,
        "ending": profile.ending,
        "missing": profile.missing(),
        "dropped_records": dropped,
    });
    write!(out, "{{\"displayTimeUnit\":\"ns\",\"otherData\":{about},\"traceEvents\":[")?;
    write_spans(profile, out)?;
    write_marks(profile, out)?;
    write_flows(profile, out)?;
    let ending = profile.ending.as_deref().unwrap_or("the job has ended");
    let last = json!({
        "ph": "i", "s": "g", "cat": "job", "name": ending.lines().next().unwrap_or_default(),
        "pid": 1, "tid": 1, "ts": profile.duration() as f64 / 1000.0, "args": {"report": ending},
    });
    writeln!(out, "\n{last}\n]}}")
}

fn write_spans(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    // Quoting is the dearest part of an event, so it is done once for each line.
    let opening = |line: &Line| {
        let category = if line.is_region { "region" } else { "call" };
        let (name, place) = (json!(line.name), json!(line.place));
        format!(
            "\n{{\"ph\":\"X\",\"cat\":\"{category}\",\"name\":{name},\"args\":{{\"line\":{place}"
        )
    };
    let openings: Vec<_> = profile.lines.iter().map(opening).collect();
    for rank in &profile.ranks {
        labels(rank, profile.size).try_for_each(|event| write!(out, "\n{event},"))?;
        for (index, thread) in rank.track.threads.iter().enumerate() {
            let (pid, tid) = ids(rank.number, index, profile.size);
            for &Span { start, end, line, awaited, calls } in &thread.spans {
                out.write_all(openings[line].as_bytes())?;
                awaited.map_or(Ok(()), |rank| write!(out, ",\"waited_for\":{rank}"))?;
                match calls {
                    0 => write!(out, ",\"unfinished\":true")?,
                    1 => {}
                    polls => write!(out, ",\"polls\":{polls}")?,
                }
                let (ts, dur) = (Micros(start), Micros(end - start));
                write!(out, "}},\"pid\":{pid},\"tid\":{tid},\"ts\":{ts},\"dur\":{dur}}},")?;
            }
        }
    }
    Ok(())
}

fn write_flows(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    for (id, Arrow { sent, received, tag, bytes }) in (1_u64..).zip(&profile.arrows) {
        let mut flow = |phase: fmt::Arguments<'_>, &End { rank, thread, time }| {
            let ((pid, tid), ts) = (ids(rank, thread, profile.size), Micros(time));
            write!(out, "\n{{{phase},\"cat\":\"message\",\"name\":\"message\",\"id\":{id},")?;
            write!(out, "\"pid\":{pid},\"tid\":{tid},\"ts\":{ts}}},")
        };
        flow(format_args!("\"ph\":\"s\",\"args\":{{\"tag\":{tag},\"bytes\":{bytes}}}"), sent)?;
        flow(format_args!("\"ph\":\"f\",\"bp\":\"e\""), received)?;
    }
    Ok(())
}

/// A slice of one nanosecond at each end of an arrow. Perfetto draws a flow from the end of the
/// earlier slice to the start of the later, so between the calls themselves it would be reversed
/// whenever the receiver had waited.
fn write_marks(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    let ends = profile.arrows.iter().flat_map(|it| [(it.sent, true, it), (it.received, false, it)]);
    let mut ends: Vec<_> = ends.collect();
    let moment = |&(end, is_sent, _): &(End, bool, _)| (end.rank, end.thread, end.time, is_sent);
    ends.sort_unstable_by_key(moment);
    for together in ends.chunk_by(|a, b| moment(a) == moment(b)) {
        let (end, is_sent, Arrow { sent, received, tag, bytes }) = together[0];
        let (name, way, peer) =
            if is_sent { ("sent", "to", received.rank) } else { ("received", "from", sent.rank) };
        write!(out, "\n{{\"ph\":\"X\",\"cat\":\"message\",\"name\":\"{name}\",\"args\":{{")?;
        match together.len() {
            1 => write!(out, "\"{way}\":{peer},\"tag\":{tag},\"bytes\":{bytes}")?,
            messages => write!(out, "\"messages\":{messages}")?,
        }
        let ((pid, tid), ts) = (ids(end.rank, end.thread, profile.size), Micros(end.time));
        write!(out, "}},\"pid\":{pid},\"tid\":{tid},\"ts\":{ts},\"dur\":0.001}},")?;
    }
    Ok(())
}

/// The names and order of a rank's tracks, and a mark where its dropped records end.
fn labels(rank: &Rank, size: usize) -> impl Iterator<Item = Value> {
    let label = move |thread, name, args| {
        let (pid, tid) = ids(rank.number, thread, size);
        json!({"ph": "M", "name": name, "pid": pid, "tid": tid, "args": args})
    };
    let process = [
        label(0, "process_name", json!({"name": rank.title})),
        label(0, "process_sort_index", json!({"sort_index": rank.number})),
    ];
    let threads = rank.track.threads.iter().enumerate();
    let threads = threads.map(move |(at, it)| label(at, "thread_name", json!({"name": it.name})));
    let (dropped, (pid, tid)) = (rank.track.dropped, ids(rank.number, 0, size));
    let mark = json!({
        "ph": "i", "s": "p", "cat": "dropped", "name": format!("{dropped} earlier records dropped"),
        "pid": pid, "tid": tid, "ts": rank.track.whole_from as f64 / 1000.0,
        "args": {"records": dropped, "cure": "--trace-limit keeps more"},
    });
    process.into_iter().chain(threads).chain((dropped > 0).then_some(mark))
}
