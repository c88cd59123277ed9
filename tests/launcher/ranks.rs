//! Programs that use the library: joining, failing, and who else may connect.

use std::io::{Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use nix::sys::signal::{SIGKILL, SIGSTOP, SIGUSR1, kill, raise};
use pcdp::Sum;
use pcdp_protocol::codec::packet;
use pcdp_test_support::processes::{assert_all_end, eventually, parent_of, pid, status_field};
use pcdp_test_support::{Job, RankResult, Running, TRANSPORTS, example, pcdprun, run};

use crate::shell;

fn sum_the_ranks() -> RankResult {
    let (world, mut sum) = (pcdp::init()?, 0_u64);
    world.allreduce(&(world.rank() as u64), &mut sum, Sum)?;
    assert_eq!(sum as usize, (0..world.size()).sum());
    Ok(())
}

fn call_the_launcher() -> std::io::Result<UnixStream> {
    UnixStream::connect_addr(&SocketAddr::from_abstract_name(env::var("PCDP_LAUNCHER").unwrap())?)
}

#[test]
fn ranks_of_several_shards_form_one_job() {
    let job = r#"ulimit -n 64; $PCDPRUN -n 10 --transport $T "$CENSUS""#;
    for transport in TRANSPORTS {
        let outcome = run(shell(job).env("T", transport).env("CENSUS", example("census")));
        assert!(outcome.success().stdout.starts_with("10 ranks, "));
    }
}

#[test]
fn a_rank_that_fails_while_the_others_wait_is_the_cause() {
    let ways: [(fn() -> RankResult, _, _); 3] = [
        (|| panic!("out of cheese"), 101, "out of cheese"),
        (|| Err("no such planet".into()), 1, "no such planet"),
        (|| Ok(raise(SIGKILL)?), 137, "was killed by SIGKILL"),
    ];
    for transport in TRANSPORTS {
        for (fail, status, message) in ways {
            let outcome = Job::new(3).transport(transport).env("RUST_BACKTRACE", "0").run(|| {
                let world = pcdp::init()?;
                world.barrier()?;
                if world.rank() == 1 { fail() } else { Ok(world.barrier()?) }
            });
            let outcome = outcome.exits(status).says(message).says("pcdprun: rank 1 ");
            assert!(!outcome.stderr.contains("deadlock"), "{outcome}");
        }
    }
}

#[test]
fn abort_ends_the_job_with_its_status_and_line() {
    for status in [0, 42] {
        let outcome = Job::new(2).run(|| {
            let world = pcdp::init()?;
            if world.rank() == 1 {
                print!("last words");
                world.abort(status);
            }
            loop {
                thread::park();
            }
        });
        let outcome = outcome.exits(status).says("rank 1 called abort").says(file!());
        assert_eq!(outcome.stdout, "last words");
    }
}

#[test]
fn a_rank_that_never_calls_init_is_named_by_those_that_wait_for_it() {
    let outcome =
        Job::new(3).run(|| if env::var("PCDP_RANK")? == "2" { Ok(()) } else { sum_the_ranks() });
    outcome.exits(125).says("pcdprun: deadlock").says("init");
}

#[test]
fn a_program_behind_wrappers_is_the_rank_and_gets_its_signals() {
    let wrappers = ["env", "A=1", "sh", "-c", r#""$@"; echo $?"#, "wrapper"];
    let rank = || {
        let world = pcdp::init()?;
        world.barrier()?;
        println!("ready");
        loop {
            thread::park();
        }
    };
    let outcome = Job::new(2).flags(wrappers).drive(rank, |command| {
        let mut job = Running::start(command);
        job.until("ready\nready\n");
        job.signal(SIGUSR1);
        job.finish()
    });
    assert_eq!(outcome.success().sorted_lines(), ["138", "138", "ready", "ready"]);
}

#[test]
fn a_child_of_a_rank_is_a_job_of_its_own() {
    let yardstick = example("yardstick");
    let outcome = Job::new(2).run(|| {
        let world = pcdp::init()?;
        assert!(Command::new(yardstick).arg("barrier").status()?.success());
        Ok(world.barrier()?)
    });
    assert_eq!(outcome.success().stdout.matches("barrier 1 ").count(), 2);
}

#[test]
fn a_second_program_in_one_rank_is_refused() {
    let mut command = pcdprun(["-n", "1", "sh", "-c", r#""$0" nothing && "$0" nothing"#]);
    run(command.arg(example("yardstick"))).exits(1).says("rank 0 has run a program already");
}

#[test]
fn a_program_of_another_version_is_refused_by_name() {
    let outcome = Job::new(1).run(|| {
        call_the_launcher()?.write_all(&packet(b"pcdp 9.9.9")?)?;
        loop {
            thread::park();
        }
    });
    outcome.exits(1).says("built with pcdp 9.9.9").says(pcdp_protocol::codec::GREETING);
}

#[test]
fn callers_that_talk_nonsense_or_nothing_do_not_disturb_the_job() {
    let outcome = Job::new(2).run(|| {
        let _silent: Vec<_> = (0..100).map(|_| call_the_launcher().unwrap()).collect();
        for nonsense in [b"GET / HTTP/1.0\r\n\r\n".to_vec(), packet(b"hello")?] {
            let mut caller = call_the_launcher()?;
            // Either may fail, but both return: the launcher hangs up.
            let _ = (caller.write_all(&nonsense), caller.read_to_end(&mut Vec::new()));
        }
        sum_the_ranks()
    });
    assert_eq!(outcome.success().stderr, "");
}

#[test]
fn a_rank_outside_its_process_group_ends_if_the_whole_launcher_is_killed_at_once() {
    let rank = || {
        let _world = pcdp::init()?;
        println!("{}", std::process::id());
        loop {
            thread::park();
        }
    };
    Job::new(2).flags(["setsid", "--wait"]).drive(rank, |command| {
        let mut job = Running::start(command);
        let ranks = job.pids(2);
        job.signal(SIGSTOP);
        kill(parent_of(parent_of(ranks[0])), SIGKILL).unwrap();
        job.signal(SIGKILL);
        assert_all_end(&ranks);
        job.finish()
    });
}

#[test]
fn while_a_job_waits_nothing_in_it_is_woken() {
    let rank = || {
        let world = pcdp::init()?;
        println!("{}", std::process::id());
        std::io::stdin().read_line(&mut String::new())?;
        Ok(world.barrier()?)
    };
    let outcome = Job::new(3).drive(rank, |command| {
        let mut job = Running::start(command);
        let mut everyone = job.pids(3);
        everyone.extend([parent_of(everyone[0]), job.pid()]);
        let tasks =
            everyone.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task")).unwrap());
        let tasks: Vec<_> =
            tasks.map(|task| pid(task.unwrap().file_name().to_str().unwrap())).collect();
        let look = || -> Vec<_> {
            let fields =
                |&task| ["State", "voluntary_ctxt_switches"].map(|name| status_field(task, name));
            tasks.iter().map(fields).collect()
        };
        eventually("every thread slept for half a second", || {
            let before = look();
            thread::sleep(Duration::from_millis(500));
            before == look()
                && before
                    .iter()
                    .all(|[state, _]| state.as_ref().is_none_or(|it| it.starts_with('S')))
        });
        job.finish()
    });
    outcome.success();
}
