//! The rank's end of its connection to `pcdprun`.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use pcdp_protocol::codec::{self, CodecError, GREETING, Packets};
use pcdp_protocol::{Admission, FromRank, ToRank, env};

use crate::frame::Peer;
use crate::os::fence::Fences;
use crate::os::{passing, process};
use crate::progress::{Overseer, Rank, Start, Threading};

/// How long a rank is still before it reports. It decides only when the launcher looks.
pub const PATIENCE: Duration = Duration::from_millis(20);

struct Launcher {
    stream: Arc<UnixStream>,
    /// Keeps packets whole.
    writing: Mutex<()>,
}

impl Launcher {
    fn send(&self, body: &[u8]) -> io::Result<()> {
        let packet = codec::packet(body).map_err(io::Error::other)?;
        let _turn = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        (&*self.stream).write_all(&packet)
    }
}

impl Overseer for Launcher {
    fn tell(&self, message: FromRank) {
        // If the launcher has gone, the thread that listens to it ends the process.
        let _ = message.encode().map(|body| self.send(&body));
    }

    fn patience(&self) -> Option<Duration> {
        Some(PATIENCE)
    }
}

/// What the launcher has sent.
struct Inbox {
    stream: Arc<UnixStream>,
    packets: Packets,
    /// The host's memory, and then the rank's journal if it has one.
    files: Vec<OwnedFd>,
}

impl Inbox {
    fn next_body(&mut self) -> io::Result<Vec<u8>> {
        loop {
            if let Some(body) = self.packets.next_body().map_err(io::Error::other)? {
                return Ok(body.to_vec());
            }
            let mut bytes = [0; 4096];
            let (length, files) = passing::receive(&self.stream, &mut bytes)?;
            if length == 0 {
                return Err(io::Error::other("pcdprun has closed the connection"));
            }
            self.packets.extend(&bytes[..length]);
            self.files.extend(files);
        }
    }

    fn next<T>(&mut self, decode: fn(&[u8]) -> Result<T, CodecError>) -> io::Result<T> {
        decode(&self.next_body()?).map_err(io::Error::other)
    }

    /// Serves the launcher for as long as the process lives. A rank does not outlive its launcher.
    fn listen(mut self, rank: &Weak<Rank>) -> ! {
        rank.upgrade().inspect(|rank| rank.adopt_thread());
        while let Ok(message) = self.next(ToRank::decode) {
            if let Some(rank) = rank.upgrade() {
                rank.hear(message);
            }
        }
        process::kill_self()
    }
}

/// Joins the job of the `pcdprun` that listens at `name`. `None` for a rank's child.
pub fn join(name: &str, fences: Fences, threading: Threading) -> io::Result<Option<Arc<Rank>>> {
    let me = std::env::var(env::RANK).ok().and_then(|rank| rank.parse().ok());
    let me = me.ok_or_else(|| io::Error::other(format!("{} is not a rank", env::RANK)))?;
    let stream = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?);
    let stream =
        stream.map_err(|error| io::Error::other(format!("cannot reach pcdprun: {error}")))?;
    let launcher = Launcher { stream: Arc::new(stream), writing: Mutex::default() };
    let mut inbox =
        Inbox { stream: launcher.stream.clone(), packets: Packets::default(), files: Vec::new() };

    launcher.send(GREETING.as_bytes())?;
    launcher.tell(FromRank::Join(me as usize));
    let greeting = inbox.next_body()?;
    if greeting != GREETING.as_bytes() {
        let theirs = String::from_utf8_lossy(&greeting);
        let cause = format!("this program uses {GREETING}, but its pcdprun is from {theirs}");
        return Err(io::Error::other(format!("{cause}; use the same version of both")));
    }
    let (settings, cores) = match inbox.next(Admission::decode)? {
        Admission::Welcome { settings, cores } => (settings, cores),
        Admission::Child => return Ok(None),
        Admission::Refused(reason) => return Err(io::Error::other(reason)),
    };
    let mut files = std::mem::take(&mut inbox.files).into_iter();
    let (memory, journal) = (files.next(), files.next());
    let memory = Some(memory.ok_or_else(|| io::Error::other("no descriptor is free"))?);
    let overseer = Arc::new(launcher);
    let start = Start { me: Peer(me), settings, memory, cores, overseer, fences, threading };
    let rank = Rank::start(start)?;
    journal.map_or(Ok(()), |journal| rank.start_recording(journal))?;
    let weak = Arc::downgrade(&rank);
    std::thread::Builder::new().name("pcdp-link".into()).spawn(move || inbox.listen(&weak))?;
    Ok(Some(rank))
}
