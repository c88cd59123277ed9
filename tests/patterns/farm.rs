//! The task farm, while every rank lives.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use pcdp::Sum;
use pcdp_patterns::Farm;
use pcdp_test_support::{Job, Outcome};

use crate::{at_every_size, deadlock, failure};

#[test]
fn results_come_to_rank_0_in_order_and_each_item_runs_once() {
    at_every_size(|world| {
        for count in [0, 1, 2, 7, 20_000_u64] {
            let mut runs = 0;
            let results = Farm::new(world).map(0..count, |n| {
                runs += 1;
                n.to_string()
            })?;
            let expected = (0..count).map(|n| n.to_string()).collect();
            assert_eq!(results, (world.rank() == 0).then_some(expected));
            assert_eq!(world.allreduce_value(runs, Sum)?, count);
        }
        Ok(())
    });
}

#[test]
fn only_the_items_of_rank_0_are_read_and_their_number_need_not_be_known() {
    at_every_size(|world| {
        let items = (0..1000).inspect(|_| assert_eq!(world.rank(), 0)).filter(|n| n % 3 == 0);
        let results = Farm::new(world).map(items, |n: u32| n / 3)?;
        assert!(results.is_none_or(|results| results.into_iter().eq(0..334)));
        Ok(())
    });
}

#[test]
fn items_of_no_bytes_and_of_many_travel() {
    at_every_size(|world| {
        let units = Farm::new(world).map([(); 100], |()| ())?;
        assert!(units.is_none_or(|units| units.len() == 100));
        let texts = (0..8).map(|n| "x".repeat(n * 100_000));
        let doubled = Farm::new(world).map(texts, |text| text.repeat(2))?;
        assert!(
            doubled.is_none_or(|all| all.iter().map(String::len).eq((0..8).map(|n| n * 200_000)))
        );
        Ok(())
    });
}

#[test]
fn as_many_items_as_ranks_run_at_once() {
    at_every_size(|world| Farm::new(world).for_each(0..world.size(), |_| Ok(world.barrier()?)));
}

#[test]
fn a_slow_rank_keeps_only_a_few_items_from_the_others() {
    let done = AtomicUsize::new(0);
    let counts = pcdp::testing::run(3, |world| {
        let mut count = 0;
        Farm::new(&world).for_each(0..300, |_: u32| {
            std::thread::sleep(Duration::from_micros(600));
            while world.rank() == 2 && done.load(SeqCst) < 290 {
                std::thread::sleep(Duration::from_millis(1));
            }
            done.fetch_add(1, SeqCst);
            count += 1;
            Ok(())
        })?;
        Ok(count)
    });
    assert!(counts.unwrap()[2] <= 10);
}

#[test]
fn added_tasks_give_their_results_in_the_order_of_a_recursion() {
    fn children(n: u32) -> impl Iterator<Item = u32> {
        (1..=n % 4).map(move |k| n * 3 + k).filter(|&child| child < 100_000)
    }
    fn recursion(n: u32) -> Vec<u32> {
        [n].into_iter().chain(children(n).flat_map(recursion)).collect()
    }
    at_every_size(|world| {
        let results = Farm::new(world).recurse(0..8, |n, more| {
            more.extend(children(n));
            Ok(n)
        })?;
        assert!(results.is_none_or(|it| it == Vec::from_iter((0..8).flat_map(recursion))));
        Ok(())
    });
}

#[test]
fn a_panic_names_the_item_and_the_rank_on_every_rank() {
    at_every_size(|world| {
        let mut met = false;
        let outcome = Farm::new(world).map(1000..u32::MAX, |n| {
            met |= n == 1777;
            assert!(n != 1777, "unlucky");
        });
        let failure = failure(world, outcome)?;
        assert_eq!((&*failure.item, &*failure.cause), ("item 777 (1777)", "panicked: unlucky"));
        assert_eq!(failure.rank == world.rank(), met);
        Ok(())
    });
}

#[test]
fn an_error_shows_the_start_of_a_long_item() {
    at_every_size(|world| {
        let items = ["1".into(), "é".repeat(1000)];
        let outcome = Farm::new(world).try_map(items, |text: String| Ok(text.parse::<u8>()?));
        let failure = failure(world, outcome)?;
        assert_eq!(failure.item, format!("item 1 (\"{}…)", "é".repeat(49)));
        assert_eq!(failure.cause, "invalid digit found in string");
        Ok(())
    });
}

#[test]
fn a_deadlock_names_the_users_line() {
    let line = line!() + 4;
    let report = deadlock(2, |world| match world.rank() {
        1 => world.recv(&mut 0_u8, 0, 0).map(drop),
        _ => {
            let outcome = Farm::new(world).map(0..10, |n: u8| n);
            outcome.map(drop)
        }
    });
    assert!(report.contains(&format!("farm.rs:{line}")), "{report}");
}

#[test]
fn a_long_farm_shows_a_bar_on_a_terminal_and_nowhere_else() {
    let rank = || {
        let nap = |_| std::thread::sleep(Duration::from_millis(60));
        Farm::new(&pcdp::init()?).map(0..40_u8, nap)?;
        Ok(())
    };
    assert_eq!(Job::new(2).run(rank).success().stderr, "");
    let shown = Job::new(2).drive(rank, |command| {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let status = command.stdout(Stdio::null()).stderr(terminal.slave).status().unwrap();
        command.stderr(Stdio::null());
        // Reading ends in an error once nothing has the terminal open.
        let mut stderr = Vec::new();
        File::from(terminal.master).read_to_end(&mut stderr).unwrap_err();
        let stderr = String::from_utf8(stderr).unwrap();
        Outcome { status: status.code().unwrap(), stdout: String::new(), stderr }
    });
    assert!(shown.success().says("/40 tasks").stderr.ends_with("\r\x1b[2K"));
}

#[test]
fn every_order_of_messages_gives_the_same_results() {
    let job = pcdp::testing::Job::new(3).budget(100);
    let explored = job.explore(|world| {
        let results = Farm::new(&world).map(0..5, |n: u8| n * 2)?;
        assert!(results.is_none_or(|results| results == [0, 2, 4, 6, 8]));
        Ok(())
    });
    explored.unwrap();
}
