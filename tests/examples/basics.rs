//! The examples of sending, receiving, the first collectives and threads.

use pcdp_test_support::{Job, Outcome};

/// Runs an example with no buffering, so that one which relies on it fails.
#[track_caller]
fn run(name: &str, ranks: usize, args: &[&str]) -> Outcome {
    Job::new(ranks).flags(["--strict"]).example(name, args).success()
}

#[test]
fn hello_greets_from_every_rank() {
    let lines: Vec<String> = (0..4).map(|rank| format!("Hello from rank {rank} of 4")).collect();
    assert_eq!(run("hello", 4, &[]).sorted_lines(), lines);
}

#[test]
fn hello_without_a_launcher_is_a_job_of_one() {
    let mut alone = std::process::Command::new(pcdp_test_support::example("hello"));
    assert_eq!(pcdp_test_support::run(&mut alone).success().stdout, "Hello from rank 0 of 1\n");
}

#[test]
fn each_rank_fills_its_part_of_the_array() {
    let parts = ["rank 0 holds [0, 1, 2, 3, 4]", "rank 1 holds [5, 6, 7, 8, 9]"];
    assert_eq!(run("distributed_array", 2, &[]).sorted_lines(), parts);
}

#[test]
fn text_arrives_with_its_tag() {
    assert_eq!(run("send_text", 3, &[]).stdout, "received ABCD from rank 0 with tag 99\n");
}

#[test]
fn each_senders_messages_keep_their_order() {
    let outcome = Job::new(4).example("ordering", &[]).success();
    for sender in 1..4 {
        let prefix = format!("from rank {sender}: message ");
        let numbers = outcome.stdout.lines().filter_map(|line| line.strip_prefix(&prefix));
        assert_eq!(numbers.collect::<Vec<_>>(), ["0", "1", "2"]);
    }
}

#[test]
fn all_three_exchanges_swap_the_values() {
    for name in ["exchange_reordered", "exchange_sendrecv", "exchange_nonblocking"] {
        let swapped = ["rank 0 now has 101", "rank 1 now has 100", "rank 2 now has 102"];
        assert_eq!(run(name, 3, &[]).sorted_lines(), swapped, "{name}");
    }
}

#[test]
fn the_manager_counts_the_primes_with_any_number_of_workers() {
    for ranks in [1, 2, 5] {
        assert_eq!(run("manager", ranks, &[]).stdout, "9592 primes below 100000\n");
    }
}

#[test]
fn the_broadcast_factor_is_in_the_sum_at_rank_2() {
    assert_eq!(run("broadcast_reduce", 4, &[]).stdout, "rank 2 has the sum 60\n");
}

#[test]
fn funneled_threads_share_the_sum() {
    let total: u64 = (0..12_000).sum();
    let line = format!("the numbers below 12000 add up to {total}\n");
    assert_eq!(run("threads_funneled", 3, &[]).stdout, line);
}

#[test]
fn serialized_threads_each_report() {
    let reports = ["rank 1, thread 0", "rank 1, thread 1", "rank 2, thread 0", "rank 2, thread 1"];
    assert_eq!(run("threads_serialized", 3, &[]).sorted_lines(), reports);
}

#[test]
fn multiple_threads_send_and_receive_at_once() {
    let ring = ["rank 0 heard from rank 2", "rank 1 heard from rank 0", "rank 2 heard from rank 1"];
    assert_eq!(run("threads_multiple", 3, &[]).sorted_lines(), ring);
    assert_eq!(run("threads_multiple", 1, &[]).stdout, "rank 0 heard from rank 0\n");
}

#[test]
fn averaging_equals_its_serial_result() {
    for (ranks, points) in [(1, 23), (4, 23), (7, 9), (4, 3)] {
        let mut line = [vec![0.0; points + 1], vec![1.0_f64]].concat();
        for _ in 0..50 {
            let means: Vec<f64> = line.windows(3).map(|near| (near[0] + near[2]) / 2.0).collect();
            line[1..=points].copy_from_slice(&means);
        }
        let printed = run("averaging", ranks, &[&points.to_string(), "50"]).stdout;
        assert_eq!(printed, format!("{:?}\n", &line[1..=points]));
    }
}

#[test]
fn matrix_multiply_equals_its_serial_result() {
    for (ranks, n) in [(1, 5), (3, 50), (7, 4)] {
        let term = |i, j, k| f64::from(i + 2 * k) * (f64::from(k) - f64::from(j) / 4.0);
        let entry = |i, j| (0..n).fold(0.0, |sum, k| sum + term(i, j, k));
        let row = |i| format!("{:?}\n", (0..n).map(|j| entry(i, j)).collect::<Vec<_>>());
        let printed = run("matrix_multiply", ranks, &[&n.to_string()]).stdout;
        assert_eq!(printed, (0..n).map(row).collect::<String>());
    }
}
