//! Where a rank listens, and which of a peer's addresses are worth calling.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::SocketAddr as UnixAddr;
use std::{fmt, io};

use mio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use nix::errno::Errno;
use nix::ifaddrs::{InterfaceAddress, getifaddrs};
use nix::net::if_::InterfaceFlags;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::{
    AddressFamily, Backlog, SockFlag, SockType, SockaddrStorage, connect, listen, socket,
};
use pcdp_protocol::{Address, Settings, Transport};

use super::congestion::forgo_pacing;
use crate::os::passing::is_this_user;

/// Descriptors allowed for besides one for each peer.
const OTHER_DESCRIPTORS: u64 = 512;

pub enum Listener {
    Unix(UnixListener),
    Tcp(TcpListener),
}

impl Listener {
    /// The next caller, or `None` for one that was turned away.
    pub fn accept(&self) -> io::Result<Option<OwnedFd>> {
        Ok(match self {
            Self::Unix(listener) => of_this_user(listener.accept()?.0).ok(),
            Self::Tcp(listener) => tuned(listener.accept()?.0).ok(),
        })
    }
}

impl AsRawFd for Listener {
    fn as_raw_fd(&self) -> RawFd {
        match self {
            Self::Unix(listener) => listener.as_raw_fd(),
            Self::Tcp(listener) => listener.as_raw_fd(),
        }
    }
}

/// Opens the listeners that the job's transport needs, and no others.
pub fn open(settings: &Settings) -> io::Result<(Vec<Listener>, Address)> {
    allow_descriptors(settings.hosts.len() as u64 + OTHER_DESCRIPTORS)?;
    let (mut listeners, mut address) = (Vec::new(), Address::default());
    if settings.transport == Transport::Unix {
        let name = format!("pcdp-rank-{:016x}", getrandom::u64()?);
        let listener = UnixListener::bind_addr(&UnixAddr::from_abstract_name(&name)?)?;
        listeners.push(Listener::Unix(listener));
        address.unix = Some(name);
    }
    let ips = if settings.hosts.iter().any(|&host| host != settings.hosts[0]) {
        public_ips(settings.interface.as_deref())?
    } else if settings.transport == Transport::Tcp {
        vec![Ipv4Addr::LOCALHOST.into()]
    } else {
        Vec::new()
    };
    // An address can be unusable while others work, as a new IPv6 address is for a moment.
    let mut failure = None;
    for ip in ips {
        match TcpListener::bind((ip, 0).into()) {
            Ok(listener) => {
                forgo_pacing(&listener, ip);
                listen(&listener, Backlog::MAXCONN)?;
                address.tcp.push(listener.local_addr()?);
                listeners.push(Listener::Tcp(listener));
            }
            Err(error) => failure = Some(format!("cannot listen on {ip}: {error}")),
        }
    }
    match failure {
        Some(failure) if address.tcp.is_empty() => Err(io::Error::other(failure)),
        _ => Ok((listeners, address)),
    }
}

fn allow_descriptors(wanted: u64) -> io::Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    if soft < wanted.min(hard) {
        setrlimit(Resource::RLIMIT_NOFILE, wanted.min(hard), hard)?;
    }
    Ok(())
}

/// The addresses of `interface`, or else of all that are up. Loopback only if there is no other.
fn public_ips(interface: Option<&str>) -> io::Result<Vec<IpAddr>> {
    let chosen = |entry: &InterfaceAddress| {
        entry.flags.contains(InterfaceFlags::IFF_UP)
            && interface.is_none_or(|name| name == entry.interface_name)
    };
    let mut ips: Vec<IpAddr> = getifaddrs()?.filter(chosen).filter_map(ip_of).collect();
    if ips.iter().any(|ip| !ip.is_loopback()) {
        ips.retain(|ip| !ip.is_loopback());
    }
    match interface {
        _ if !ips.is_empty() => Ok(ips),
        Some(name) => Err(io::Error::other(format!(
            "this host has no network interface `{name}` that is up and has an address"
        ))),
        None => Err(io::Error::other("this host has no network interface that is up")),
    }
}

fn ip_of(entry: InterfaceAddress) -> Option<IpAddr> {
    let address = entry.address?;
    if let Some(v4) = address.as_sockaddr_in() {
        return Some(v4.ip().into());
    }
    // A link-local address means nothing without the caller's own name for the link.
    Some(address.as_sockaddr_in6()?.ip()).filter(|ip| !ip.is_unicast_link_local()).map(IpAddr::V6)
}

/// One way that may lead to a peer.
#[derive(Clone, PartialEq, Eq)]
pub enum Route {
    Unix(String),
    Tcp(SocketAddr),
}

impl Route {
    /// The routes to a peer that listens at `theirs`, from a rank that listens at `mine`.
    pub fn all(theirs: Address, mine: &Address, same_host: bool) -> Vec<Self> {
        if let Some(name) = theirs.unix.filter(|_| same_host) {
            return vec![Self::Unix(name)];
        }
        // An address that both hosts have, such as a container bridge's, leads back to this one.
        let is_mine = |to: &SocketAddr| mine.tcp.iter().any(|own| own.ip() == to.ip());
        let same_machine = theirs.tcp.iter().all(is_mine);
        theirs.tcp.into_iter().filter(|to| same_machine || !is_mine(to)).map(Self::Tcp).collect()
    }

    /// Starts to connect.
    pub fn dial(&self) -> io::Result<OwnedFd> {
        match self {
            Self::Unix(name) => {
                of_this_user(UnixStream::connect_addr(&UnixAddr::from_abstract_name(name)?)?)
            }
            Self::Tcp(address) => tuned(start_connecting(*address)?),
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unix(name) => write!(f, "@{name}"),
            Self::Tcp(address) => address.fmt(f),
        }
    }
}

fn of_this_user(stream: UnixStream) -> io::Result<OwnedFd> {
    if !is_this_user(&stream) {
        return Err(io::Error::other("it belongs to another user"));
    }
    Ok(stream.into())
}

fn start_connecting(address: SocketAddr) -> io::Result<TcpStream> {
    let family = if address.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 };
    let flags = SockFlag::SOCK_NONBLOCK | SockFlag::SOCK_CLOEXEC;
    let socket = socket(family, SockType::Stream, flags, None)?;
    forgo_pacing(&socket, address.ip());
    match connect(socket.as_raw_fd(), &SockaddrStorage::from(address)) {
        Ok(()) | Err(Errno::EINPROGRESS) => Ok(socket.into()),
        Err(errno) => Err(errno.into()),
    }
}

fn tuned(stream: TcpStream) -> io::Result<OwnedFd> {
    stream.set_nodelay(true)?;
    Ok(stream.into())
}
