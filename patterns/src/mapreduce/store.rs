//! Encoded records in blocks. A block stays in memory if the budget has room, or goes to a file.
//! All of it is one rank's own: nothing here communicates.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::rc::Rc;
use std::{io, mem};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{MapReduce, Problem, Step};
use crate::codec;

/// Where one step's blocks go. Its file is made when it is needed, and goes with its last block.
pub struct Spill {
    job: MapReduce,
    file: OnceCell<File>,
    length: Cell<u64>,
}

impl Spill {
    pub fn new(job: &MapReduce) -> Rc<Self> {
        Rc::new(Self { job: job.clone(), file: OnceCell::new(), length: Cell::new(0) })
    }

    /// Keeps the bytes of a block.
    pub fn keep(self: &Rc<Self>, bytes: &[u8]) -> Step<Rc<Block>> {
        let held = self.job.held.get() + bytes.len();
        let place = if held <= self.job.stored_bytes() {
            self.job.held.set(held);
            Place::Memory(bytes.into())
        } else {
            let offset = self.length.replace(self.length.get() + bytes.len() as u64);
            self.with_file(|file| file.write_all_at(bytes, offset))?;
            Place::Disk { offset, length: bytes.len() }
        };
        Ok(Rc::new(Block { spill: self.clone(), place }))
    }

    fn with_file(&self, act: impl FnOnce(&File) -> io::Result<()>) -> Step {
        let directory = &self.job.spill_directory;
        let outcome = match self.file.get() {
            Some(file) => act(file),
            None => {
                tempfile::tempfile_in(directory).and_then(|it| act(self.file.get_or_init(|| it)))
            }
        };
        outcome.map_err(|error| {
            Problem::new(directory.display(), format!("cannot spill to this directory: {error}"))
        })
    }
}

enum Place {
    Memory(Box<[u8]>),
    Disk { offset: u64, length: usize },
}

/// Whole records, and after them their count.
pub struct Block {
    spill: Rc<Spill>,
    place: Place,
}

impl Block {
    pub fn bytes(&self) -> Step<Cow<'_, [u8]>> {
        match self.place {
            Place::Memory(ref bytes) => Ok(Cow::Borrowed(bytes)),
            Place::Disk { offset, length } => {
                let mut bytes = vec![0; length];
                self.spill.with_file(|file| file.read_exact_at(&mut bytes, offset))?;
                Ok(Cow::Owned(bytes))
            }
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Place::Memory(bytes) = &self.place {
            self.spill.job.held.update(|held| held - bytes.len());
        }
    }
}

/// Records in order. A clone shares the blocks.
#[derive(Clone, Default)]
pub struct Store(pub Vec<Rc<Block>>);

impl Store {
    /// Visits the records for as long as `visit` says to go on. True if that was all of them.
    pub fn read_while<T: DeserializeOwned>(
        &self,
        mut visit: impl FnMut(T) -> Step<bool>,
    ) -> Step<bool> {
        for block in &self.0 {
            let bytes = block.bytes()?;
            let (mut records, count) = bytes.split_last_chunk().expect("a block ends in a count");
            for _ in 0..u32::from_le_bytes(*count) {
                if !visit(codec::take(&mut records)?)? {
                    return Ok(false);
                }
            }
            if !records.is_empty() {
                let name = std::any::type_name::<T>();
                return Err(format!("cannot decode {name}: bytes were left over").into());
            }
        }
        Ok(true)
    }

    pub fn read<T: DeserializeOwned>(&self, mut visit: impl FnMut(T) -> Step) -> Step {
        self.read_while(|record| visit(record).map(|()| true)).map(drop)
    }
}

/// Fills a store.
pub struct Writer {
    spill: Rc<Spill>,
    block_bytes: usize,
    open: Vec<u8>,
    count: u32,
    store: Store,
}

impl Writer {
    pub fn new(spill: &Rc<Spill>) -> Self {
        let (block_bytes, store) = (spill.job.block_bytes(), Store::default());
        Self { spill: spill.clone(), block_bytes, open: Vec::new(), count: 0, store }
    }

    #[inline]
    pub fn push(&mut self, record: &impl Serialize) -> Step {
        codec::append(&mut self.open, record)?;
        self.count += 1;
        if self.open.len() >= self.block_bytes || self.count == u32::MAX {
            self.close_block()?;
        }
        Ok(())
    }

    fn close_block(&mut self) -> Step {
        self.open.extend(mem::take(&mut self.count).to_le_bytes());
        self.store.0.push(self.spill.keep(&self.open)?);
        self.open.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Step<Store> {
        if self.count > 0 {
            self.close_block()?;
        }
        Ok(self.store)
    }
}
