//! MapReduce. Each rank keeps its share of a dataset as encoded blocks, in memory up to a budget
//! and on disk past it. Keys are brought together by a shuffle in rounds of bounded size.

mod dataset;
mod keyed;
mod line;
mod shuffle;
mod store;
mod table;
mod text;

use std::cell::Cell;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use dataset::Dataset;
pub use keyed::Emitter;
pub use line::Line;
use pcdp::raw::Call;
use pcdp::{Comm, Result};

use self::dataset::Placement;
use self::store::{Spill, Store, Writer};
use crate::failure::{agree, guarded};
use crate::{Failure, Value};

const DEFAULT_MEMORY: usize = 256 << 20;

/// What records can be brought together by.
pub trait Key: Value + Hash + Eq {}

impl<T: Value + Hash + Eq> Key for T {}

/// Makes [`Dataset`]s, and holds the limit on the memory that they take together.
///
/// Every rank makes the same calls, in the same order. A failure on one is returned by all.
///
/// ```
/// # pcdp::testing::run(3, |world| {
/// let job = pcdp_patterns::MapReduce::new(&world);
/// let counts = job.lines(["Cargo.toml"])?.map_reduce(
///     |line, out| line.split_whitespace().for_each(|word| out.emit(word, 1_u64)),
///     |count, more| *count += more,
/// )?;
/// if let Some(counts) = counts.collect()? {
///     assert!(counts.contains(&("[package]".into(), 1)));
/// }
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct MapReduce {
    comm: Comm,
    memory: usize,
    spill_directory: Rc<Path>,
    /// The bytes of the blocks that are in memory.
    held: Rc<Cell<usize>>,
}

impl MapReduce {
    /// For the ranks of `comm`.
    pub fn new(comm: &Comm) -> Self {
        let spill_directory = std::env::temp_dir().into();
        Self { comm: comm.clone(), memory: DEFAULT_MEMORY, spill_directory, held: Rc::default() }
    }

    /// About how many bytes each rank may use before it spills to disk: 256 MiB by default.
    /// One record, and one key's values in a group or on the right of a join, must fit in memory.
    pub fn memory(self, memory: usize) -> Self {
        Self { memory, ..self }
    }

    /// Where to spill, in place of `TMPDIR`. The files have no names, so none is ever left behind.
    pub fn spill_to(self, directory: impl Into<PathBuf>) -> Self {
        Self { spill_directory: directory.into().into(), ..self }
    }

    /// The lines of UTF-8 text files, which every rank must be able to read. The ranks get equal
    /// shares of the bytes, cut at line ends, and read them each time that the dataset is used.
    #[track_caller]
    pub fn lines(
        &self,
        files: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Dataset<Line>> {
        text::open(self, files.into_iter().map(|file| file.as_ref().into()).collect())
    }

    /// A dataset of the records that each rank gives.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let mine = (0..100_u32).skip(world.rank()).step_by(world.size());
    /// assert_eq!(pcdp_patterns::MapReduce::new(&world).dataset(mine)?.count()?, 100);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn dataset<T: Value + 'static>(
        &self,
        records: impl IntoIterator<Item = T>,
    ) -> Result<Dataset<T>> {
        let write = |out: &mut Writer| records.into_iter().try_for_each(|record| out.push(&record));
        Ok(Dataset::stored(self, self.fill("dataset", write)?, Placement::Anywhere))
    }

    /// A step in which each rank writes a store.
    #[track_caller]
    fn fill(&self, name: &'static str, write: impl FnOnce(&mut Writer) -> Step) -> Result<Store> {
        self.step(name, || {
            let mut out = Writer::new(&Spill::new(self));
            write(&mut out)?;
            out.finish()
        })
    }

    /// Does this rank's part of a step, and agrees with the others on how it went.
    #[track_caller]
    fn step<T>(&self, name: &'static str, work: impl FnOnce() -> Step<T>) -> Result<T> {
        let (comm, call) = (&self.comm, Call::here(name));
        let outcome = guarded(work).unwrap_or_else(|cause| Err(cause.into()));
        let failure = |problem: Box<Problem>| {
            Failure::new(comm, call, comm.rank(), problem.item, problem.cause)
        };
        agree(comm, outcome.map_err(failure))
    }

    /// Its ranks, as the whole job numbers them.
    #[track_caller]
    fn members(&self) -> Result<Vec<usize>> {
        let raw = self.comm.raw(Call::here("MapReduce"));
        (0..self.comm.size()).map(|rank| raw.world_rank(rank)).collect()
    }

    /// The budget's share for the blocks that stay in memory.
    fn stored_bytes(&self) -> usize {
        self.memory / 4
    }

    /// Its share for a hash table. The rest is for buffers, and for what the allocator keeps.
    fn table_bytes(&self) -> usize {
        self.memory / 2
    }

    /// How large a block grows, so that one for each rank or bucket takes little of the budget.
    fn block_bytes(&self) -> usize {
        (self.memory / 16 / self.comm.size().max(shuffle::BUCKETS)).clamp(1 << 10, 256 << 10)
    }
}

/// How a rank's own part of a step went.
type Step<T = ()> = Result<T, Box<Problem>>;

/// What went wrong, and with which record or file if that is known yet.
struct Problem {
    item: String,
    cause: String,
}

impl Problem {
    #[cold]
    fn new(item: impl ToString, cause: impl ToString) -> Box<Self> {
        Box::new(Self { item: item.to_string(), cause: cause.to_string() })
    }

    /// Names the item, unless one is named already.
    #[cold]
    fn or_in(mut self: Box<Self>, item: impl FnOnce() -> String) -> Box<Self> {
        if self.item.is_empty() {
            self.item = item();
        }
        self
    }
}

impl From<String> for Box<Problem> {
    fn from(cause: String) -> Self {
        Problem::new("", cause)
    }
}
