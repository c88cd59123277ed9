//! What errors and reports say about a call: its name, its line, and the type of its data.

use std::fmt;
use std::panic::Location;

/// Where the program made a call. It prints as `file:line`.
#[derive(Clone, Copy, Debug)]
pub enum Site {
    /// A line of Rust.
    Source(&'static Location<'static>),
    /// A return address. It prints as `[module+0xoffset]`, for debug information to resolve.
    Code(usize),
}

impl Site {
    /// The caller that a function will return to at `return_address`.
    pub const fn code(return_address: usize) -> Self {
        Self::Code(return_address)
    }

    /// A number that no other site has.
    #[inline(always)]
    pub(crate) fn address(self) -> usize {
        match self {
            Self::Source(location) => std::ptr::from_ref(location).addr(),
            Self::Code(address) => address,
        }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Source(location) => write!(f, "{}:{}", location.file(), location.line()),
            Self::Code(address) => match crate::os::code::locate(address) {
                Some((module, offset)) => write!(f, "[{}+{offset:#x}]", module.display()),
                None => write!(f, "{address:#x}"),
            },
        }
    }
}

/// One of the program's calls of the library.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// The function that it called.
    pub name: &'static str,
    /// Where it did so.
    pub site: Site,
}

impl Call {
    /// A call of `name` at the first line up the stack that is not `#[track_caller]`.
    #[track_caller]
    #[inline(always)]
    pub const fn here(name: &'static str) -> Self {
        Self { name, site: Site::Source(Location::caller()) }
    }
}

/// The type of a message's elements. Types agree if their names and sizes do.
#[derive(Debug)]
pub struct ElementType {
    name: TypeName,
    size: usize,
}

#[derive(Debug)]
enum TypeName {
    Given(&'static str),
    Rust(fn() -> &'static str),
}

impl ElementType {
    /// The bytes of one encoded object.
    pub const OBJECT: &'static Self = &Self::new("an object", 1);
    /// For calls that move no data.
    pub const NOTHING: &'static Self = &Self::new("nothing", 1);

    /// A type whose elements take `size` bytes each.
    pub const fn new(name: &'static str, size: usize) -> Self {
        Self { name: TypeName::Given(name), size }
    }

    /// The Rust type `T`.
    #[inline(always)]
    pub const fn of<T>() -> &'static Self {
        const { &Self { name: TypeName::Rust(std::any::type_name::<T>), size: size_of::<T>() } }
    }

    /// Its name.
    pub fn name(&self) -> &'static str {
        match self.name {
            TypeName::Given(name) => name,
            TypeName::Rust(name) => name(),
        }
    }

    /// The bytes that one element takes.
    pub const fn size(&self) -> usize {
        self.size
    }
}
