//! Keeps a value that is nested too deeply, or whose lengths are wrong, from exhausting the stack
//! or the heap. A receive of the wrong type reads any number as a length.

use std::fmt;

use bincode::enc::write::Writer;
use bincode::error::EncodeError;
use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

use super::{MAX_STACK_BYTES, MAX_VALUE_BYTES};

const TOO_DEEP: &str = "it is nested too deeply";

/// serde reserves up to a megabyte for each open collection on the word of its length. Fewer than
/// so many get to; those inside reserve little, and grow.
const TRUSTED_COLLECTIONS: u8 = 8;
const UNTRUSTED_LENGTH: usize = 4;

#[inline(always)]
fn stack_address() -> usize {
    let marker = std::mem::MaybeUninit::<u8>::uninit();
    marker.as_ptr().addr()
}

/// The lowest address that the stack may grow down to.
#[derive(Clone, Copy)]
struct Floor(usize);

impl Floor {
    #[inline(always)]
    fn below_here() -> Self {
        Self(stack_address().saturating_sub(MAX_STACK_BYTES))
    }

    #[inline(always)]
    fn is_reached(self) -> bool {
        stack_address() < self.0
    }
}

/// Passes an encoding on. Each level of nesting writes something, so that is where it checks.
pub struct Output<F>(F, Floor);

impl<F: FnMut(&[u8])> Output<F> {
    #[inline(always)]
    pub fn new(write: F) -> Self {
        Self(write, Floor::below_here())
    }
}

impl<F: FnMut(&[u8])> Writer for Output<F> {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) -> Result<(), EncodeError> {
        if self.1.is_reached() {
            return Err(EncodeError::Other(TOO_DEEP));
        }
        self.0(bytes);
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Limits {
    floor: Floor,
    /// How many more collections, one inside the other, are trusted.
    trust: u8,
}

impl Limits {
    #[inline(always)]
    fn guard<T>(self, inner: T) -> Guarded<T> {
        Guarded { inner, limits: self }
    }

    #[inline(always)]
    fn descend<T, E: de::Error>(self, inner: T) -> Result<Guarded<T>, E> {
        if self.floor.is_reached() { Err(refusal(TOO_DEEP)) } else { Ok(self.guard(inner)) }
    }

    /// Items that take no bytes would otherwise be counted out for ever.
    #[inline(always)]
    fn open<T, E: de::Error>(self, inner: T, length: Option<usize>) -> Result<Guarded<T>, E> {
        match length.unwrap_or(0) {
            length if length <= UNTRUSTED_LENGTH => self.descend(inner),
            length if length <= MAX_VALUE_BYTES => {
                Self { trust: self.trust.saturating_sub(1), ..self }.descend(inner)
            }
            _ => Err(refusal("it claims more items than an object can hold")),
        }
    }

    #[inline(always)]
    fn believed(self, length: Option<usize>) -> Option<usize> {
        if self.trust > 0 { length } else { length.min(Some(UNTRUSTED_LENGTH)) }
    }
}

#[cold]
fn refusal<E: de::Error>(cause: &str) -> E {
    E::custom(cause)
}

/// Any party to a decoding. It guards whatever it passes on.
struct Guarded<T> {
    inner: T,
    limits: Limits,
}

/// A `T` that is decoded under guard.
pub struct Checked<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Checked<T> {
    #[inline(always)]
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let limits = Limits { floor: Floor::below_here(), trust: TRUSTED_COLLECTIONS };
        T::deserialize(limits.guard(from)).map(Self)
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Guarded<S> {
    type Value = S::Value;

    #[inline(always)]
    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<S::Value, D::Error> {
        self.inner.deserialize(self.limits.guard(from))
    }
}

/// Methods for values that hold no others.
macro_rules! flat {
    ($($method:ident $(=> $other:ident)?)*) => { $(flat!(@ $method $($other)? $method);)* };
    (@ $method:ident $callee:ident $($_:ident)?) => {
        #[inline(always)]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
            self.inner.$callee(visitor)
        }
    };
}

/// Methods for values that do.
macro_rules! nested {
    ($($method:ident($($argument:ident: $type:ty),*))*) => { $(
        #[inline(always)]
        fn $method<V: Visitor<'de>>(
            self,
            $($argument: $type,)*
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            self.inner.$method($($argument,)* self.limits.guard(visitor))
        }
    )* };
}

