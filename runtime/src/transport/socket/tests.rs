//! The transport on real sockets, with threads for ranks.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Sender, unbounded};
use pcdp_protocol::Transport;

use super::link::{BATCH_BYTES, GATHERED_BYTES, LONG_PIECE_BYTES, PIECE_BYTES};
use super::switchboard::MAX_UNPROVEN;
use super::wire::{COPIED_BYTES, READ_AHEAD_BYTES};
use super::*;
use crate::frame::CUT_BYTES;
use crate::transport::collector::Collector;

const BOTH: [Transport; 2] = [Transport::Unix, Transport::Tcp];
const PATIENCE: Duration = Duration::from_secs(60);

/// Each rank's address, or `None` once it has gone.
type Book = Arc<Mutex<Vec<Option<Address>>>>;

struct Operator {
    book: Book,
    contacts: OnceLock<Contacts>,
    wakes: Sender<Result<(), String>>,
}

impl Directory for Operator {
    fn look_up(&self, peer: Peer) {
        match self.book.lock().unwrap()[peer.index()].clone() {
            Some(address) => self.contacts.wait().found(peer, address),
            None => self.contacts.wait().gone(peer),
        }
    }

    fn broken(&self, reason: String) {
        _ = self.wakes.send(Err(reason));
    }

    fn wake(&self) {
        _ = self.wakes.send(Ok(()));
    }
}

struct Rank {
    sockets: Sockets,
    wakes: Receiver<Result<(), String>>,
    received: Collector,
}

impl Rank {
    fn open(me: usize, settings: &Settings, book: &Book) -> Self {
        let (wake, wakes) = unbounded();
        let operator =
            Arc::new(Operator { book: book.clone(), contacts: OnceLock::new(), wakes: wake });
        let (sockets, contacts, address) =
            Sockets::open(Peer(me as u32), settings, operator.clone()).unwrap();
        operator.contacts.get_or_init(|| contacts);
        book.lock().unwrap()[me] = Some(address);
        Self { sockets, wakes, received: Collector::default() }
    }

    fn poll(&mut self) -> bool {
        self.sockets.poll(&mut self.received)
    }

    /// Sleeps if a poll finds nothing, so that a lost wake fails the test.
    fn step(&mut self) {
        if !self.poll() && self.sockets.arm() {
            self.wakes.recv_timeout(PATIENCE).unwrap().unwrap();
        }
    }

    fn put(&mut self, to: u32, tag: u32, payload: &[u8], gather: bool) -> Option<usize> {
        self.sockets.put(
            Peer(to),
            &Header { tag, bytes: payload.len() as u64, ..Header::default() },
            payload,
            gather,
        )
    }

    fn send(&mut self, to: u32, tag: u32, mut payload: &[u8]) {
        loop {
            match self.put(to, tag, payload, tag.is_multiple_of(2)) {
                Some(taken) if taken == payload.len() => return,
                Some(taken) => {
                    assert!(taken > 0 && taken.is_multiple_of(CUT_BYTES));
                    payload = &payload[taken..];
                }
                None => self.step(),
            }
        }
    }

    fn receive_through(&mut self, tag: u32, count: usize) {
        while self.received.frames.iter().filter(|frame| frame.1 == tag).count() < count {
            self.step();
        }
    }

    fn deliver(&mut self) {
        while self.sockets.holds_output() {
            self.step();
        }
        while !self.sockets.undelivered().is_empty() {
            self.poll();
            thread::sleep(Duration::from_millis(1));
        }
    }

    fn bytes_of(&self, from: u32, tag: u32) -> Vec<u8> {
        let frames =
            self.received.frames.iter().filter(|frame| (frame.0, frame.1) == (Peer(from), tag));
        frames.map(|frame| &frame.2[..]).collect::<Vec<_>>().concat()
    }
}

fn settings(size: usize, transport: Transport) -> Settings {
    Settings { transport, secret: [7; 32], ..Settings::on_one_host(size) }
}

fn job<const N: usize>(transport: Transport) -> ([Rank; N], Book) {
    let book = Arc::new(Mutex::new(vec![None; N]));
    (std::array::from_fn(|me| Rank::open(me, &settings(N, transport), &book)), book)
}

