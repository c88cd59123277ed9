//! Messages that serde encodes.

use std::collections::BTreeMap;

use pcdp::{ANY, Comm, Result};
use serde::{Deserialize, Serialize};

use crate::suite::{between_ends, everywhere, neighbours};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Tree {
    #[default]
    Empty,
    Leaf(String),
    Branch(BTreeMap<i64, Tree>),
}

fn tree(seed: usize, leaf_len: usize) -> Tree {
    let leaf = Tree::Leaf(format!("é{seed}").repeat(leaf_len));
    Tree::Branch([(-1, Tree::Empty), (seed as i64, leaf)].into())
}

#[test]
fn objects_arrive_equal() {
    everywhere(checks![
        blocking_calls_carry_objects_of_any_size,
        requests_carry_objects,
        every_root_can_broadcast_an_object,
        serialize_may_call_the_library,
    ]);
}

fn blocking_calls_carry_objects_of_any_size(world: &Comm) -> Result<()> {
    let send = |to| {
        world.send_obj(&(), to, 1)?;
        world.send_obj(&"ABCD", to, 99)?;
        world.send_obj(&tree(1, 500_000), to, 2)
    };
    between_ends(world, send, |from| {
        world.recv_obj::<()>(from, 1)?;
        let (text, status) = world.recv_obj::<String>(ANY, ANY)?;
        assert_eq!((&*text, status.source, status.tag), ("ABCD", from, 99));
        assert!(world.recv_obj::<Tree>(from, 2)?.0 == tree(1, 500_000));
        Ok(())
    })
}

fn requests_carry_objects(world: &Comm) -> Result<()> {
    let (left, right) = neighbours(world);
    for leaf_len in [1, 100_000] {
        let receive = world.irecv_obj::<Tree>(left, 0)?;
        let send = world.isend_obj(&tree(world.rank(), leaf_len), right, 0)?;
        assert!(receive.wait()?.0 == tree(left, leaf_len));
        send.wait()?;
    }
    Ok(())
}

fn every_root_can_broadcast_an_object(world: &Comm) -> Result<()> {
    for root in 0..world.size() {
        let expected = tree(root, if root == 0 { 100_000 } else { root });
        let mut value = if world.rank() == root { expected.clone() } else { Tree::Empty };
        world.bcast_obj(&mut value, root)?;
        assert!(value == expected);
    }
    Ok(())
}

fn serialize_may_call_the_library(world: &Comm) -> Result<()> {
    struct Nosy<'a>(&'a Comm);
    impl Serialize for Nosy<'_> {
        fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
            self.0.iprobe(ANY, 77).unwrap().is_none().serialize(to)
        }
    }
    let (left, right) = neighbours(world);
    let send = world.isend_obj(&Nosy(world), right, 0)?;
    assert!(world.recv_obj::<bool>(left, 0)?.0);
    send.wait().map(drop)
}
