//! The two things asked of a TCP socket that `nix` has no safe call for.
#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, OwnedFd};

use nix::libc::{self, c_int};

/// Sends the acknowledgement that the kernel may be holding back for 40 ms. False if the socket is
/// not a TCP socket.
pub fn acknowledge_now(socket: &OwnedFd) -> bool {
    let on: c_int = 1;
    let (value, length) = ((&raw const on).cast(), size_of::<c_int>() as libc::socklen_t);
    let fd = socket.as_raw_fd();
    // SAFETY: `value` points to `length` readable bytes, which the call does not keep.
    unsafe { libc::setsockopt(fd, libc::IPPROTO_TCP, libc::TCP_QUICKACK, value, length) == 0 }
}

/// How many of the bytes written the other host has not confirmed.
pub fn unacknowledged_bytes(socket: &OwnedFd) -> usize {
    let mut bytes: c_int = 0;
    // SAFETY: this request, which sockets call `SIOCOUTQ`, writes one int, or nothing if it fails.
    unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) };
    bytes as usize
}