fn tcp_address(book: &Book, rank: usize) -> SocketAddr {
    book.lock().unwrap()[rank].as_ref().unwrap().tcp[0]
}

fn greet(from: &mut Rank, to: &mut Rank) {
    from.send(1, 1, b"hello");
    from.deliver();
    to.receive_through(1, 1);
    assert_eq!(to.received.frames, [(Peer(0), 1, b"hello".to_vec())]);
}

/// Every rank sends these sizes to every other at once, and closes as soon as it may.
fn exchange<const N: usize>(transport: Transport, sizes: &[usize]) {
    let pattern: Vec<u8> =
        (0..=250).collect::<Vec<u8>>().repeat(sizes.iter().max().unwrap() / 251 + 1);
    let (pattern, last) = (&pattern, sizes.len() as u32);
    thread::scope(|scope| {
        for (me, mut rank) in (0..).zip(job::<N>(transport).0) {
            scope.spawn(move || {
                let others = || (0..N as u32).filter(|&other| other != me);
                for (tag, &size) in (0..).zip(sizes.iter().chain(&[0])) {
                    others().for_each(|to| rank.send(to, tag, &pattern[..size]));
                }
                rank.receive_through(last, N - 1);
                rank.deliver();
                assert!(rank.sockets.connected.len() < N);
                for from in others() {
                    let frames = rank.received.frames.iter().filter(|frame| frame.0 == Peer(from));
                    assert!(frames.map(|frame| frame.1).is_sorted());
                    for (tag, &size) in (0..).zip(sizes) {
                        assert!(rank.bytes_of(from, tag) == pattern[..size]);
                    }
                }
            });
        }
    });
}

#[test]
fn frames_of_every_size_arrive_whole_and_in_order() {
    let edges = [
        1,
        CUT_BYTES,
        COPIED_BYTES,
        READ_AHEAD_BYTES,
        GATHERED_BYTES,
        SCRATCH_BYTES,
        BATCH_BYTES,
        PIECE_BYTES * 3 / 2,
        LONG_PIECE_BYTES * 3 / 2,
        8 << 20,
    ];
    let sizes: Vec<usize> = edges.iter().flat_map(|&edge| [edge - 1, edge, edge + 1]).collect();
    for transport in BOTH {
        exchange::<2>(transport, &sizes);
        exchange::<6>(transport, &sizes[..24]);
    }
}

#[test]
fn ranks_that_call_each_other_at_once_share_one_connection() {
    for transport in BOTH {
        (0..30).for_each(|_| exchange::<3>(transport, &[1, 2, 3]));
    }
}

#[test]
fn output_to_a_peer_that_does_not_read_is_bounded_and_resumes() {
    for transport in BOTH {
        let ([mut a, mut b], _) = job(transport);
        let mut frames = 0;
        while a.put(1, 0, &[1; 1000], true).is_some() {
            frames += 1;
        }
        assert!((1..=BATCH_BYTES / 1000).contains(&frames));
        assert_eq!(a.sockets.undelivered(), [Peer(1)]);
        thread::scope(|scope| {
            scope.spawn(|| b.receive_through(0, frames));
            a.deliver();
        });
        assert!(!a.sockets.holds_output());
    }
}

#[test]
fn gathered_frames_leave_although_the_sender_only_arms() {
    for bytes in [6, COPIED_BYTES + 1, GATHERED_BYTES] {
        let ([mut a, mut b], _) = job(Transport::Tcp);
        greet(&mut a, &mut b);
        a.poll();
        a.put(1, 2, b"first", true).unwrap();
        assert!(!a.sockets.holds_output());
        a.put(1, 2, &vec![7; bytes], true).unwrap();
        assert!(a.sockets.holds_output());
        a.wakes.try_iter().for_each(drop);
        assert!(a.sockets.arm());
        a.wakes.recv_timeout(PATIENCE).unwrap().unwrap();
        assert!(a.poll() && !a.sockets.holds_output());
        b.receive_through(2, 2);
        assert!(b.bytes_of(0, 2) == [&b"first"[..], &vec![7; bytes]].concat());
    }
}

