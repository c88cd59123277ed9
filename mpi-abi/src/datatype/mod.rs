//! Datatypes. The runtime knows no layouts, so all packing is done here.

pub mod array;
pub mod basic;
pub mod buffer;
mod copy;
mod cut;
pub mod external;
mod layout;
pub mod shape;
pub mod signature;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use basic::Basic;
use pcdp::raw::ElementType;
use shape::Shape;
use signature::Signature;

use crate::constants::*;
use crate::error::{Result, ensure};
use crate::handle::{DatatypeHandle, Handle, Table};
use crate::job::Call;
use crate::object::attribute::Attributes;
use crate::sync::Lock;

pub static DATATYPES: Table<DatatypeHandle, Arc<Datatype>> = Table::new();

/// Layouts are walked, and definitions dropped, by recursion.
const DEEPEST: usize = 256;

/// A predefined type for `MPI_MINLOC` and `MPI_MAXLOC`.
pub struct Pair {
    pub handle: DatatypeHandle,
    pub value: DatatypeHandle,
    pub index: DatatypeHandle,
}

pub const PAIRS: [Pair; 9] = [
    Pair { handle: MPI_FLOAT_INT, value: MPI_FLOAT, index: MPI_INT },
    Pair { handle: MPI_DOUBLE_INT, value: MPI_DOUBLE, index: MPI_INT },
    Pair { handle: MPI_LONG_INT, value: MPI_LONG, index: MPI_INT },
    Pair { handle: MPI_2INT, value: MPI_INT, index: MPI_INT },
    Pair { handle: MPI_SHORT_INT, value: MPI_SHORT, index: MPI_INT },
    Pair { handle: MPI_LONG_DOUBLE_INT, value: MPI_LONG_DOUBLE, index: MPI_INT },
    Pair { handle: MPI_2REAL, value: MPI_REAL, index: MPI_REAL },
    Pair {
        handle: MPI_2DOUBLE_PRECISION,
        value: MPI_DOUBLE_PRECISION,
        index: MPI_DOUBLE_PRECISION,
    },
    Pair { handle: MPI_2INTEGER, value: MPI_INTEGER, index: MPI_INTEGER },
];

/// What a handle names.
pub struct Datatype {
    pub definition: Arc<Definition>,
    pub committed: AtomicBool,
    pub name: Lock<Vec<u8>>,
    pub attributes: Attributes,
}

/// The part that never changes. It outlives the handle while other types or operations use it.
pub struct Definition {
    pub shape: Shape,
    pub recipe: Recipe,
    pub predefined: Option<DatatypeHandle>,
    depth: usize,
    element: OnceLock<&'static ElementType>,
    item: OnceLock<&'static ElementType>,
}

/// The constructor and its arguments, for `MPI_Type_get_contents`.
#[derive(Default)]
pub struct Recipe {
    pub combiner: i32,
    pub ints: Vec<i32>,
    pub addresses: Vec<i64>,
    pub counts: Vec<i64>,
    pub parts: Vec<Arc<Definition>>,
}

impl Definition {
    fn new(shape: Shape, recipe: Recipe, predefined: Option<DatatypeHandle>) -> Arc<Self> {
        let depth = recipe.parts.iter().map(|part| part.depth + 1).max().unwrap_or(0);
        let (element, item) = Default::default();
        Arc::new(Self { shape, recipe, predefined, depth, element, item })
    }

    pub fn derive(shape: Shape, recipe: Recipe) -> Result<Arc<Self>> {
        let definition = Self::new(shape, recipe, None);
        ensure!(definition.depth <= DEEPEST, MPI_ERR_TYPE, "datatypes nest at most {DEEPEST} deep");
        Ok(definition)
    }

    /// A new handle for it, unless it is predefined.
    pub fn register(self: Arc<Self>, call: Call, committed: bool) -> Result<DatatypeHandle> {
        self.predefined
            .map_or_else(|| DATATYPES.insert_for(call, Datatype::new(self, committed, "")), Ok)
    }

