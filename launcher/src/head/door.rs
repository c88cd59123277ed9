//! The port on which the agents that srun starts call back. It is open only until all have.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, ErrorKind, Read};
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};

use mio::{Interest, Registry, Token};

use crate::os;
use crate::polling;

/// The tokens from here up are the door's: the listener, and then the callers.
pub const FIRST_TOKEN: usize = 1 << 25;

const PASSWORD_BYTES: usize = 32;
const KNOCK_BYTES: usize = PASSWORD_BYTES + size_of::<u32>();

/// How many callers may stay without knocking, beyond the agents still expected.
const SPARE_CALLERS: usize = 64;

pub struct Door<T> {
    listener: TcpListener,
    pub password: [u8; PASSWORD_BYTES],
    /// What is known of each agent still expected, by its position.
    expected: HashMap<usize, T>,
    /// By token, and so oldest first.
    callers: BTreeMap<usize, TcpStream>,
    last_token: usize,
}

impl<T> Door<T> {
    pub fn open(expected: impl Iterator<Item = T>, registry: &Registry) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv6Addr::UNSPECIFIED, 0))
            .or_else(|_| TcpListener::bind((Ipv4Addr::UNSPECIFIED, 0)))?;
        polling::watch(registry, &listener, Token(FIRST_TOKEN), Interest::READABLE)?;
        let (password, expected) = (os::random()?, expected.enumerate().collect());
        Ok(Self { listener, password, expected, callers: BTreeMap::new(), last_token: FIRST_TOKEN })
    }

    pub fn port(&self) -> io::Result<u16> {
        Ok(self.listener.local_addr()?.port())
    }

    pub fn expects_more(&self) -> bool {
        !self.expected.is_empty()
    }

    /// Returns the agents that have now given the password, with their sockets unregistered.
    pub fn wake(
        &mut self,
        Token(token): Token,
        registry: &Registry,
    ) -> io::Result<Vec<(T, TcpStream)>> {
        let mut admitted = Vec::from_iter(self.answer(token, registry));
        // An error here is the caller's, such as a connection that was reset while it waited.
        while let Some(Ok((socket, _))) = (token == FIRST_TOKEN).then(|| self.listener.accept()) {
            self.last_token += 1;
            polling::watch(registry, &socket, Token(self.last_token), Interest::READABLE)?;
            self.callers.insert(self.last_token, socket);
            admitted.extend(self.answer(self.last_token, registry));
            if self.callers.len() > self.expected.len() + SPARE_CALLERS {
                self.callers.pop_first();
            }
        }
        Ok(admitted)
    }

    fn answer(&mut self, token: usize, registry: &Registry) -> Option<(T, TcpStream)> {
        let mut knock = [0; KNOCK_BYTES];
        match self.callers.get(&token)?.peek(&mut knock) {
            Ok(1..KNOCK_BYTES) => return None,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
            _ => {}
        }
        let mut socket = self.callers.remove(&token)?;
        socket.read_exact(&mut knock).ok()?;
        let (password, position) = knock.split_last_chunk()?;
        if !constant_time_eq::constant_time_eq(password, &self.password) {
            return None;
        }
        socket.set_nodelay(true).ok()?;
        polling::unwatch(registry, &socket).ok()?;
        Some((self.expected.remove(&(u32::from_le_bytes(*position) as usize))?, socket))
    }
}
