//! Proves, from `/proc`, that the other threads of this process cannot wake by themselves.
//!
//! Only a thread of this process can wake one that sleeps on a private futex with no time-out,
//! as in a join, a lock or a channel. If two scans find every thread so, and none ran in between,
//! then all slept at once, and none is left to wake the rest.

use std::fs;

use nix::libc;

/// Whether every thread but those in `except` sleeps until another thread of the process wakes
/// it. `except` has the ids of the library's own threads, the caller among them, and of threads
/// that wait in library calls. Whatever cannot be read counts as able to run.
pub fn others_are_blocked(except: &[i32]) -> bool {
    scan(except).is_some_and(|first| scan(except) == Some(first))
}

/// Each other thread's id and count of context switches, if all of them are blocked.
fn scan(except: &[i32]) -> Option<Vec<(i32, u64)>> {
    let mut threads = Vec::new();
    for entry in fs::read_dir("/proc/self/task").ok()? {
        let entry = entry.ok()?;
        let id = entry.file_name().to_str()?.parse().ok()?;
        if except.contains(&id) {
            continue;
        }
        let read = |file| fs::read_to_string(entry.path().join(file)).ok();
        if !waits_for_a_thread(&read("syscall")?)? {
            return None;
        }
        threads.push((id, switches_if_asleep(&read("status")?)?));
    }
    Some(threads)
}

/// Reads a system call's number and arguments, as `/proc` gives them.
fn waits_for_a_thread(syscall: &str) -> Option<bool> {
    let mut fields = syscall.split_whitespace();
    let number: libc::c_long = fields.next()?.parse().ok()?;
    let [address, operation, _, timeout] = [(); 4].map(|()| fields.next().and_then(hex));
    let operation = operation? as i32;
    let is_wait =
        matches!(operation & libc::FUTEX_CMD_MASK, libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET);
    if number != libc::SYS_futex || !is_wait || timeout? != 0 {
        return Some(false);
    }
    // `pthread_join` waits without the private flag, because the kernel wakes it without.
    Some(operation & libc::FUTEX_PRIVATE_FLAG != 0 || is_private_memory(address?)?)
}

/// Whether `address` is in a mapping that no other process shares.
fn is_private_memory(address: u64) -> Option<bool> {
    fs::read_to_string("/proc/self/maps").ok()?.lines().find_map(|line| {
        let mut fields = line.split(' ');
        let (start, end) = fields.next()?.split_once('-')?;
        (hex(start)?..hex(end)?).contains(&address).then_some(fields.next()?.ends_with('p'))
    })
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

/// A thread that has been woken but has not run yet still shows its system call, but not state S.
fn switches_if_asleep(status: &str) -> Option<u64> {
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    let count = |name| field(name)?.parse::<u64>().ok();
    let switches = count("voluntary_ctxt_switches:")? + count("nonvoluntary_ctxt_switches:")?;
    field("State:")?.starts_with('S').then_some(switches)
}
