//! What another user of the machine can do to a job. Only root can act as one.

use std::io::{Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};

use nix::sys::socket::{UnixAddr, getsockname};
use nix::unistd::{ROOT, Uid, geteuid, seteuid};
use pcdp::Sum;
use pcdp_test_support::{Job, RankResult};

const NOBODY: Uid = Uid::from_raw(65534);

/// The name of the Unix socket at which this process listens as a rank.
fn own_socket_name() -> Vec<u8> {
    let name_of = |entry: std::fs::DirEntry| {
        let address: UnixAddr = getsockname(entry.file_name().to_str()?.parse().ok()?).ok()?;
        Some(address.as_abstract()?.to_vec()).filter(|name| name.starts_with(b"pcdp-rank-"))
    };
    std::fs::read_dir("/proc/self/fd").unwrap().flatten().find_map(name_of).unwrap()
}

/// Calls a rank many times as another user, in silence and with noise. Each call must be hung up on.
fn call_as_another_user(name: &[u8]) -> RankResult {
    let address = SocketAddr::from_abstract_name(name)?;
    seteuid(NOBODY)?;
    // The job's own user would be left to finish the handshake.
    assert_eq!(UnixStream::connect_addr(&address)?.read(&mut [0])?, 0);
    let calls: Result<Vec<_>, _> = (0..300).map(|_| UnixStream::connect_addr(&address)).collect();
    for mut call in calls? {
        _ = call.write_all(&[0xFF; 200]);
        assert_eq!(call.read(&mut [0]).unwrap_or(0), 0);
    }
    Ok(seteuid(ROOT)?)
}

#[test]
fn another_user_can_neither_join_nor_disturb_a_job_through_its_unix_sockets() {
    if !geteuid().is_root() {
        return eprintln!("skipped: only root can act as another user");
    }
    let outcome = Job::new(3).transport("unix").run(|| {
        let world = pcdp::init()?;
        // Rank 0 is the stranger for a while, and rank 2 first calls rank 1 after that.
        match world.rank() {
            0 => {
                call_as_another_user(&world.recv_vec(1, 0)?.0)?;
                world.send(&7_u8, 2, 0)?;
            }
            1 => {
                world.send(&own_socket_name(), 0, 0)?;
                let (message, status) = world.recv_vec::<u8>(pcdp::ANY, pcdp::ANY)?;
                assert_eq!((&message[..], status.source), (&[7][..], 2));
            }
            _ => world.send(&world.recv_vec::<u8>(0, 0)?.0, 1, 0)?,
        }
        assert_eq!(world.allreduce_value(world.rank(), Sum)?, 3);
        Ok(())
    });
    assert_eq!(outcome.success().stderr, "");
}
