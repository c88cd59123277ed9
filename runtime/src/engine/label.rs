//! Labels: a small number for each call, line and type that the program uses.
//!
//! A frame carries only the number. Its meaning goes to each peer once, so that type checks and
//! the sender's line in an error cost nothing for each message.

use std::hash::{BuildHasher, Hash};

use pcdp_protocol::codec;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use crate::call::{Call, ElementType};

/// The number of a label, on the rank that made it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LabelId(pub u32);

/// What ranks must agree on in a collective, besides type, root and size.
#[derive(Clone, Copy, Debug)]
pub struct Purpose {
    /// The collective, whichever of its forms was called: `allreduce`.
    pub operation: &'static str,
    /// The operator's name, or nothing.
    pub operator: &'static str,
}

impl Purpose {
    /// Not a collective.
    pub const NONE: Self = Self { operation: "", operator: "" };
}

/// A label in the words that peers are told.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Label {
    /// Equal for types that agree.
    pub type_digest: u64,
    /// Equal for purposes that agree.
    pub purpose_digest: u64,
    /// Equal where both agree.
    pub terms: u64,
    /// The size of an element.
    pub type_size: usize,
    /// The name of its type.
    pub type_name: String,
    /// The function called.
    pub name: String,
    /// Where it was called.
    pub place: String,
    /// As in [`Purpose`].
    pub operation: String,
    /// As in [`Purpose`].
    pub operator: String,
}

/// A digest that is the same on every rank of a job.
pub fn digest(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// Several programs in one job share a type by including its source under their own crate names.
fn without_crate(type_name: &str) -> &str {
    type_name.split_once("::").map_or(type_name, |(_, path)| path)
}

impl Label {
    fn new(call: &Call, element: &ElementType, purpose: &Purpose) -> Self {
        let type_digest = digest((without_crate(element.name()), element.size()));
        let purpose_digest = digest((purpose.operation, purpose.operator));
        Self {
            type_digest,
            purpose_digest,
            terms: digest((type_digest, purpose_digest)),
            type_size: element.size(),
            type_name: element.name().into(),
            name: call.name.into(),
            place: call.site.to_string(),
            operation: purpose.operation.into(),
            operator: purpose.operator.into(),
        }
    }

    /// Whether the data is an encoded object.
    pub fn is_object(&self) -> bool {
        self.type_name == ElementType::OBJECT.name()
    }

    /// So many bytes of this type in words: `4 f64`.
    pub fn contents(&self, bytes: usize) -> String {
        if self.is_object() {
            format!("an object of {bytes} bytes")
        } else {
            format!("{} {}", bytes / self.type_size.max(1), self.type_name)
        }
    }
}

/// A label of this rank's.
pub struct OwnLabel {
    /// Its meaning.
    pub label: Label,
    /// Its call.
    pub call: Call,
    /// Its meaning as peers are sent it.
    pub encoded: Vec<u8>,
}

/// The addresses of a label's parts. Equal text at two addresses only costs a second label.
type Identity = [usize; 5];

const RECENT: usize = 64;

/// The labels that this rank has made.
pub struct Labels {
    all: Vec<OwnLabel>,
    ids: FxHashMap<Identity, LabelId>,
    /// In front of `ids`, by site: a look-up here is a third of the instructions.
    recent: [(Identity, LabelId); RECENT],
}

impl Default for Labels {
    fn default() -> Self {
        Self { all: Vec::new(), ids: FxHashMap::default(), recent: [Default::default(); RECENT] }
    }
}

/// One word for a string's address and length, whose bits seldom meet.
#[inline(always)]
fn text_identity(text: &'static str) -> usize {
    if text.is_empty() { 0 } else { text.as_ptr().addr() ^ text.len().rotate_right(12) }
}

impl Labels {
    /// The label for a call.
    #[inline(always)]
    pub fn id(&mut self, call: &Call, element: &'static ElementType, purpose: &Purpose) -> LabelId {
        let identity = [
            call.site.address(),
            text_identity(call.name),
            std::ptr::from_ref(element).addr(),
            text_identity(purpose.operation),
            text_identity(purpose.operator),
        ];
        let slot = (identity[0] >> 3) % RECENT;
        let (known, id) = &self.recent[slot];
        if (0..identity.len()).fold(0, |bits, at| bits | (known[at] ^ identity[at])) == 0 {
            return *id;
        }
        let id = self.look_up(identity, *call, element, *purpose);
        self.recent[slot] = (identity, id);
        id
    }

    #[cold]
    fn look_up(
        &mut self,
        identity: Identity,
        call: Call,
        element: &ElementType,
        purpose: Purpose,
    ) -> LabelId {
        *self.ids.entry(identity).or_insert_with(|| {
            let label = Label::new(&call, element, &purpose);
            let encoded = codec::encode(&label).expect("strings and numbers encode");
            self.all.push(OwnLabel { label, call, encoded });
            LabelId(self.all.len() as u32 - 1)
        })
    }
}

impl std::ops::Index<LabelId> for Labels {
    type Output = OwnLabel;

    #[inline(always)]
    fn index(&self, id: LabelId) -> &OwnLabel {
        &self.all[id.0 as usize]
    }
}
