//! What can travel as it lies in memory.

use std::alloc::Layout;

use bytemuck::Pod;

use crate::raw::{ElementType, Inbound, Outbound, SendMode};
use crate::{Source, Tag};

/// A number, or a plain struct that opts in. A message is of one type of element, and can be
/// received only as that type.
///
/// ```
/// #[derive(Clone, Copy, pcdp::Pod, pcdp::Zeroable)]
/// #[bytemuck(crate = "pcdp::bytemuck")]
/// #[repr(C)]
/// struct Particle { at: [f64; 3], mass: f64 }
/// impl pcdp::Element for Particle {}
/// ```
pub trait Element: Pod + Send + Sync {}

macro_rules! elements {
    ($($number:ty)*) => { $(impl Element for $number {})* };
}
elements!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

pub(crate) mod sealed {
    pub trait Item {}
    pub trait Data {}
    /// Its method runs under the rank's lock, so it must not be the program's code.
    pub trait Waitable {}
}

/// What a slice or a `Vec` can hold: an [`Element`], or an array of items, which travels as its
/// elements.
pub trait Item: Pod + Send + Sync + sealed::Item {
    /// The elements that it is made of.
    type Element: Element;
}

impl<T: Element> sealed::Item for T {}
impl<T: Element> Item for T {
    type Element = T;
}

impl<I: Item, const N: usize> sealed::Item for [I; N] {}
impl<I: Item, const N: usize> Item for [I; N] {
    type Element = I::Element;
}

/// What can be sent from and received into: one [`Element`], or an array, slice, boxed slice or
/// `Vec` of [`Item`]s.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel as it lies in memory",
    note = "implement `pcdp::Element` for a plain struct, or use the `_obj` form of the call"
)]
pub trait Data: sealed::Data {
    /// What it is a run of. Counts are in these.
    type Item: Item;

    /// The run.
    fn items(&self) -> &[Self::Item];

    /// The run, to change.
    fn items_mut(&mut self) -> &mut [Self::Item];
}

/// [`Data`] that a request can own: anything but a slice.
pub trait Buffer: Data + Sized + Send + 'static {
    /// Moves the items to the heap, where they stay in place while the request moves.
    #[doc(hidden)]
    fn into_items(self) -> Vec<Self::Item>;

    /// Undoes `into_items`.
    #[doc(hidden)]
    fn from_items(items: Vec<Self::Item>) -> Self;
}

impl<T: Element> sealed::Data for T {}
impl<T: Element> Data for T {
    type Item = T;

    #[inline(always)]
    fn items(&self) -> &[T] {
        std::slice::from_ref(self)
    }

    #[inline(always)]
    fn items_mut(&mut self) -> &mut [T] {
        std::slice::from_mut(self)
    }
}

impl<T: Element> Buffer for T {
    fn into_items(self) -> Vec<T> {
        vec![self]
    }

    fn from_items(items: Vec<T>) -> Self {
        items[0]
    }
}

macro_rules! runs {
    ($([$($parameters:tt)*] $run:ty;)*) => { $(
        impl<I: Item, $($parameters)*> sealed::Data for $run {}
        impl<I: Item, $($parameters)*> Data for $run {
            type Item = I;

            #[inline(always)]
            fn items(&self) -> &[I] {
                self
            }

            #[inline(always)]
            fn items_mut(&mut self) -> &mut [I] {
                self
            }
        }
    )* };
}
runs! {
    [] [I];
    [] Vec<I>;
    [] Box<[I]>;
    [const N: usize] [I; N];
}

impl<I: Item> Buffer for Vec<I> {
    #[inline(always)]
    fn into_items(self) -> Self {
        self
    }

    #[inline(always)]
    fn from_items(items: Self) -> Self {
        items
    }
}

impl<I: Item> Buffer for Box<[I]> {
    fn into_items(self) -> Vec<I> {
        self.into()
    }

    fn from_items(items: Vec<I>) -> Self {
        items.into()
    }
}

impl<I: Item, const N: usize> Buffer for [I; N] {
    fn into_items(self) -> Vec<I> {
        self.into()
    }

    fn from_items(items: Vec<I>) -> Self {
        std::array::from_fn(|at| items[at])
    }
}

#[inline(always)]
pub(crate) fn bytes<D: Data + ?Sized>(data: &D) -> &[u8] {
    bytemuck::cast_slice(data.items())
}

#[inline(always)]
pub(crate) fn bytes_mut<D: Data + ?Sized>(data: &mut D) -> &mut [u8] {
    bytemuck::cast_slice_mut(data.items_mut())
}

#[inline(always)]
pub(crate) fn element_type<I: Item>() -> &'static ElementType {
    const { assert!(size_of::<I>() > 0, "an item must take at least one byte") };
    ElementType::of::<I::Element>()
}

#[inline(always)]
pub(crate) fn outbound<I: Item>(
    dest: impl Into<Option<usize>>,
    tag: u32,
    mode: SendMode,
) -> Outbound {
    Outbound { element: element_type::<I>(), dest: dest.into(), tag, mode }
}

#[inline(always)]
pub(crate) fn inbound<I: Item>(source: impl Into<Source>, tag: impl Into<Tag>) -> Inbound {
    let (element, item) = (element_type::<I>(), Layout::new::<I>());
    Inbound { element, item, source: source.into(), tag: tag.into().0 }
}
