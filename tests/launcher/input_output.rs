//! Standard input, output and error.

use std::fs;
use std::io::Write;

use pcdp_test_support::processes::{assert_all_end, eventually, status_field};
use pcdp_test_support::{Running, run};

use crate::{script, shell};

#[test]
fn input_reaches_rank_0_byte_for_byte_and_others_see_its_end() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut bytes = vec![0; 1 << 20];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    fs::write(&file, bytes).unwrap();
    // 100 MB goes in through rank 0 and comes out again, here and through an agent.
    let source = r#"cat $(yes "$FILE" | head -100)"#;
    for flags in ["-n 3", r#"--host u@a:2,localhost --ssh 'sh -c "eval \"\$1\""'"#] {
        let compare = format!("cmp <({source}) <({source} | $PCDPRUN {flags} cat)");
        run(shell(&compare).env("FILE", file.path())).success();
    }
}

#[test]
fn input_that_no_rank_reads_is_left_for_the_shell() {
    let outcome =
        run(&mut shell("printf 'a\\nb\\n' | while read x; do $PCDPRUN -n 1 echo $x; done"));
    assert_eq!(outcome.success().stdout, "a\nb\n");
}

#[test]
fn lines_never_tear_however_they_are_written() {
    // Lines of 100 bytes, whose writes end anywhere, and then lines longer than any buffer.
    let write = r#"yes $(printf "%099d" 0 | tr 0 $PCDP_RANK) | head -5000 | dd bs=777 status=none
        head -c 3000000 /dev/zero | tr '\0' $PCDP_RANK >&2; echo >&2"#;
    let outcome = run(shell(r#"$PCDPRUN -n 4 sh -c "$WRITE" 2>&1"#).env("WRITE", write));
    assert_eq!((outcome.status, outcome.stdout.lines().count()), (0, 4 * 5001));
    for line in outcome.stdout.lines().map(str::as_bytes) {
        assert!([99, 3_000_000].contains(&line.len()) && line.iter().all(|&byte| byte == line[0]));
    }
}

#[test]
fn a_prompt_shows_before_its_line_ends() {
    let mut job =
        Running::start(&mut script("-n 1 --tag-output", "printf 'name? '; read x; echo hello $x"));
    assert_eq!(job.until("? "), "[0] name? ");
    job.stdin().write_all(b"you\n").unwrap();
    assert_eq!(job.finish().success().stdout, "[0] name? hello you\n");
}

#[test]
fn output_before_a_crash_is_kept_and_the_report_has_a_line_of_its_own() {
    let outcome = run(&mut script("-n 1", "seq 100000; printf last >&2; kill -KILL $$")).exits(137);
    assert_eq!(outcome.stdout.lines().count(), 100_000);
    assert_eq!(outcome.stderr, "last\npcdprun: rank 0 was killed by SIGKILL\n");
}

#[test]
fn tags_start_every_line_of_both_streams() {
    let outcome = run(&mut script("-n 2 -l", r"printf 'a\n\nb'; echo c >&2")).success();
    assert_eq!(outcome.sorted_lines(), ["[0] ", "[0] a", "[0] b", "[1] ", "[1] a", "[1] b"]);
    outcome.says("[0] c\n").says("[1] c\n");
}

#[test]
fn each_rank_can_have_files_of_its_own() {
    let directory = tempfile::tempdir().unwrap();
    for word in ["stale", "fresh"] {
        let mut command = script("-n 2 --output-dir a/b", "printf $W$PCDP_RANK; echo error >&2");
        let outcome = run(command.env("W", word).current_dir(&directory)).success();
        assert_eq!(outcome.stdout + &outcome.stderr, "");
    }
    let read = |name| fs::read_to_string(directory.path().join("a/b").join(name)).unwrap();
    assert_eq!(
        ["rank.0.out", "rank.1.out", "rank.1.err"].map(read),
        ["fresh0", "fresh1", "error\n"]
    );
    run(&mut script("--output-dir /dev/null/x", "")).exits(1).says("cannot write to /dev/null/x");
}

#[test]
fn a_reader_that_has_had_enough_ends_the_job_quietly() {
    let outcome = run(&mut shell("$PCDPRUN -n 3 yes | head -1")).exits(141);
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("y\n", ""));
}

#[test]
fn a_full_disk_ends_the_job_and_is_named() {
    for program in ["yes", "echo"] {
        let outcome = run(&mut shell(&format!("$PCDPRUN -n 2 {program} >/dev/full")));
        outcome.exits(1).says("cannot write to standard output: No space left");
    }
}

#[test]
fn a_stalled_reader_stops_the_ranks_but_not_the_launcher() {
    // The output goes to a pipe that the launcher itself holds open, and never reads.
    let directory = tempfile::tempdir().unwrap();
    let start = "mkfifo pipe; exec $PCDPRUN -n 4 sh -c 'echo $$ >&2; exec yes' 2>&1 1<>pipe";
    let mut job = Running::start(shell(start).current_dir(&directory));
    let ranks = job.pids(4);
    let written = || -> Vec<_> {
        ranks.iter().map(|rank| fs::read_to_string(format!("/proc/{rank}/io")).unwrap()).collect()
    };
    eventually("the ranks stood still", || {
        let before = written();
        std::thread::sleep(std::time::Duration::from_millis(100));
        before == written()
    });
    let peak = status_field(job.pid(), "VmHWM").unwrap();
    assert!(peak.trim_end_matches(" kB").parse::<u32>().unwrap() < 40_000, "{peak}");

    job.signal(nix::sys::signal::SIGTERM);
    assert!(job.finish().exits(143).stdout.ends_with("pcdprun: ended by SIGTERM\n"));
    assert_all_end(&ranks);
}