    /// The predefined type that it is, or is a duplicate of.
    pub fn original(&self) -> Option<DatatypeHandle> {
        match self.recipe.combiner {
            MPI_COMBINER_DUP => self.recipe.parts[0].original(),
            _ => self.predefined,
        }
    }

    /// What its messages are made of.
    pub fn element(&self) -> &'static ElementType {
        self.element.get_or_init(|| intern(&self.shape.signature.period()))
    }

    /// One whole item, which a reduction must not cut.
    pub fn item(&self) -> &'static ElementType {
        match self.shape.size {
            0 => self.element(),
            _ => self.item.get_or_init(|| intern(&self.shape.signature)),
        }
    }
}

/// The runtime keeps element types for good, so there is one for each distinct signature.
fn intern(signature: &Signature) -> &'static ElementType {
    type Known = HashMap<(String, usize), &'static ElementType>;
    static KNOWN: LazyLock<Lock<Known>> = LazyLock::new(Lock::default);
    let description = signature.describe();
    if let Some(basic) = Basic::named(&description.0) {
        return &basic.element;
    }
    KNOWN.lock().entry(description).or_insert_with_key(|(name, size)| {
        Box::leak(Box::new(ElementType::new(name.clone().leak(), *size)))
    })
}

impl Datatype {
    fn new(definition: Arc<Definition>, committed: bool, name: &str) -> Arc<Self> {
        let (committed, name) = (committed.into(), Lock::new(name.into()));
        Arc::new(Self { definition, committed, name, attributes: Attributes::default() })
    }

    fn predefined(handle: DatatypeHandle) -> Option<&'static Arc<Self>> {
        static MADE: [OnceLock<Option<Arc<Datatype>>>; basic::HANDLES] =
            [const { OnceLock::new() }; _];
        let make = || {
            let recipe = Recipe { combiner: MPI_COMBINER_NAMED, ..Recipe::default() };
            let definition = Definition::new(predefined_shape(handle)?, recipe, Some(handle));
            Some(Self::new(definition, true, handle.name()?))
        };
        MADE.get(basic::slot(handle))?.get_or_init(make).as_ref()
    }

    fn borrow(handle: DatatypeHandle) -> Result<&'static Arc<Self>> {
        Self::predefined(handle).map_or_else(|| DATATYPES.borrow(handle), Ok)
    }

    pub fn get(handle: DatatypeHandle) -> Result<Arc<Self>> {
        Self::borrow(handle).cloned()
    }

    pub fn definition(handle: DatatypeHandle) -> Result<Arc<Definition>> {
        Ok(Self::borrow(handle)?.definition.clone())
    }

    pub fn size(handle: DatatypeHandle) -> Result<usize> {
        Ok(Self::borrow(handle)?.definition.shape.size)
    }

    /// The definition of a type that is ready to carry data. Clone it to keep it beyond the call.
    #[inline]
    pub fn committed(handle: DatatypeHandle) -> Result<&'static Arc<Definition>> {
        let datatype = Self::borrow(handle)?;
        let committed = datatype.committed.load(Ordering::Relaxed);
        ensure!(
            committed,
            MPI_ERR_TYPE,
            "the datatype has not been committed; call MPI_Type_commit"
        );
        Ok(&datatype.definition)
    }
}

fn predefined_shape(handle: DatatypeHandle) -> Option<Shape> {
    let Some(&Pair { value, index, .. }) = PAIRS.iter().find(|pair| pair.handle == handle) else {
        return Basic::get(handle).map(Shape::of);
    };
    let (value, index) = (Basic::get(value)?, Basic::get(index)?);
    let offset = value.size().next_multiple_of(index.kind.align());
    let parts = vec![Shape::of(value), Shape::of(index).array(offset as i64, 1).ok()?];
    Some(Shape::joined(parts).ok()?.padded())
}
