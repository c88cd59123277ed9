//! The constructors of derived datatypes.

use std::sync::Arc;

use super::*;
use crate::datatype::array::{self, Distribution};
use crate::datatype::shape::{Shape, scale};
use crate::datatype::{Definition, Recipe};

/// Records a constructor's arguments where `MPI_Type_get_contents` wants them.
struct Draft {
    recipe: Recipe,
    call: Call,
}

impl Draft {
    fn new(call: Call, combiner: i32, parts: impl Into<Vec<Arc<Definition>>>) -> Self {
        let recipe = Recipe { combiner, parts: parts.into(), ..Recipe::default() };
        Self { recipe, call }
    }

    /// A `_c` constructor's counts and addresses all go in one list.
    fn is_large(&self) -> bool {
        self.call.name.ends_with("_c")
    }

    fn ints(mut self, values: &[i32]) -> Self {
        self.recipe.ints.extend(values);
        self
    }

    fn counts(mut self, values: &[i64]) -> Self {
        match self.is_large() {
            true => self.recipe.counts.extend(values),
            false => self.recipe.ints.extend(values.iter().map(|value| *value as i32)),
        }
        self
    }

    fn addresses(mut self, values: &[i64]) -> Self {
        if self.is_large() { &mut self.recipe.counts } else { &mut self.recipe.addresses }
            .extend(values);
        self
    }

    fn finish(self, shape: Shape, new: Out<DatatypeHandle>) -> Result<()> {
        new.cell()?.set(Definition::derive(shape, self.recipe)?.register(self.call, false)?);
        Ok(())
    }
}

fn block(item: &Shape, offset: i64, items: i64) -> Result<Shape> {
    item.array(offset, length(items, "a block length")?)
}

/// Blocks of `item`, whose displacements count in `unit`s of bytes.
fn blocks(
    item: &Shape,
    lengths: impl Iterator<Item = i64>,
    displacements: &[i64],
    unit: i64,
) -> Result<Shape> {
    let place = |(items, &at)| block(item, scale(at, unit)?, items);
    Shape::joined(lengths.zip(displacements).map(place).collect::<Result<_>>()?)
}

pub fn type_contiguous(
    call: Call,
    count: i64,
    old: DatatypeHandle,
    new: Out<DatatypeHandle>,
) -> Result<()> {
    let old = Datatype::definition(old)?;
    let shape = old.shape.array(0, length(count, "the count")?)?;
    Draft::new(call, MPI_COMBINER_CONTIGUOUS, [old]).counts(&[count]).finish(shape, new)
}

pub fn type_vector(
    call: Call,
    count: i64,
    items: i64,
    stride: i64,
    old: DatatypeHandle,
    new: Out<DatatypeHandle>,
) -> Result<()> {
    let old = Datatype::definition(old)?;
    let bytes = scale(stride, old.shape.extent())?;
    let shape = block(&old.shape, 0, items)?.placed(0, length(count, "the count")?, bytes)?;
    Draft::new(call, MPI_COMBINER_VECTOR, [old]).counts(&[count, items, stride]).finish(shape, new)
}

pub fn type_create_hvector(
    call: Call,
    count: i64,
    items: i64,
    stride: i64,
    old: DatatypeHandle,
    new: Out<DatatypeHandle>,
) -> Result<()> {
    let old = Datatype::definition(old)?;
    let shape = block(&old.shape, 0, items)?.placed(0, length(count, "the count")?, stride)?;
    let draft = Draft::new(call, MPI_COMBINER_HVECTOR, [old]);
    draft.counts(&[count, items]).addresses(&[stride]).finish(shape, new)
}

pub fn type_indexed(
    call: Call,
    count: i64,
    lengths: Number,
    places: Number,
    old: DatatypeHandle,
    new: Out<DatatypeHandle>,
) -> Result<()> {
    let (old, lengths, places) =
        (Datatype::definition(old)?, lengths.all(count)?, places.all(count)?);
    let shape = blocks(&old.shape, lengths.iter().copied(), &places, old.shape.extent())?;
    let draft = Draft::new(call, MPI_COMBINER_INDEXED, [old]);
    draft.counts(&[count]).counts(&lengths).counts(&places).finish(shape, new)
}

pub fn type_create_hindexed(
    call: Call,
    count: i64,
    lengths: Number,
    places: Number,
    old: DatatypeHandle,
    new: Out<DatatypeHandle>,
) -> Result<()> {
    let (old, lengths, places) =
        (Datatype::definition(old)?, lengths.all(count)?, places.all(count)?);
    let shape = blocks(&old.shape, lengths.iter().copied(), &places, 1)?;
    let draft = Draft::new(call, MPI_COMBINER_HINDEXED, [old]);
    draft.counts(&[count]).counts(&lengths).addresses(&places).finish(shape, new)
}

