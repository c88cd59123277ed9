//! Tells which names mean this machine, which needs no login.

use std::collections::HashSet;
use std::net::{IpAddr, ToSocketAddrs};
use std::thread;

use nix::ifaddrs::getifaddrs;
use nix::unistd::gethostname;

/// How many names are looked up at once.
const LOOKUP_THREADS: usize = 32;

/// This machine's name, as reports give it.
pub fn own_name() -> String {
    gethostname().map_or("localhost".into(), |name| name.to_string_lossy().into_owned())
}

/// Whether `name` is this machine's, going by the text alone.
pub fn is_own_name(name: &str, own: &str) -> bool {
    let short = own.split('.').next().unwrap_or(own);
    ["localhost", own, short].iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// Those of `names` that lead to one of this machine's addresses.
pub fn resolving_here<'a>(names: &[&'a str]) -> Vec<&'a str> {
    if names.is_empty() {
        return Vec::new();
    }
    let own = own_addresses();
    let leads_here = |name: &&str| {
        // `user@host` asks for a login as that user.
        let addresses = (!name.contains('@')).then(|| (*name, 0).to_socket_addrs().ok()).flatten();
        addresses
            .into_iter()
            .flatten()
            .any(|address| address.ip().is_loopback() || own.contains(&address.ip()))
    };
    thread::scope(|scope| {
        let batches = names.chunks(names.len().div_ceil(LOOKUP_THREADS));
        let lookups: Vec<_> = batches
            .map(|batch| {
                scope.spawn(|| batch.iter().copied().filter(leads_here).collect::<Vec<_>>())
            })
            .collect();
        lookups
            .into_iter()
            .flat_map(|lookup| lookup.join().expect("a lookup does not panic"))
            .collect()
    })
}

fn own_addresses() -> HashSet<IpAddr> {
    let addresses = getifaddrs().into_iter().flatten().filter_map(|interface| interface.address);
    addresses
        .filter_map(|address| {
            let v4 = address.as_sockaddr_in().map(|v4| v4.ip().into());
            v4.or(address.as_sockaddr_in6().map(|v6| v6.ip().into()))
        })
        .collect()
}
