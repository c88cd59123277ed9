//! The files that `--trace` and `--report` are given.

use std::fs;

use pcdp_test_support::{example, pcdprun, run};

use crate::trace::Trace;

#[test]
fn a_path_that_cannot_be_written_is_refused_before_the_job_starts() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("solver"), "#!/bin/sh\n").unwrap();
    let refusals: [(&[&str], _); 4] = [
        (&["--trace", "missing/trace.json"], "--trace missing/trace.json: cannot write there"),
        (&["--report", "."], "--report .: cannot write there"),
        (&["--trace", "./solver"], "that is a program"),
        (&["--trace", "one", "--report", "./one"], "name the same file"),
    ];
    for (flags, message) in refusals {
        run(pcdprun(flags).args(["touch", "started"]).current_dir(&folder)).exits(2).says(message);
    }
    assert!(!folder.path().join("started").exists());
    assert_eq!(fs::read(folder.path().join("solver")).unwrap(), b"#!/bin/sh\n");
}

#[test]
fn a_full_disk_fails_the_job() {
    let mut job = pcdprun(["-n", "1", "--report", "/dev/full"]);
    run(job.arg(example("hello"))).exits(1).says("--report /dev/full: cannot write");
}

#[test]
fn an_exploration_replaces_an_old_file_by_the_run_that_failed() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "x".repeat(1 << 20)).unwrap();
    let mut job = pcdprun(["-n", "3", "--explore", "--trace"]);
    run(job.arg(file.path()).arg(example("deadlock_race"))).exits(125);
    let trace = Trace::read(file.path());
    assert!((0..3).any(|rank| !trace.unfinished(rank).is_empty()));
}
