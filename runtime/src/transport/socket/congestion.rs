//! Which congestion control a TCP socket gets.

use std::net::IpAddr;
use std::os::fd::AsFd;

use nix::sys::socket::{getsockopt, setsockopt, sockopt};

/// Keeps BBR off a socket for `ip`, unless that is a public address. BBR is made for long paths, and
/// paces by the rate that it last saw, so a megabyte after a pause takes three times as long.
/// This must come before the connection is made, since pacing stays on once BBR has started.
pub fn forgo_pacing(socket: &impl AsFd, ip: IpAddr) {
    let own = getsockopt(socket, sockopt::TcpCongestion).unwrap_or_default();
    for &name in replacements(own.as_encoded_bytes(), ip) {
        if setsockopt(socket, sockopt::TcpCongestion, &name.into()).is_ok() {
            return;
        }
    }
}

/// What to ask for in place of the host's `own`, best first. A host may forbid any but Reno.
fn replacements(own: &[u8], ip: IpAddr) -> &'static [&'static str] {
    let is_private = match ip {
        IpAddr::V4(ip) => ip.is_private() || ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unique_local(),
    };
    match () {
        // It cannot be congested, so the simplest will do.
        _ if ip.is_loopback() => &["reno"],
        _ if is_private && own.starts_with(b"bbr") => &["cubic", "reno"],
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use pcdp_protocol::{Settings, Transport};

    use super::super::listen::{Listener, Route, open};
    use super::*;

    #[test]
    fn both_ends_on_loopback_are_reno_from_the_start() {
        let settings = Settings { transport: Transport::Tcp, ..Settings::on_one_host(2) };
        let (listeners, address) = open(&settings).unwrap();
        let [Listener::Tcp(listener)] = &listeners[..] else { panic!("not one TCP listener") };
        let caller = Route::Tcp(address.tcp[0]).dial().unwrap();
        for end in [listener.as_fd(), caller.as_fd()] {
            let name = getsockopt(&end, sockopt::TcpCongestion).unwrap();
            assert!(name.as_encoded_bytes().starts_with(b"reno"), "{name:?}");
        }
    }

    #[test]
    fn only_bbr_on_a_private_network_is_replaced() {
        let first = |own: &str, ip: &str| replacements(own.as_bytes(), ip.parse().unwrap()).first();
        for private in ["10.1.2.3", "192.168.0.9", "169.254.1.1", "fd00::7"] {
            assert_eq!(first("bbr", private), Some(&"cubic"));
            assert_eq!(first("dctcp", private), None);
        }
        assert_eq!(first("bbr", "192.0.2.1"), None);
        assert_eq!(first("bbr", "2001:db8::1"), None);
    }
}
