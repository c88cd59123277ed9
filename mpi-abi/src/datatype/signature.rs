//! Type signatures: the sequence of basic types that a datatype holds, whatever its layout.
//!
//! A signature is some repeats of a period. The period, as text, is the element type that the
//! runtime sends once to each peer; where the two ends' texts differ it asks [`matches`].

use std::sync::Arc;

use super::basic::{Basic, Kind};

/// A period that takes more text than this travels as [`UNCHECKED`].
const LONGEST_TEXT: usize = 1000;
const UNCHECKED: &str = "(a long struct)";

#[derive(Clone, Debug)]
pub struct Signature {
    period: Term,
    repeats: u64,
}

#[derive(Clone, Debug)]
enum Term {
    Basic(&'static Basic),
    Struct { members: Arc<[Signature]>, bytes: u64 },
}

impl Term {
    fn bytes(&self) -> u64 {
        match self {
            Self::Basic(basic) => basic.size() as u64,
            Self::Struct { bytes, .. } => *bytes,
        }
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Basic(a), Self::Basic(b)) => a.handle == b.handle,
            (Self::Struct { members: a, .. }, Self::Struct { members: b, .. }) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl Signature {
    pub fn of(basic: &'static Basic) -> Self {
        Self { period: Term::Basic(basic), repeats: 1 }
    }

    pub fn repeated(&self, count: usize) -> Self {
        Self { period: self.period.clone(), repeats: self.repeats * count as u64 }
    }

    pub fn joined(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut members: Vec<Self> = Vec::new();
        for part in parts.into_iter().filter(|part| part.repeats > 0) {
            match members.last_mut() {
                Some(last) if last.period.is(&part.period) => last.repeats += part.repeats,
                _ => members.push(part),
            }
        }
        if members.len() <= 1 {
            return members.pop().unwrap_or(Self::of(Basic::packed()).repeated(0));
        }
        let bytes = members.iter().map(Self::bytes).sum();
        Self { period: Term::Struct { members: members.into(), bytes }, repeats: 1 }
    }

    fn bytes(&self) -> u64 {
        self.repeats * self.period.bytes()
    }

    /// One period.
    pub fn period(&self) -> Self {
        Self { period: self.period.clone(), repeats: 1 }
    }

    /// Its text, such as `2 (MPI_INT, 3 MPI_DOUBLE)`, and its size.
    pub fn describe(&self) -> (String, usize) {
        let mut text = String::new();
        let whole = self.write(&mut text).is_some();
        (if whole { text } else { UNCHECKED.into() }, self.bytes() as usize)
    }

    fn write(&self, text: &mut String) -> Option<()> {
        if self.repeats != 1 {
            *text += &format!("{} ", self.repeats);
        }
        match &self.period {
            Term::Basic(basic) => *text += basic.name(),
            Term::Struct { members, .. } => {
                for (index, member) in members.iter().enumerate() {
                    *text += if index == 0 { "(" } else { ", " };
                    member.write(text)?;
                }
                *text += ")";
            }
        }
        (text.len() <= LONGEST_TEXT).then_some(())
    }

    fn parse(text: &mut &str) -> Option<Self> {
        let mut repeats = 1;
        if text.starts_with(|c: char| c.is_ascii_digit()) {
            let (digits, rest) = text.split_once(' ')?;
            (repeats, *text) = (digits.parse().ok()?, rest);
        }
        if !text.starts_with('(') {
            let (name, rest) = text.split_at(text.find([',', ')']).unwrap_or(text.len()));
            *text = rest;
            return Some(Self::of(Basic::named(name)?).repeated(repeats));
        }
        let mut members = Vec::new();
        while let Some(rest) = text.strip_prefix(if members.is_empty() { "(" } else { ", " }) {
            *text = rest;
            members.push(Self::parse(text)?);
        }
        *text = text.strip_prefix(')')?;
        Some(Self::joined(members).repeated(repeats))
    }

    /// Each basic type in turn, with how many of it follow one another.
    pub fn runs(&self) -> impl Iterator<Item = (&'static Basic, u64)> {
        // Each level is the members of a struct, the next of them, and its repeats still to come.
        let mut levels = vec![(std::slice::from_ref(self), 0, 1)];
        std::iter::from_fn(move || {
            loop {
                let (members, next, repeats) = levels.last_mut()?;
                if *next == members.len() {
                    (*next, *repeats) = (0, *repeats - 1);
                }
                if *repeats == 0 {
                    levels.pop();
                    continue;
                }
                let member: &Self = &members[*next];
                *next += 1;
                match &member.period {
                    Term::Basic(basic) => return Some((*basic, member.repeats)),
                    Term::Struct { members, .. } => levels.push((members, 0, member.repeats)),
                }
            }
        })
    }

    /// The runs of its period without end, in bytes.
    fn endless(&self) -> Self {
        Self { period: self.period.clone(), repeats: i64::MAX as u64 / self.period.bytes() }
    }

    /// The size of the first `limit` of some measure of it, repeated without end, in another:
    /// `None` if that ends inside a basic type.
    fn convert(&self, limit: u64, from: Measure, to: Measure) -> Option<u64> {
        let period = self.period();
        let total = |measure: Measure| period.runs().map(|(basic, n)| n * measure(basic)).sum();
        let (whole_from, whole_to): (u64, u64) = (total(from), total(to));
        let (mut left, mut sum) = (limit % whole_from, (limit / whole_from).checked_mul(whole_to)?);
        for (basic, count) in period.runs() {
            let taken = count.min(left / from(basic));
            (left, sum) = (left - taken * from(basic), sum + taken * to(basic));
            if taken < count {
                break;
            }
        }
        (left == 0).then_some(sum)
    }

    /// How many basic elements `bytes` hold.
    pub fn elements_in(&self, bytes: u64) -> Option<u64> {
        self.convert(bytes, |basic| basic.size() as u64, |_| 1)
    }

    /// How many bytes hold that many basic elements.
    pub fn bytes_of(&self, elements: u64) -> Option<u64> {
        self.convert(elements, |_| 1, |basic| basic.size() as u64)
    }
}

type Measure = fn(&Basic) -> u64;

/// Whether `bytes` of elements named `sent` may be received as elements named `wanted`.
///
/// `to_the_letter` holds to the standard. Otherwise two things that programs commonly do, and that
/// cannot garble a value, pass too: `MPI_BYTE` at either end, and two names for one machine type.
pub fn matches(sent: &str, bytes: usize, wanted: &str, to_the_letter: bool) -> bool {
    let untyped = |basic: &Basic| match basic.kind {
        Kind::Packed => true,
        Kind::Byte => !to_the_letter,
        _ => false,
    };
    if bytes == 0 || sent == UNCHECKED || wanted == UNCHECKED {
        return true;
    }
    let (Some(sent), Some(wanted)) =
        (Signature::parse(&mut &*sent), Signature::parse(&mut &*wanted))
    else {
        // An element type of a rank written in Rust.
        return [sent, wanted].into_iter().filter_map(Basic::named).any(untyped);
    };
    // Two periodic sequences that agree for the sum of their periods agree for ever.
    let mut left = (bytes as u64).min(sent.period.bytes() + wanted.period.bytes());
    let (sent, wanted) = (sent.endless(), wanted.endless());
    let in_bytes = |(basic, count): (&'static Basic, u64)| (basic, count * basic.size() as u64);
    let (mut sent, mut wanted) = (sent.runs().map(in_bytes), wanted.runs().map(in_bytes));
    let (mut a, mut b) = (sent.next(), wanted.next());
    while let (Some((x, x_left)), Some((y, y_left)), 1..) = (a, b, left) {
        let alike = x.handle == y.handle || !to_the_letter && x.kind == y.kind;
        if !(alike || untyped(x) || untyped(y)) {
            return false;
        }
        let step = x_left.min(y_left).min(left);
        left -= step;
        a = if step < x_left { Some((x, x_left - step)) } else { sent.next() };
        b = if step < y_left { Some((y, y_left - step)) } else { wanted.next() };
    }
    true
}
