//! Damaged input for the launcher's parsers. The runtime's have theirs beside them.

mod protocol;

use pcdp_protocol::{Explorer, Schedule, Steering};
use pcdp_test_support::fuzz::{Watchful, refusing_more_than};
use pcdprun::hosts::{self, Entry};

#[global_allocator]
static ALLOCATOR: Watchful = Watchful;

/// Whatever is accepted is safe to give to ssh, and whatever is not gets a short reason.
fn are_hosts(outcome: Result<Vec<Entry>, String>) -> bool {
    for Entry { name, slots, max_slots } in outcome.iter().flatten() {
        let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-:%@".contains(&it));
        assert!(is_plain && !name.is_empty() && !name.starts_with('-'), "{name:?}");
        assert!((1..=max_slots.unwrap_or(usize::MAX)).contains(slots));
    }
    outcome.inspect_err(|why| assert!(why.len() < 1000 && !why.contains('\n'), "{why}")).is_ok()
}

#[test]
fn host_files_and_lists() {
    let text = "\u{feff}# nodes\r\na slots=2 max_slots=20\nme@b:3\n[fe80::2%eth0]:4\n";
    let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    refusing_more_than(1 << 16, &[text.as_bytes(), &wide], |it| are_hosts(hosts::parse_file(it)));
    refusing_more_than(1 << 16, &[b"me@a:2, 10.0.0.1,::1,[::2]:4"], |list| {
        are_hosts(hosts::parse_list(&String::from_utf8_lossy(list)))
    });
}

/// A short list may stand for as many nodes as the limit allows, and no more.
#[test]
fn slurm_node_lists() {
    let most = 4 * hosts::MAX_ENTRIES * size_of::<String>();
    refusing_more_than(most, &[b"a[08-10,7],b9 2(x3),1,4", b"r[1-2]n[9-10]x 1(x4)"], |both| {
        let both = String::from_utf8_lossy(both);
        let (nodes, tasks) = both.split_once(' ').unwrap_or((&both, "1"));
        are_hosts(hosts::parse_allocation(nodes, tasks))
    });
}

#[test]
fn a_damaged_schedule_is_never_taken_for_another() {
    let schedule = Explorer::new("program", 3, 1).next_run().unwrap().schedule();
    refusing_more_than(1 << 16, &[schedule.to_string().as_bytes()], |text| {
        String::from_utf8_lossy(text).parse::<Schedule>().is_ok_and(|read| {
            assert_eq!(read, schedule);
            Steering::replay(read, "program", 3).is_ok()
        })
    });
}
