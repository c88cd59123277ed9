//! A PMI-1 client, for Slurm's `srun --mpi=pmi2` and MPICH's `mpiexec`: a table of values that the
//! ranks share, and a barrier. It knows nothing of what the values are for.

use std::io;
use std::os::fd::RawFd;

use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, recv, send};
use pcdp_protocol::codec;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::line::{BadReply, MAX_LINE_BYTES, Reply, from_hex, to_hex};

/// Slurm takes a whole request, names included, with one read of 1,024 bytes.
const MAX_PIECE_DIGITS: usize = 600;

/// Ends each piece of a value but the last.
const MORE: char = '-';

pub struct Client {
    /// Inherited, and open for as long as the process lives.
    socket: RawFd,
    table: String,
    piece_bytes: usize,
}

impl From<BadReply> for io::Error {
    fn from(reply: BadReply) -> Self {
        Self::new(io::ErrorKind::InvalidData, reply)
    }
}

impl Client {
    pub fn connect(socket: RawFd) -> io::Result<Self> {
        let mut client = Self { socket, table: String::new(), piece_bytes: 0 };
        client.ask("init pmi_version=1 pmi_subversion=1", "response_to_init")?;
        let longest: usize = client.ask("get_maxes", "maxes")?.get("vallen_max")?;
        // The launcher's limit counts a terminating zero, and one more character is for `MORE`.
        client.piece_bytes = longest.saturating_sub(2).clamp(2, MAX_PIECE_DIGITS) / 2;
        client.table = client.ask("get_my_kvsname", "my_kvsname")?.get("kvsname")?;
        Ok(client)
    }

    /// Stores a value of any size, which other ranks can get after the next barrier.
    pub fn put(&mut self, key: &str, value: &impl Serialize) -> io::Result<()> {
        let bytes = codec::encode(value).map_err(io::Error::other)?;
        let pieces = bytes.len().div_ceil(self.piece_bytes);
        for (index, piece) in bytes.chunks(self.piece_bytes).enumerate() {
            let mut text = to_hex(piece);
            text.extend((index + 1 < pieces).then_some(MORE));
            let request = format!("put kvsname={} key=pcdp-{key}-{index} value={text}", self.table);
            self.ask(&request, "put_result")?;
        }
        Ok(())
    }

    pub fn get<T: DeserializeOwned>(&mut self, key: &str) -> io::Result<T> {
        let mut bytes = Vec::new();
        for index in 0.. {
            let request = format!("get kvsname={} key=pcdp-{key}-{index}", self.table);
            let text: String = self.ask(&request, "get_result")?.get("value")?;
            let piece = from_hex(text.strip_suffix(MORE).unwrap_or(&text));
            bytes.extend(piece.ok_or_else(|| io::Error::other(format!("it garbled `{key}`")))?);
            if !text.ends_with(MORE) || bytes.len() > codec::MAX_PACKET_BYTES {
                break;
            }
        }
        codec::decode(&bytes).map_err(io::Error::other)
    }

    pub fn barrier(&mut self) -> io::Result<()> {
        self.ask("barrier_in", "barrier_out").map(drop)
    }

    /// Says that the process is about to end well.
    pub fn finalize(&mut self) -> io::Result<()> {
        self.ask("finalize", "finalize_ack").map(drop)
    }

    /// Has the launcher end the job. Slurm passes on neither a reason nor the status.
    pub fn abort(&mut self, status: u8) -> io::Result<()> {
        self.say(&format!("abort exitcode={status}"))
    }

    fn ask(&mut self, request: &str, reply: &str) -> io::Result<Reply> {
        self.say(request)?;
        let (mut line, mut length) = ([0; MAX_LINE_BYTES], 0);
        while length < line.len() && !line[..length].ends_with(b"\n") {
            match patiently(|| recv(self.socket, &mut line[length..], MsgFlags::empty()))? {
                0 => return Err(io::Error::other("it hung up")),
                count => length += count,
            }
        }
        Ok(Reply::parse(&line[..length], reply)?)
    }

    /// One write for the line, as Slurm needs.
    fn say(&mut self, request: &str) -> io::Result<()> {
        let line = format!("cmd={request}\n");
        let sent = patiently(|| send(self.socket, line.as_bytes(), MsgFlags::MSG_NOSIGNAL))?;
        if sent == line.len() { Ok(()) } else { Err(io::ErrorKind::WriteZero.into()) }
    }
}

/// Repeats a call that a signal interrupts.
pub fn patiently<T>(mut call: impl FnMut() -> nix::Result<T>) -> nix::Result<T> {
    loop {
        match call() {
            Err(Errno::EINTR) => {}
            outcome => return outcome,
        }
    }
}