type Names = &'static [&'static str];

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Guarded<D> {
    type Error = D::Error;

    flat! {
        deserialize_bool deserialize_char deserialize_f32 deserialize_f64 deserialize_unit
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_str deserialize_bytes deserialize_identifier deserialize_ignored_any
        deserialize_any
        // Borrowing checks the length against the input before anything is allocated.
        deserialize_string => deserialize_str
        deserialize_byte_buf => deserialize_bytes
    }

    nested! {
        deserialize_option() deserialize_seq() deserialize_map()
        deserialize_tuple(length: usize)
        deserialize_unit_struct(name: &'static str)
        deserialize_newtype_struct(name: &'static str)
        deserialize_tuple_struct(name: &'static str, length: usize)
        deserialize_struct(name: &'static str, fields: Names)
        deserialize_enum(name: &'static str, variants: Names)
    }

    fn is_human_readable(&self) -> bool {
        self.inner.is_human_readable()
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Guarded<V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.expecting(f)
    }

    #[inline(always)]
    fn visit_unit<E: de::Error>(self) -> Result<V::Value, E> {
        self.inner.visit_unit()
    }

    #[inline(always)]
    fn visit_none<E: de::Error>(self) -> Result<V::Value, E> {
        self.inner.visit_none()
    }

    #[inline(always)]
    fn visit_some<D: Deserializer<'de>>(self, from: D) -> Result<V::Value, D::Error> {
        self.inner.visit_some(self.limits.descend(from)?)
    }

    #[inline(always)]
    fn visit_newtype_struct<D: Deserializer<'de>>(self, from: D) -> Result<V::Value, D::Error> {
        self.inner.visit_newtype_struct(self.limits.descend(from)?)
    }

    #[inline(always)]
    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        let length = items.size_hint();
        self.inner.visit_seq(self.limits.open(items, length)?)
    }

    #[inline(always)]
    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        let length = entries.size_hint();
        self.inner.visit_map(self.limits.open(entries, length)?)
    }

    #[inline]
    fn visit_enum<A: EnumAccess<'de>>(self, variant: A) -> Result<V::Value, A::Error> {
        self.inner.visit_enum(self.limits.descend(variant)?)
    }
}

/// Methods that decode the next part of a value, and give it as this type.
macro_rules! parts {
    ($($method:ident -> $value:ty;)*) => { $(
        #[inline(always)]
        fn $method<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<$value, Self::Error> {
            self.inner.$method(self.limits.guard(seed))
        })*

        #[inline(always)]
        fn size_hint(&self) -> Option<usize> {
            self.limits.believed(self.inner.size_hint())
        }
    };
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Guarded<A> {
    type Error = A::Error;

    parts! { next_element_seed -> Option<S::Value>; }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Guarded<A> {
    type Error = A::Error;

    parts! { next_key_seed -> Option<S::Value>; next_value_seed -> S::Value; }
}

impl<'de, A: EnumAccess<'de>> EnumAccess<'de> for Guarded<A> {
    type Error = A::Error;
    type Variant = Guarded<A::Variant>;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Self::Variant), A::Error> {
        let (name, variant) = self.inner.variant_seed(seed)?;
        Ok((name, self.limits.guard(variant)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Guarded<A> {
    type Error = A::Error;

    #[inline(always)]
    fn unit_variant(self) -> Result<(), A::Error> {
        self.inner.unit_variant()
    }

    #[inline(always)]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.inner.newtype_variant_seed(self.limits.guard(seed))
    }

    nested! { tuple_variant(length: usize) struct_variant(fields: Names) }
}
