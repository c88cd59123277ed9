//! Every way a job ends, and what is left of it.

use nix::sys::signal::{
    SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, kill,
};
use pcdp_test_support::processes::{
    STUBBORN_FAMILY, assert_all_end, eventually, is_gone, parent_of, status_field,
};
use pcdp_test_support::{Running, run};

use crate::{script, shell};

#[test]
fn the_status_is_that_of_the_rank_that_failed_first() {
    let ranks = "trap 'exit 9' TERM; [ $PCDP_RANK = 2 ] && exit 3; sleep 600 & wait";
    let outcome = run(&mut script("-n 4", ranks)).exits(3);
    assert_eq!(outcome.stderr, "pcdprun: rank 2 exited with status 3\n");
}

#[test]
fn a_killed_rank_is_named_with_its_signal() {
    run(&mut script("-n 1", "ulimit -c 0; kill -SEGV $$"))
        .exits(139)
        .says("rank 0 was killed by SIGSEGV");
    run(&mut script("-n 1", "kill -40 $$")).exits(168).says("killed by signal 40");
}

#[test]
fn a_job_that_keeps_going_forgives_a_killed_rank_but_not_one_that_exits_with_minus_one() {
    let job = |end| script("-n 2 --keep-going", &format!("[ $PCDP_RANK = 0 ] || {end}"));
    run(&mut job("kill -KILL $$")).success().says("rank 1 was killed");
    run(&mut job("exit 255")).exits(255).says("the job has failed: rank 1 exited with status 255");
}

#[test]
fn nothing_outlives_a_signalled_launcher() {
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGKILL] {
        let mut job = Running::start(&mut script("-n 3 --grace 0.05", STUBBORN_FAMILY));
        let family = job.pids(3);
        job.signal(signal);
        job.finish().exits(128 + signal as i32);
        assert_all_end(&family);
    }
}

#[test]
fn nothing_outlives_the_ranks_parent() {
    for (signal, status, cause) in [(SIGKILL, 1, "was killed"), (SIGTERM, 143, "was sent SIGTERM")]
    {
        let mut job = Running::start(&mut script("-n 3 --grace 0.05", STUBBORN_FAMILY));
        let family = job.pids(3);
        kill(parent_of(family[0]), signal).unwrap();
        job.finish().exits(status).says("the agent on").says(cause);
        assert!(family.into_iter().all(is_gone));
    }
}

#[test]
fn any_program_and_its_children_end_if_the_whole_launcher_is_killed_at_once() {
    let mut job = Running::start(&mut script("-n 3", "sleep 600 & echo $$ $!; wait"));
    let family = job.pids(3);
    job.signal(SIGSTOP);
    eventually("it stopped", || status_field(job.pid(), "State").unwrap().starts_with('T'));
    kill(parent_of(family[0]), SIGKILL).unwrap();
    job.signal(SIGKILL);
    assert_all_end(&family);
}

#[test]
fn what_ranks_leave_running_ends_with_the_job() {
    let mut job = Running::start(&mut script("-n 2 --grace 0.05", "setsid sleep 600 & echo $!"));
    let daemons = job.pids(2);
    job.finish().success();
    assert!(daemons.into_iter().all(is_gone));
}

#[test]
fn ranks_can_catch_the_signal_and_have_their_last_words_heard() {
    let ranks = "trap 'echo saved; exit' TERM; echo $$; read x <&3";
    let mut job = Running::start(
        shell(r#"exec $PCDPRUN -n 2 --grace 60 sh -c "$RANKS" 3<&0"#).env("RANKS", ranks),
    );
    job.pids(2);
    job.signal(SIGTERM);
    assert_eq!([job.line(), job.line()], ["saved", "saved"]);
    job.finish().exits(143);
}

#[test]
fn the_users_signals_are_passed_on() {
    let ranks =
        "trap 'echo one' USR1; trap 'echo two; exit 0' USR2; echo $$; while :; do sleep 0.01; done";
    let mut job = Running::start(&mut script("-n 2", ranks));
    job.pids(2);
    for (signal, word) in [(SIGUSR1, "one"), (SIGUSR2, "two")] {
        job.signal(signal);
        assert_eq!([job.line(), job.line()], [word, word]);
    }
    job.finish().success();
}

#[test]
fn suspending_the_launcher_suspends_the_ranks() {
    let mut job = Running::start(&mut script("-n 2", "echo $$; exec sleep 600"));
    let mut everyone = job.pids(2);
    everyone.push(job.pid());
    for (signal, state) in [(SIGTSTP, 'T'), (SIGCONT, 'S')] {
        job.signal(signal);
        let is_so = |&pid: &_| status_field(pid, "State").unwrap().starts_with(state);
        eventually("all obeyed", || everyone.iter().all(is_so));
    }
}

#[test]
fn under_nohup_a_hang_up_does_not_end_the_job() {
    let mut job = Running::start(&mut shell("exec nohup $PCDPRUN -n 1 sh -c 'echo $$; cat'"));
    job.pids(1);
    job.signal(SIGHUP);
    job.finish().success();
}
