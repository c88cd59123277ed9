//! What a Unix socket carries besides bytes: open files, and who is at its other end.
#![allow(unsafe_code)]

use std::io::{self, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::sys::socket::sockopt::PeerCredentials;
use nix::sys::socket::{ControlMessageOwned, MsgFlags, getsockopt, recvmsg};
use nix::unistd::geteuid;

/// Whether the other end is this user's. An abstract socket has no permissions of its own.
pub fn is_this_user(stream: &impl AsFd) -> bool {
    getsockopt(stream, PeerCredentials).is_ok_and(|other| other.uid() == geteuid().as_raw())
}

/// Reads some bytes, and the files that came with them: two at most.
pub fn receive(stream: &UnixStream, bytes: &mut [u8]) -> io::Result<(usize, Vec<OwnedFd>)> {
    let (mut parts, mut space) = ([IoSliceMut::new(bytes)], nix::cmsg_space!([RawFd; 2]));
    loop {
        let flags = MsgFlags::MSG_CMSG_CLOEXEC;
        let message = match recvmsg::<()>(stream.as_raw_fd(), &mut parts, Some(&mut space), flags) {
            Err(Errno::EINTR) => continue,
            outcome => outcome?,
        };
        let files = message.cmsgs()?.flat_map(|control| match control {
            ControlMessageOwned::ScmRights(files) => files,
            _ => Vec::new(),
        });
        // SAFETY: the kernel has just opened each descriptor, and nothing else knows of it.
        let files = files.map(|file| unsafe { OwnedFd::from_raw_fd(file) }).collect();
        return Ok((message.bytes, files));
    }
}
