//! Which sends go without asking.
#![allow(unsafe_code)]

use std::alloc::Layout;

use pcdp_protocol::Settings;

use super::Network;
use crate::call::{Call, ElementType};
use crate::engine::wire::Kind;
use crate::engine::{Address, Engine, Key, Landing, Purpose, SendMode, Stamp};
use crate::frame::{Header, Peer, Sink};
use crate::memory::Readable;

static DATA: [u8; 20 << 20] = [0; _];

/// Sends rank 1 a message five times, and says of each whether it was done with no answer.
fn go_unasked(settings: &Settings, bytes: usize) -> [bool; 5] {
    let mut network = Network::new(2, fastrand::Rng::with_seed(1));
    let [sender, receiver] = &mut [0, 1].map(|me| Engine::new(Peer(me), settings));
    let [label, own] = [&mut *sender, &mut *receiver].map(|engine| {
        engine.labels.id(&Call::here("test"), ElementType::of::<u8>(), &Purpose::NONE)
    });
    let stamp = Stamp::default();
    std::array::from_fn(|_| {
        let landing = Landing::Allocate(Layout::new::<u8>());
        let receive = receiver.receive(own, Key::new(0, None, None), stamp, landing);
        let address = Address { label, context: 0, to: Peer(1), tag: 0, stamp };
        // SAFETY: the data is static.
        let data = unsafe { Readable::new(&DATA[..bytes]) };
        sender.send(&mut network.outlet(0), address, SendMode::Standard, data);
        let mut carry = |from, to, source: &mut Engine, sink: &mut Engine| {
            while source.flush(&mut network.outlet(from)) | network.deliver(from, to, sink) {}
        };
        carry(0, 1, sender, receiver);
        let is_done = receiver.operations[receive].done;
        for _ in 0..2 {
            carry(1, 0, receiver, sender);
            carry(0, 1, sender, receiver);
        }
        assert_eq!(receiver.operations.take(receive).unwrap().bytes, bytes);
        is_done
    })
}

#[test]
fn a_peer_in_a_large_job_has_to_ask_only_once() {
    assert_eq!(go_unasked(&Settings::on_one_host(1000), 600_000), [false, true, true, true, true]);
}

#[test]
fn a_large_message_goes_unasked_only_between_hosts_and_within_credit() {
    let apart = Settings { hosts: vec![0, 1], ..Settings::on_one_host(2) };
    assert_eq!(go_unasked(&Settings::on_one_host(2), 3 << 20), [false; 5]);
    assert_eq!(go_unasked(&apart, 3 << 20), [true; 5]);
    assert_eq!(go_unasked(&apart, 20 << 20), [false; 5]);
}

#[test]
fn a_sender_copies_no_more_for_many_receivers_than_for_a_few() {
    const RANKS: u32 = 100;
    let settings = Settings { hosts: (0..RANKS).collect(), ..Settings::on_one_host(2) };
    let (mut sender, bytes) = (Engine::new(Peer(0), &settings), 10 << 20);
    let label = sender.labels.id(&Call::here("test"), ElementType::of::<u8>(), &Purpose::NONE);
    let mut send = |to| {
        sender.handle(to, &Kind::Credit.header(0, 16 << 20), &[]);
        let address = Address { label, context: 0, to, tag: 0, stamp: Stamp::default() };
        // SAFETY: the data is static.
        let data = unsafe { Readable::new(&DATA[..bytes]) };
        sender.send(&mut Full, address, SendMode::Standard, data).unwrap()
    };
    let sends: Vec<_> = (1..RANKS).map(Peer).map(&mut send).collect();
    sender.detach_queued();
    let copied = sends.iter().filter(|&&id| sender.operations[id].done).count() * bytes;
    assert!((bytes..=settings.buffer_bytes / 8 + bytes).contains(&copied), "{copied}");
}

/// Never has room.
struct Full;

impl Sink for Full {
    fn put(&mut self, _: Peer, _: &Header, _: &[u8]) -> Option<usize> {
        None
    }
}
