//! How the two ends of a new socket prove to each other that they are the ranks they claim to be:
//!
//! 1. caller: both rank numbers, a fresh number, and a signature of these;
//! 2. answerer: a fresh number of its own, and a signature of everything so far;
//! 3. caller: another signature of the same;
//! 4. answerer: one byte, if this is to be the pair's connection. Frames follow.
//!
//! A signature is an HMAC under the job's secret. A stranger is sent nothing.

use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};

use bytemuck::{Pod, Zeroable, bytes_of};
use hmac_sha256::HMAC;
use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, recv, send};
use pcdp_protocol::codec::GREETING;

use super::link::SEND_FLAGS;
use crate::frame::Peer;

type Nonce = [u8; 16];
type Signature = [u8; 32];

/// Who this end is.
pub struct Identity {
    pub me: Peer,
    pub secret: [u8; 32],
}

/// What is signed. Byte order and version count, so ranks that differ in them never connect.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Transcript {
    caller: u32,
    answerer: u32,
    caller_nonce: Nonce,
    answerer_nonce: Nonce,
}

/// What an end waits for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    // The caller's stages.
    Connection,
    Challenge,
    Verdict,
    // The answerer's.
    Hello,
    Proof,
}

/// How far [`Handshake::advance`] got.
pub enum Step {
    /// The other end has yet to speak.
    Waiting,
    /// The other end is the peer. Call [`Handshake::choose`], or drop the socket.
    Proven,
    /// The answerer has chosen this socket too.
    Chosen,
}

pub struct Handshake {
    pub socket: OwnedFd,
    pub stage: Stage,
    transcript: Transcript,
    heard: Vec<u8>,
}

impl Handshake {
    pub fn call(socket: OwnedFd, me: Peer, peer: Peer) -> Self {
        let transcript = Transcript { caller: me.0, answerer: peer.0, ..Transcript::default() };
        Self { socket, stage: Stage::Connection, transcript, heard: Vec::new() }
    }

    pub fn answer(socket: OwnedFd) -> Self {
        Self { socket, stage: Stage::Hello, transcript: Transcript::default(), heard: Vec::new() }
    }

    /// The rank at the other end, unless it has yet to say.
    pub fn peer(&self) -> Option<Peer> {
        match self.stage {
            Stage::Hello => None,
            Stage::Proof => Some(Peer(self.transcript.caller)),
            _ => Some(Peer(self.transcript.answerer)),
        }
    }

    /// Goes as far as it can without waiting.
    pub fn advance(&mut self, identity: &Identity) -> io::Result<Step> {
        match self.try_advance(identity) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(Step::Waiting),
            outcome => outcome,
        }
    }

    /// Tells the other end that, for this end, the socket is the pair's connection.
    pub fn choose(&mut self, identity: &Identity) -> io::Result<()> {
        if self.stage == Stage::Proof {
            return self.say(&[1]);
        }
        self.stage = Stage::Verdict;
        self.say(&self.sign(identity, Stage::Proof))
    }

    fn try_advance(&mut self, identity: &Identity) -> io::Result<Step> {
        loop {
            match self.stage {
                Stage::Connection => {
                    getrandom::fill(&mut self.transcript.caller_nonce)?;
                    self.say_transcript(identity, Stage::Hello)?;
                    self.stage = Stage::Challenge;
                }
                Stage::Hello => {
                    self.transcript = self.hear_transcript()?;
                    self.verify(identity)?;
                    if self.transcript.answerer != identity.me.0 {
                        return Err(stranger());
                    }
                    getrandom::fill(&mut self.transcript.answerer_nonce)?;
                    self.say_transcript(identity, Stage::Challenge)?;
                    self.stage = Stage::Proof;
                }
                Stage::Challenge => {
                    self.transcript.answerer_nonce = self.hear_transcript()?.answerer_nonce;
                    return self.verify(identity).map(|()| Step::Proven);
                }
                Stage::Proof => {
                    self.hear(size_of::<Signature>())?;
                    return self.verify(identity).map(|()| Step::Proven);
                }
                Stage::Verdict => return self.hear(1).map(|()| Step::Chosen),
            }
        }
    }

    fn sign(&self, identity: &Identity, stage: Stage) -> Signature {
        let signed = [GREETING.as_bytes(), &[stage as u8], bytes_of(&self.transcript)].concat();
        HMAC::mac(signed, identity.secret)
    }

    /// Checks the signature that ends what was heard, in a time that does not depend on it.
    fn verify(&mut self, identity: &Identity) -> io::Result<()> {
        let (heard, expected) = (std::mem::take(&mut self.heard), self.sign(identity, self.stage));
        let pairs = heard.iter().rev().zip(expected.iter().rev());
        let difference = pairs.fold(0, |difference, (a, b)| difference | (a ^ b));
        if std::hint::black_box(difference) == 0 { Ok(()) } else { Err(stranger()) }
    }

    fn say_transcript(&self, identity: &Identity, stage: Stage) -> io::Result<()> {
        self.say(&[bytes_of(&self.transcript), &self.sign(identity, stage)].concat())
    }

    fn hear_transcript(&mut self) -> io::Result<Transcript> {
        self.hear(size_of::<Transcript>() + size_of::<Signature>())?;
        Ok(bytemuck::pod_read_unaligned(&self.heard[..size_of::<Transcript>()]))
    }

    /// A socket that is still connecting would block. One that has connected has room for all.
    fn say(&self, bytes: &[u8]) -> io::Result<()> {
        let sent = send(self.socket.as_raw_fd(), bytes, SEND_FLAGS)?;
        if sent == bytes.len() { Ok(()) } else { Err(ErrorKind::WriteZero.into()) }
    }

    /// Reads until `heard` is this long, and no further: frames may follow.
    fn hear(&mut self, length: usize) -> io::Result<()> {
        while self.heard.len() < length {
            let mut bytes = vec![0; length - self.heard.len()];
            match recv(self.socket.as_raw_fd(), &mut bytes, MsgFlags::empty()) {
                Ok(0) => return Err(io::Error::other("it hung up")),
                Ok(count) => self.heard.extend_from_slice(&bytes[..count]),
                Err(Errno::EINTR) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(())
    }
}

fn stranger() -> io::Error {
    io::Error::other("something other than that rank answered")
}
