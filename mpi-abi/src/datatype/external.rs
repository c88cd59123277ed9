//! The `external32` representation: big-endian, with sizes that are the same on every machine.

use super::basic::{Basic, Kind};
use super::signature::Signature;
use crate::constants::*;

/// The numbers that a run of one basic type holds: how many, and the size of one here and outside.
struct Numbers {
    count: usize,
    native: usize,
    external: usize,
}

fn numbers(basic: &Basic, items: u64) -> Numbers {
    let parts = if basic.kind.is_complex() { 2 } else { 1 };
    let native = basic.size() / parts;
    let external = match basic.handle {
        MPI_LONG | MPI_UNSIGNED_LONG => 4,
        MPI_WCHAR => 2,
        _ => native,
    };
    Numbers { count: items as usize * parts, native, external }
}

fn is_x87(basic: &Basic) -> bool {
    cfg!(target_arch = "x86_64") && matches!(basic.kind, Kind::LongDouble | Kind::LongComplex)
}

pub fn size(signature: &Signature) -> usize {
    let runs = signature.runs().map(|(basic, items)| numbers(basic, items));
    runs.map(|run| run.count * run.external).sum()
}

pub fn encode(signature: &Signature, mut packed: &[u8]) -> Vec<u8> {
    let mut encoded = Vec::with_capacity(packed.len());
    for (basic, items) in signature.runs() {
        let Numbers { count, native, external } = numbers(basic, items);
        let run = packed.split_off(..native * count).unwrap_or_default();
        for number in run.chunks(native) {
            let mut bytes = [0; 16];
            bytes[..native].copy_from_slice(number);
            let mut bits = u128::from_le_bytes(bytes);
            if is_x87(basic) {
                // The same sign and exponent as a quadruple, whose leading 1 is not stored.
                bits = (bits >> 64 << 112) | (bits & i64::MAX as u128) << 49;
            }
            encoded.extend(&bits.to_be_bytes()[16 - external..]);
        }
    }
    encoded
}

pub fn decode(signature: &Signature, mut encoded: &[u8]) -> Vec<u8> {
    let mut packed = Vec::with_capacity(encoded.len());
    for (basic, items) in signature.runs() {
        let Numbers { count, native, external } = numbers(basic, items);
        let run = encoded.split_off(..external * count).unwrap_or_default();
        for number in run.chunks(external) {
            let negative = basic.handle == MPI_LONG && number[0] >= 0x80;
            let mut bytes = [if negative { 0xff } else { 0 }; 16];
            bytes[16 - external..].copy_from_slice(number);
            let mut bits = u128::from_be_bytes(bytes);
            if is_x87(basic) {
                let leading = u128::from(bits >> 112 & 0x7fff != 0) << 63;
                bits = (bits >> 112 << 64) | leading | (bits >> 49 & i64::MAX as u128);
            }
            packed.extend(&bits.to_le_bytes()[..native]);
        }
    }
    packed
}
