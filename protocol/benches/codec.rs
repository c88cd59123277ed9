//! What the codec's guards cost: its time over that of plain bincode, for several shapes of object.

use std::collections::HashMap;
use std::hint::black_box;
use std::time::{Duration, Instant};

use pcdp_protocol::codec;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Record {
    name: String,
    at: [f64; 3],
    parent: Option<u32>,
}

#[derive(Serialize, Deserialize)]
enum Tree {
    Leaf(u32),
    Fork(Box<Tree>, Box<Tree>),
}

fn tree(depth: u32) -> Tree {
    let branch = || Box::new(tree(depth - 1));
    if depth == 0 { Tree::Leaf(7) } else { Tree::Fork(branch(), branch()) }
}

fn record(number: u32) -> Record {
    Record { name: format!("record {number}"), at: [1.5; 3], parent: number.checked_sub(1) }
}

/// The best time of `ours` over the best of `plain`, in runs that take turns.
fn ratio<A, B>(repeats: usize, ours: impl Fn() -> A, plain: impl Fn() -> B) -> f64 {
    let time = |work: &dyn Fn()| {
        let start = Instant::now();
        (0..repeats).for_each(|_| work());
        start.elapsed()
    };
    let mut best = [Duration::MAX; 2];
    for _ in 0..100 {
        best[0] = best[0].min(time(&|| drop(black_box(ours()))));
        best[1] = best[1].min(time(&|| drop(black_box(plain()))));
    }
    best[0].div_duration_f64(best[1])
}

fn compare<T: Serialize + DeserializeOwned>(name: &str, value: T) {
    let config = bincode::config::standard().with_fixed_int_encoding();
    let bytes = codec::encode(&value).unwrap();
    let repeats = 1 + 100_000 / bytes.len();
    let encode = ratio(
        repeats,
        || codec::encode(black_box(&value)).unwrap(),
        || bincode::serde::encode_to_vec(black_box(&value), config).unwrap(),
    );
    let decode = ratio(
        repeats,
        || codec::decode::<T>(black_box(&bytes)).unwrap(),
        || bincode::serde::decode_from_slice::<T, _>(black_box(&bytes), config).unwrap(),
    );
    println!("{name:<20} encode {encode:.2}  decode {decode:.2}");
}

fn main() {
    compare("one record", record(1));
    compare("10,000 records", Vec::from_iter((0..10_000).map(record)));
    compare("100,000 doubles", vec![1.5_f64; 100_000]);
    compare("100,000 bytes", vec![1_u8; 100_000]);
    compare(
        "a map of 10,000",
        HashMap::<_, _>::from_iter((0..10_000).map(|it| (it.to_string(), it))),
    );
    compare("a tree of 8,191", tree(12));
}