pub fn type_create_indexed_block(
    call: Call,
    count: i64,
    items: i64,
    places: Number,
    old: DatatypeHandle,
    new: Out<DatatypeHandle>,
) -> Result<()> {
    let (old, places) = (Datatype::definition(old)?, places.all(count)?);
    let shape = blocks(&old.shape, std::iter::repeat(items), &places, old.shape.extent())?;
    let draft = Draft::new(call, MPI_COMBINER_INDEXED_BLOCK, [old]);
    draft.counts(&[count, items]).counts(&places).finish(shape, new)
}

pub fn type_create_hindexed_block(
    call: Call,
    count: i64,
    items: i64,
    places: Number,
    old: DatatypeHandle,
    new: Out<DatatypeHandle>,
) -> Result<()> {
    let (old, places) = (Datatype::definition(old)?, places.all(count)?);
    let shape = blocks(&old.shape, std::iter::repeat(items), &places, 1)?;
    let draft = Draft::new(call, MPI_COMBINER_HINDEXED_BLOCK, [old]);
    draft.counts(&[count, items]).addresses(&places).finish(shape, new)
}

pub fn type_create_struct(
    call: Call,
    count: i64,
    lengths: Number,
    places: Number,
    members: In<DatatypeHandle>,
    new: Out<DatatypeHandle>,
) -> Result<()> {
    let (lengths, places) = (lengths.all(count)?, places.all(count)?);
    let members = members.all(count)?.into_iter().map(Datatype::definition);
    let members = members.collect::<Result<Vec<_>>>()?;
    let parts = (0..members.len()).map(|at| block(&members[at].shape, places[at], lengths[at]));
    let shape = Shape::joined(parts.collect::<Result<_>>()?)?.padded();
    let draft = Draft::new(call, MPI_COMBINER_STRUCT, members);
    draft.counts(&[count]).counts(&lengths).addresses(&places).finish(shape, new)
}

pub fn type_create_subarray(
    call: Call,
    dims: i32,
    sizes: Number,
    subsizes: Number,
    starts: Number,
    order: i32,
    old: DatatypeHandle,
    new: Out<DatatypeHandle>,
) -> Result<()> {
    let old = Datatype::definition(old)?;
    let (sizes, subsizes, starts) = (sizes.all(dims)?, subsizes.all(dims)?, starts.all(dims)?);
    let shape = array::subarray(&old.shape, [&sizes, &subsizes, &starts], order)?;
    let draft = Draft::new(call, MPI_COMBINER_SUBARRAY, [old]).ints(&[dims]);
    draft.counts(&sizes).counts(&subsizes).counts(&starts).ints(&[order]).finish(shape, new)
}

pub fn type_create_darray(
    call: Call,
    size: i32,
    rank: i32,
    dims: i32,
    sizes: Number,
    kinds: In<i32>,
    blocks: In<i32>,
    grid: In<i32>,
    order: i32,
    old: DatatypeHandle,
    new: Out<DatatypeHandle>,
) -> Result<()> {
    let (old, sizes) = (Datatype::definition(old)?, sizes.all(dims)?);
    let (kinds, blocks, grid) = (kinds.all(dims)?, blocks.all(dims)?, grid.all(dims)?);
    let dim = |at: usize| Distribution {
        size: sizes[at],
        kind: kinds[at],
        block: blocks[at],
        ranks: grid[at],
    };
    let distributions: Vec<_> = (0..sizes.len()).map(dim).collect();
    let shape = array::darray(&old.shape, &distributions, size, rank, order)?;
    let draft = Draft::new(call, MPI_COMBINER_DARRAY, [old]).ints(&[size, rank, dims]);
    draft.counts(&sizes).ints(&kinds).ints(&blocks).ints(&grid).ints(&[order]).finish(shape, new)
}

pub fn type_create_resized(
    call: Call,
    old: DatatypeHandle,
    lower: i64,
    extent: i64,
    new: Out<DatatypeHandle>,
) -> Result<()> {
    let old = Datatype::definition(old)?;
    let shape = old.shape.clone().resized(lower, extent)?;
    Draft::new(call, MPI_COMBINER_RESIZED, [old]).addresses(&[lower, extent]).finish(shape, new)
}

pub fn type_dup(call: Call, old: DatatypeHandle, new: Out<DatatypeHandle>) -> Result<()> {
    let original = Datatype::get(old)?;
    let definition = original.definition.clone();
    let shape = definition.shape.clone();
    Draft::new(call, MPI_COMBINER_DUP, [definition]).finish(shape, new)?;
    if Datatype::committed(old).is_ok() {
        type_commit(call, new)?;
    }
    original.attributes.copy_to(old, &Datatype::get(new.get()?)?.attributes)
}
