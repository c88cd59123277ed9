//! Each example of a pattern prints what it should, on one rank as on several.

use std::fs;

use pcdp_test_support::{Job, TRANSPORTS};
use tempfile::TempDir;

/// Checks an example's output on one rank, and on three over a transport that its name picks.
#[track_caller]
fn prints(name: &str, args: &[&str], expected: impl Fn(usize) -> String) {
    for size in [1, 3] {
        let job = Job::new(size).transport(TRANSPORTS[name.len() % 3]).flags(["--strict"]);
        assert_eq!(job.example(name, args).success().stdout, expected(size), "on {size} ranks");
    }
}

fn files<const N: usize>(texts: [&str; N]) -> (TempDir, [String; N]) {
    let directory = tempfile::tempdir().unwrap();
    let paths = std::array::from_fn(|n| format!("{}/{n}.txt", directory.path().display()));
    paths.iter().zip(texts).for_each(|(path, text)| fs::write(path, text).unwrap());
    (directory, paths)
}

#[test]
fn the_farm_places_eight_queens() {
    prints("farm_queens", &[], |_| "92 ways to place 8 queens\n".into());
}

#[test]
fn word_count_counts_words_and_names_a_missing_file() {
    let (_directory, [a, b]) = files(["to be or\r\nnot\tto be", "\u{feff}to\n"]);
    let expected = "3 to\n2 be\n1 not\n1 or\n4 different words\n";
    prints("mapreduce_word_count", &[&a, &b], |_| expected.into());
    let outcome = Job::new(2).example("mapreduce_word_count", &[&a, "absent.txt"]);
    outcome.exits(1).says("absent.txt: cannot read this file");
}

#[test]
fn grep_gives_each_lines_place() {
    let (_directory, [a, b]) = files(["one\ntwo\nthree\nfour\nfive\n", "six\nzero\n"]);
    let expected = format!("{a}:1:one\n{a}:2:two\n{a}:4:four\n{b}:2:zero\n");
    prints("mapreduce_grep", &["o", &a, &b], |_| expected.clone());
}

#[test]
fn tf_idf_finds_the_telling_words() {
    let (_directory, [a, b]) = files(["The cat, the Cat\nand a hat.", "the the the dog"]);
    let (cat, dog) = (2.0 / 7.0 * 2_f64.ln(), 2_f64.ln() / 4.0);
    prints("mapreduce_tf_idf", &[&a, &b], |_| format!("{a}: cat {cat:.3}\n{b}: dog {dog:.3}\n"));
}

#[test]
fn pagerank_solves_its_equations() {
    // With s = (0.15 + 0.85 c) / 3: a = s, b = s + 0.425 a and c = s + 0.425 a + 0.85 b.
    let (_directory, [links]) = files(["a b\na c\n\nb c\n"]);
    prints("mapreduce_pagerank", &[&links], |_| "c 0.5209\nb 0.2816\na 0.1976\n".into());
}

#[test]
fn the_sieve_finds_the_primes() {
    let primes = Vec::from_iter((2..100).filter(|n| (2..*n).all(|d| n % d != 0)));
    prints("actors_sieve", &[], |_| format!("{primes:?}\n"));
}

#[test]
fn the_consumer_gets_every_item() {
    let line = |size| format!("the items of {size} producers add up to {}\n", 210 * size);
    prints("actors_bounded_buffer", &[], line);
}

#[test]
fn the_servers_threads_share_one_table() {
    let output = Job::new(2).example("actors_key_value", &[]).success().stdout;
    assert!(output.starts_with("key 7 is 6\nrank 0, ask at examples/actors_key_value.rs"));
    assert!(output.ends_with("there is no key \"key 99\"\n"), "{output}");
}

#[test]
fn rayon_works_within_ranks() {
    prints("rayon_fork_join", &[], |_| "pi is about 3.14159\n".into());
    let primes =
        |size| if size == 1 { "1229 primes below 10000\n" } else { "3245 primes below 30000\n" };
    prints("rayon_futures", &[], |size| primes(size).into());
    let entry = |(i, j): (i32, i32)| f64::from((0..60).map(|k| (i + k) * (k - j)).sum::<i32>());
    let corners = [(0, 0), (0, 59), (59, 0), (59, 59)].map(entry);
    prints("rayon_matrix_multiply", &[], |_| format!("the corners are {corners:?}\n"));
    prints("rayon_solver", &[], |_| "the first point is at 0.040 degrees\n".into());
}

#[test]
fn after_the_split_barrier_every_file_is_there() {
    let (directory, []) = files([]);
    let outcome = Job::new(3).example("rayon_split_barrier", &[directory.path().to_str().unwrap()]);
    let line =
        |n| format!("rank {n} computed 333833500, and read a note from rank {}", (n + 1) % 3);
    assert_eq!(outcome.success().sorted_lines(), [0, 1, 2].map(line));
}

#[test]
fn the_locked_histogram_has_every_sample() {
    let expected = ["bin 0 has 300", "bin 1 has 600", "bin 2 has 600", "bin 4 has 600"];
    assert_eq!(Job::new(3).example("rayon_shared_lock", &[]).success().sorted_lines(), expected);
}

#[test]
fn the_yardstick_measures_and_refuses_an_unknown_case() {
    let outcome = Job::new(1).example("patterns_yardstick", &["uneven", "none"]);
    assert!(outcome.exits(1).says("no case \"none\"").stdout.contains("% efficiency"));
}