#[test]
fn closing_with_unread_input_loses_nothing_that_was_delivered() {
    for transport in BOTH {
        let ([mut a, mut b], _) = job(transport);
        greet(&mut a, &mut b);
        a.send(1, 2, &[5; 30_000]);
        a.deliver();
        b.send(0, 3, b"never read");
        drop(a);
        (0..3).for_each(|_| b.send(0, 3, b"answered by a reset"));
        b.receive_through(2, 1);
        assert_eq!(b.bytes_of(0, 2), [5; 30_000]);
        b.deliver();
    }
}

#[test]
fn output_to_a_rank_that_has_gone_is_dropped() {
    for transport in BOTH {
        let ([mut a, b], book) = job(transport);
        drop(b);
        a.send(1, 0, b"too late");
        book.lock().unwrap()[1] = None;
        a.deliver();
        assert_eq!(a.put(1, 0, &[0; 1 << 20], false), Some(1 << 20));
        assert!(!a.sockets.holds_output());
    }
}

#[test]
fn a_connection_that_ends_is_a_fault_only_if_the_peer_lives() {
    let ([mut a, mut b, mut c], _) = job(Transport::Tcp);
    greet(&mut a, &mut b);
    c.send(1, 2, b"goodbye");
    c.deliver();
    drop(c);
    b.receive_through(2, 1);
    while b.sockets.connected.len() > 1 {
        b.step();
    }
    a.sockets.links[0].disconnect();
    while !b.sockets.connected.is_empty() {
        b.step();
    }
    let fault =
        std::iter::repeat_with(|| b.wakes.recv_timeout(PATIENCE).unwrap()).find_map(Result::err);
    assert_eq!(fault.unwrap(), "the network has cut the connection to rank 0");
}

#[test]
fn strangers_are_told_nothing_and_disturb_nothing() {
    let ([mut a, mut b], book) = job(Transport::Tcp);
    let call = || TcpStream::connect(tcp_address(&book, 1)).unwrap();
    let silent: Vec<TcpStream> = (0..2 * MAX_UNPROVEN).map(|_| call()).collect();
    let mut noisy = call();
    noisy.write_all(&[0; 200]).unwrap();
    for mut dropped in [&noisy, &silent[0]] {
        assert_eq!(dropped.read(&mut [0]).unwrap_or(0), 0);
    }
    greet(&mut a, &mut b);
}

#[test]
fn addresses_that_lead_elsewhere_are_skipped() {
    let ([mut a, mut b, mut wrong_rank], book) = job(Transport::Tcp);
    let other_book = Arc::new(Mutex::new(vec![None; 2]));
    let other_settings = Settings { secret: [8; 32], ..settings(2, Transport::Tcp) };
    let mut wrong_job = Rank::open(1, &other_settings, &other_book);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let tcp = vec![
        silent.local_addr().unwrap(),
        tcp_address(&other_book, 1),
        tcp_address(&book, 2),
        tcp_address(&book, 1),
    ];
    book.lock().unwrap()[1] = Some(Address { unix: None, tcp });
    greet(&mut a, &mut b);
    assert!(!wrong_rank.poll());
    assert!(!wrong_job.poll());
}

#[test]
fn a_job_on_one_host_listens_on_loopback_and_only_for_tcp() {
    for transport in [Transport::Auto, Transport::Unix, Transport::Tcp] {
        let (_listeners, address) = listen::open(&settings(2, transport)).unwrap();
        assert_eq!(address.unix.is_some(), transport == Transport::Unix);
        assert_eq!(address.tcp.len(), usize::from(transport == Transport::Tcp));
        assert!(address.tcp.iter().all(|at| at.ip().is_loopback()));
    }
}

#[test]
fn an_unknown_interface_is_named() {
    let interface = Some("nowhere0".to_owned());
    let settings = Settings { hosts: vec![0, 1], interface, ..settings(2, Transport::Auto) };
    assert!(listen::open(&settings).err().unwrap().to_string().contains("`nowhere0`"));
}
