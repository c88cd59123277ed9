//! Gives a host's ranks one memory: the first makes it, and hands it to the others over a socket.

use std::io::{self, IoSlice};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};

use super::client::patiently;
use super::plan::Plan;
use crate::os::mapping::new_memory;
use crate::os::passing::{self, is_this_user};

/// `None` for a rank that has its host to itself. Every rank of the job must call this.
pub fn share(
    plan: &Plan,
    me: usize,
    barrier: impl FnOnce() -> io::Result<()>,
) -> io::Result<Option<OwnedFd>> {
    let host = plan.hosts[me];
    let neighbours = plan.hosts.iter().filter(|&&other| other == host).count() - 1;
    let name = SocketAddr::from_abstract_name(format!("pcdp-memory-{:016x}-{host}", plan.name))?;
    let hands_out = neighbours > 0 && !plan.hosts[..me].contains(&host);
    let listener = hands_out.then(|| UnixListener::bind_addr(&name)).transpose()?;
    barrier()?;
    match listener {
        Some(listener) => hand_out(&listener, neighbours).map(Some),
        None if neighbours > 0 => fetch(&name).map(Some),
        None => Ok(None),
    }
}

fn hand_out(listener: &UnixListener, neighbours: usize) -> io::Result<OwnedFd> {
    let memory = new_memory()?;
    let files = [memory.as_raw_fd()];
    let (byte, rights) = ([IoSlice::new(&[0])], [ControlMessage::ScmRights(&files)]);
    let callers = listener.incoming().filter(|caller| caller.as_ref().map_or(true, is_this_user));
    for caller in callers.take(neighbours) {
        let caller = caller?;
        patiently(|| {
            sendmsg::<()>(caller.as_raw_fd(), &byte, &rights, MsgFlags::MSG_NOSIGNAL, None)
        })?;
    }
    Ok(memory)
}

fn fetch(name: &SocketAddr) -> io::Result<OwnedFd> {
    let stream = UnixStream::connect_addr(name)?;
    let memory =
        if is_this_user(&stream) { passing::receive(&stream, &mut [0])?.1.pop() } else { None };
    memory.ok_or_else(|| io::Error::other("the first rank on this host did not share its memory"))
}
