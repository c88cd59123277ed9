//! The counts of frames that the proof of a deadlock rests on.
#![allow(unsafe_code)]

use std::alloc::Layout;

use pcdp_protocol::Settings;

use super::Network;
use crate::call::{Call, ElementType};
use crate::engine::{Address, Engine, Key, Landing, Purpose, SendMode, Stamp};
use crate::frame::Peer;
use crate::memory::Readable;

#[test]
fn a_half_sent_message_never_looks_settled() {
    static DATA: [u8; 3 << 20] = [0; _];
    for seed in 0..20 {
        let mut network = Network::new(2, fastrand::Rng::with_seed(seed));
        let mut engines = [0, 1].map(|me| Engine::new(Peer(me), &Settings::on_one_host(2)));
        let [sender, receiver] = &mut engines;
        let label = |engine: &mut Engine| {
            engine.labels.id(&Call::here("test"), ElementType::of::<u8>(), &Purpose::NONE)
        };
        let (own, stamp) = (label(receiver), Stamp::default());
        let receive = receiver.receive(
            own,
            Key::new(0, None, None),
            stamp,
            Landing::Allocate(Layout::new::<u8>()),
        );
        let address = Address { label: label(sender), context: 0, to: Peer(1), tag: 0, stamp };
        // SAFETY: the data is static.
        sender.send(&mut network.outlet(0), address, SendMode::Standard, unsafe {
            Readable::new(&DATA)
        });

        // The two ranks answer a query at different moments, so an old count meets a new one.
        let mut claimed = Vec::new();
        while !receiver.operations[receive].done {
            let handled = receiver.traffic().first().map_or(0, |it| it.handled);
            assert!(!claimed.contains(&handled), "seed {seed}: balanced at {handled} frames");
            receiver.flush(&mut network.outlet(1));
            network.deliver(1, 0, sender);
            if receiver.is_filling(receive) && sender.has_output() {
                claimed.push(sender.traffic()[0].sent);
            }
            sender.flush(&mut network.outlet(0));
            network.deliver(0, 1, receiver);
        }
        assert!(!claimed.is_empty());
    }
}
