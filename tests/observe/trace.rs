//! Reads a trace back, and checks what must hold of every one.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use pcdp_test_support::{Job, Outcome, RankResult};
use serde_json::Value;

/// Times are in nanoseconds.
#[derive(Debug)]
pub struct Slice {
    pub rank: u64,
    pub thread: u64,
    pub name: String,
    pub start: i64,
    pub end: i64,
    pub args: Value,
}

pub struct Trace {
    pub json: Value,
    /// Calls and regions by start, outer before inner.
    pub slices: Vec<Slice>,
    /// The indexes of the slices at the two ends of each arrow, and its tag.
    pub arrows: Vec<(usize, usize, u64)>,
}

fn nanoseconds(micros: &Value) -> i64 {
    (micros.as_f64().expect("a time") * 1000.0).round() as i64
}

/// Runs `rank` with `--trace`. In the ranks of a test's later jobs there is no file to read, so
/// this is for a test's last job.
pub fn traced(job: Job, rank: impl FnOnce() -> RankResult) -> (Outcome, Trace) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let outcome = job.flags([OsStr::new("--trace"), file.path().as_ref()]).run(rank);
    let trace = Trace::read(file.path());
    (outcome, trace)
}

impl Trace {
    /// Panics unless slices nest, and each arrow goes forwards from one slice to another.
    pub fn read(path: &Path) -> Self {
        let json: Value = serde_json::from_slice(&fs::read(path).unwrap()).expect("valid JSON");
        let events = json["traceEvents"].as_array().unwrap();
        let of = |phase: &'static str| events.iter().filter(move |event| event["ph"] == phase);
        let slice = |event: &Value| Slice {
            rank: event["pid"].as_u64().unwrap() - 1,
            thread: event["tid"].as_u64().unwrap(),
            name: event["name"].as_str().unwrap().into(),
            start: nanoseconds(&event["ts"]),
            end: nanoseconds(&event["ts"]) + nanoseconds(&event["dur"]),
            args: event["args"].clone(),
        };
        let mut slices: Vec<_> = of("X").filter(|it| it["cat"] != "message").map(slice).collect();
        slices.sort_by_key(|slice| (slice.start, -slice.end));
        let mut open = HashMap::<u64, Vec<i64>>::new();
        for slice in &slices {
            let ends = open.entry(slice.thread).or_default();
            ends.retain(|&end| end > slice.start);
            assert!(ends.iter().all(|&end| slice.end <= end), "{slice:?} does not nest");
            ends.push(slice.end);
        }
        let around = |event: &Value| {
            let time = nanoseconds(&event["ts"]);
            let holds =
                |it: &Slice| event["tid"] == it.thread && it.start <= time && time <= it.end;
            slices.iter().rposition(holds).unwrap_or_else(|| panic!("{event} is in no slice"))
        };
        assert_eq!(of("s").count(), of("f").count());
        let arrow = |(start, finish): (&Value, &Value)| {
            assert_eq!(start["id"], finish["id"]);
            assert!(nanoseconds(&start["ts"]) <= nanoseconds(&finish["ts"]), "{start} {finish}");
            (around(start), around(finish), start["args"]["tag"].as_u64().unwrap())
        };
        let arrows = of("s").zip(of("f")).map(arrow).collect();
        Self { slices, arrows, json }
    }

    pub fn of(&self, rank: u64) -> Vec<&Slice> {
        self.slices.iter().filter(|slice| slice.rank == rank).collect()
    }

    pub fn names(&self, rank: u64) -> Vec<&str> {
        self.of(rank).iter().map(|slice| slice.name.as_str()).collect()
    }

    /// The names of what a rank was in when it ended.
    pub fn unfinished(&self, rank: u64) -> Vec<&str> {
        let slices = self.of(rank).into_iter().filter(|slice| slice.args["unfinished"] == true);
        slices.map(|slice| slice.name.as_str()).collect()
    }

    /// Each arrow as `0 send -> 1 recv, tag 7`, sorted.
    pub fn arrows_in_words(&self) -> Vec<String> {
        let words = |&(from, to, tag): &(usize, usize, u64)| {
            let (from, to) = (&self.slices[from], &self.slices[to]);
            format!("{} {} -> {} {}, tag {tag}", from.rank, from.name, to.rank, to.name)
        };
        let mut arrows: Vec<_> = self.arrows.iter().map(words).collect();
        arrows.sort();
        arrows
    }
}
