//! The processors that ranks may run on.

use std::collections::BTreeSet;
use std::fs;

use pcdp_test_support::{Running, run};

use crate::{script, shell};

/// Prints the processors that the process may use. Then it waits for the end of its input.
const SHOW: &str = "grep Cpus_allowed_list /proc/self/status; cat";

/// The processors of a list such as `0-3,8`, which may follow a heading.
fn processors(line: &str) -> BTreeSet<usize> {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        first.parse().unwrap()..=last.parse().unwrap()
    };
    line.split_whitespace().last().unwrap().split(',').flat_map(range).collect()
}

#[test]
fn ranks_are_pinned_only_on_request_and_never_to_another_jobs_cores() {
    let all = run(&mut shell(SHOW)).stdout;
    assert_eq!(run(&mut script("-n 2", SHOW)).success().stdout, all.repeat(2));

    let mut first = Running::start(&mut script("-n 1 --bind-to hwthread", SHOW));
    let held = first.line();
    let second = run(&mut script("-n 1 --cpus-per-rank 1 --bind-to hwthread", SHOW)).success();
    let greedy = run(&mut script("-n 1 --cpus-per-rank 9999", SHOW)).success();
    assert_eq!(greedy.says("not pinned").stdout, all);
    let is_one = |line: &str| !line.contains(['-', ',']);
    assert!(is_one(&held), "{held}");
    if !is_one(&all) {
        assert!(is_one(&second.stdout) && second.stdout.trim_end() != held, "{second}");
    }
    first.finish().success();
}

#[test]
fn a_rank_gets_a_whole_socket_or_memory_node_which_other_jobs_share() {
    let allowed = processors(&run(&mut shell(SHOW)).stdout);
    let first = format!("/sys/devices/system/cpu/cpu{}", allowed.first().unwrap());
    // The kernel's own lists of the first processor's neighbours, which the launcher does not read.
    for (unit, list) in [("socket", "topology/core_siblings_list"), ("numa", "node*/cpulist")] {
        let list = run(&mut shell(&format!("cat {first}/{list}")));
        let has_no_nodes = unit == "numa" && !fs::exists("/sys/devices/system/node").unwrap();
        let whole = if has_no_nodes { allowed.clone() } else { processors(&list.success().stdout) };

        let flags = format!("-n 1 --bind-to {unit}");
        let mut other = Running::start(&mut script(&flags, SHOW));
        assert_eq!(processors(&other.line()), &whole & &allowed);
        let outcome = run(&mut script(&flags, SHOW)).success();
        assert_eq!((processors(&outcome.stdout), &*outcome.stderr), (&whole & &allowed, ""));

        let last = *allowed.last().unwrap();
        let confined = format!("taskset -c {last} $PCDPRUN {flags} sh -c '{SHOW}'");
        assert_eq!(processors(&run(&mut shell(&confined)).success().stdout), [last].into());
    }
}
