//! Each rank's reads and writes of its own block of a file, and the ranks' agreement on how they went.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::NpyElement;
use super::header::{self, invalid};
use crate::api::arrays::window::{Line, Window, volume};
use crate::api::element::bytes_mut;
use crate::raw::{ElementType, Operand, Raw};
use crate::{Min, Operator, Result};

/// The ranks' work on one file.
pub struct Access<'a> {
    pub raw: Raw<'a>,
    /// `read` or `write`.
    pub verb: &'static str,
    pub path: &'a Path,
}

/// The runs of a file that hold a block, as offsets and lengths in bytes.
fn runs<const N: usize>(
    block: Window<N>,
    item: usize,
    data_at: u64,
) -> impl Iterator<Item = (u64, usize)> {
    block.lines().flat_map(move |Line { start, length, stride }| {
        let (pieces, each) = if stride == 1 { (1, length) } else { (length, 1) };
        (0..pieces)
            .map(move |piece| (data_at + ((start + piece * stride) * item) as u64, each * item))
    })
}

/// A new file beside the one that it will replace. It is removed unless it does.
struct Draft {
    path: PathBuf,
    target: PathBuf,
}

impl Draft {
    fn create(target: &Path, header: &[u8]) -> io::Result<Self> {
        // Through a link, it is the linked file that gets replaced.
        let target = fs::canonicalize(target).or_else(|_| std::path::absolute(target))?;
        let old = fs::metadata(&target).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(invalid("it is not a regular file"));
        }
        let path = target.with_file_name(format!(".pcdp-{:016x}.part", getrandom::u64()?));
        let (mut file, draft) = (File::create_new(&path)?, Self { path, target });
        if let Some(old) = old {
            file.set_permissions(old.permissions())?;
        }
        file.write_all(header)?;
        file.sync_data().map(|()| draft)
    }

    fn replace_target(self) -> io::Result<()> {
        fs::rename(&self.path, &self.target)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Access<'_> {
    /// If any rank's step failed, gives every rank the lowest such rank's error.
    pub fn together<T>(&self, outcome: io::Result<T>) -> Result<T> {
        let (raw, me) = (self.raw, self.raw.group.me);
        let mut failed = if outcome.is_err() { me } else { usize::MAX };
        let (element, least) = (ElementType::of::<usize>(), &<Min as Operator<usize>>::BUILTIN);
        raw.allreduce(Operand::Output, bytes_mut(&mut failed), element, least)?;
        let mut report = match outcome {
            Ok(value) if failed == usize::MAX => return Ok(value),
            Ok(_) => Vec::new(),
            Err(error) => raw.encode(&(error.raw_os_error(), error.to_string()))?,
        };
        raw.bcast_growing(&mut report, ElementType::OBJECT, failed)?;
        let (code, cause): (Option<i32>, String) = raw.decode(&report, failed)?;
        let kind =
            code.map_or(io::ErrorKind::InvalidData, |it| io::Error::from_raw_os_error(it).kind());
        let (verb, path, failed) = (self.verb, self.path.display(), raw.world_rank(failed)?);
        let cause = format_args!("rank {failed} cannot {verb} {path}: {cause}");
        Err(io::Error::new(kind, raw.group.rank.fault(&raw.call, cause)).into())
    }

    /// Fails on every rank unless all say the same.
    fn agree_on(&self, settings: &str) -> Result<()> {
        let mut first = settings.as_bytes().to_vec();
        self.raw.bcast_growing(&mut first, ElementType::of::<u8>(), 0)?;
        let (first, other) = (String::from_utf8_lossy(&first), self.raw.world_rank(0)?);
        let differ = || invalid(format!("it has {settings}, but rank {other} has {first}"));
        self.together(if first == settings { Ok(()) } else { Err(differ()) })
    }

    /// Writes an array of `shape`, of which `data` is this rank's `block`.
    pub fn write<T: NpyElement, const N: usize>(
        &self,
        shape: [usize; N],
        block: io::Result<[Range<usize>; N]>,
        mut data: &[u8],
    ) -> Result<()> {
        self.agree_on(&format!("{} of shape {shape:?} for {}", T::code(), self.path.display()))?;
        let block = Window::whole(shape).within(self.together(block)?);
        let header = header::encode(&T::code(), &shape);
        let draft = (self.raw.group.me == 0).then(|| Draft::create(self.path, &header));
        let draft = self.together(draft.transpose())?;
        let mut name =
            draft.as_ref().map_or(Vec::new(), |it| it.path.as_os_str().as_bytes().into());
        self.raw.bcast_growing(&mut name, ElementType::of::<u8>(), 0)?;

        let file = File::options().write(true).open(std::ffi::OsString::from_vec(name));
        let file = file.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => invalid("it does not share that directory with rank 0"),
            _ => error,
        });
        self.together(file.and_then(|file| {
            for (offset, length) in runs(block, size_of::<T>(), header.len() as u64) {
                file.write_all_at(data.split_off(..length).expect("it fills the block"), offset)?;
            }
            file.sync_data()
        }))?;
        self.together(draft.map_or(Ok(()), Draft::replace_target))
    }

    /// Reads the block that `block_of` chooses from the file's shape.
    pub fn read<T: NpyElement, const N: usize>(
        &self,
        block_of: impl FnOnce([usize; N]) -> [Range<usize>; N],
    ) -> Result<(Vec<T>, [usize; N])> {
        let (items, shape) = self.together(read_block(self.path, block_of))?;
        self.agree_on(&format!("{} of shape {shape:?} in {}", T::code(), self.path.display()))?;
        Ok((items, shape))
    }
}

fn read_block<T: NpyElement, const N: usize>(
    path: &Path,
    block_of: impl FnOnce([usize; N]) -> [Range<usize>; N],
) -> io::Result<(Vec<T>, [usize; N])> {
    let mut file = File::open(path)?;
    let header = header::decode(&mut file)?;
    let (data_at, wanted) = (file.stream_position()?, T::code());
    if header.code != wanted {
        let (name, found) = (std::any::type_name::<T>(), header.code.escape_debug());
        return Err(invalid(format!("it holds NumPy's type {found}, but {name} is {wanted}")));
    }
    let shape: [usize; N] = header.shape.try_into().map_err(|shape| {
        invalid(format!("its shape is {shape:?}, but an array of {N} dimensions was asked for"))
    })?;
    let has = file.metadata()?.len().saturating_sub(data_at);
    if volume(&shape).map(|items| items as u128 * size_of::<T>() as u128) != Some(has.into()) {
        return Err(invalid(format!(
            "its {has} bytes of data are not {wanted} of shape {shape:?}"
        )));
    }

    let (mut stored, mut block) = (shape, block_of(shape));
    if header.fortran_order {
        stored.reverse();
        block.reverse();
    }
    let block = Window::whole(stored).within(block);
    let room =
        || bytemuck::try_zeroed_vec::<T>(block.count()).map_err(|()| invalid("out of memory"));
    let mut items = room()?;
    let mut rest = bytes_mut(&mut items);
    for (offset, length) in runs(block, size_of::<T>(), data_at) {
        file.read_exact_at(rest.split_off_mut(..length).expect("it is the block's size"), offset)?;
    }
    if header.swapped {
        bytes_mut(&mut items).chunks_exact_mut(T::NUMBER_BYTES).for_each(<[u8]>::reverse);
    }
    if header.fortran_order {
        let by_columns = std::mem::replace(&mut items, room()?);
        Window::whole(block.lengths).transposed().pack(&by_columns, bytes_mut(&mut items));
    }
    Ok((items, shape))
}
