//! Text files as a dataset of lines. A line belongs to the rank whose bytes it starts in.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fmt, fs};

use pcdp::Result;
use serde::{Deserialize, Serialize, Serializer};

use super::dataset::Share;
use super::{Dataset, MapReduce, Problem, Step};

const READ_BYTES: usize = 128 << 10;

/// A line of a text file, without its line end or the file's byte-order mark. It derefs to `str`.
#[derive(Clone, Deserialize)]
#[serde(from = "(String, PathBuf, u64)")]
pub struct Line {
    text: String,
    path: PathBuf,
    /// Where in the file this rank's first line starts, and how many lines are before that.
    start: (u64, OnceCell<u64>),
    /// Which of this rank's lines of the file it is, from 1.
    count: u64,
}

impl Line {
    /// Its file, as the program named it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its number in its file, from 1. The first call counts the lines that earlier ranks have.
    ///
    /// # Panics
    /// If the file can no longer be read.
    pub fn number(&self) -> u64 {
        self.try_number().unwrap_or_else(|error| panic!("{}: {error}", self.path.display()))
    }

    fn try_number(&self) -> io::Result<u64> {
        let (offset, before) = &self.start;
        if let Some(before) = before.get() {
            return Ok(before + self.count);
        }
        let mut earlier =
            BufReader::with_capacity(READ_BYTES, File::open(&self.path)?.take(*offset));
        let mut lines = 0;
        while earlier.skip_until(b'\n')? > 0 {
            lines += 1;
        }
        Ok(before.get_or_init(|| lines) + self.count)
    }

    fn place(&self) -> String {
        let number = self.try_number().map(|number| format!(":{number}"));
        format!("{}{}", self.path.display(), number.unwrap_or_default())
    }
}

impl Deref for Line {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

impl fmt::Debug for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:?}", self.place(), self.text)
    }
}

impl Serialize for Line {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let number = self.try_number().map_err(serde::ser::Error::custom)?;
        (&self.text, &self.path, number).serialize(serializer)
    }
}

impl From<(String, PathBuf, u64)> for Line {
    fn from((text, path, count): (String, PathBuf, u64)) -> Self {
        Self { text, path, start: (0, 0.into()), count }
    }
}

/// The bytes of a file in which a rank's lines start.
struct Piece {
    path: PathBuf,
    bytes: Range<u64>,
}

impl Piece {
    fn each(&self, visit: &mut dyn FnMut(&Line) -> Step) -> Step {
        let unreadable = |error| unreadable(&self.path, error);
        let mut file = File::open(&self.path).map_err(unreadable)?;
        let mut at = self.bytes.start.saturating_sub(1);
        file.seek(SeekFrom::Start(at)).map_err(unreadable)?;
        let mut file = BufReader::with_capacity(READ_BYTES, file);
        if self.bytes.start > 0 {
            at +=
                (&mut file).take(self.bytes.end - at).skip_until(b'\n').map_err(unreadable)? as u64;
        }
        let (text, path) = (String::new(), self.path.clone());
        let mut line = Line { text, path, start: (at, OnceCell::new()), count: 0 };
        while at < self.bytes.end {
            line.text.clear();
            line.count += 1;
            let length = match file.read_line(&mut line.text) {
                Ok(0) => return Err(unreadable(io::Error::other("it has become shorter"))),
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    return Err(Problem::new(line.place(), "this is not UTF-8 text"));
                }
                length => length.map_err(unreadable)?,
            };
            if at == 0 && line.text.starts_with('\u{feff}') {
                line.text.remove(0);
                if line.text.is_empty() {
                    break;
                }
            }
            at += length as u64;
            let text = line.text.strip_suffix('\n').unwrap_or(&line.text);
            line.text.truncate(text.strip_suffix('\r').unwrap_or(text).len());
            visit(&line).map_err(|problem| problem.or_in(|| line.place()))?;
        }
        Ok(())
    }
}

impl Share<Line> for Vec<Piece> {
    fn each(&self, visit: &mut dyn FnMut(&Line) -> Step) -> Step {
        self.iter().try_for_each(|piece| piece.each(visit))
    }
}

fn unreadable(path: &Path, error: io::Error) -> Box<Problem> {
    Problem::new(path.display(), format!("cannot read this file: {error}"))
}

/// The length of a file that can be read, and cut into pieces.
fn measure(path: &Path) -> io::Result<u64> {
    // Opening a pipe would wait for its writer.
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        return Err(io::Error::other("it is a directory"));
    } else if !metadata.is_file() || File::open(path)?.read(&mut [0])? as u64 > metadata.len() {
        return Err(io::Error::other("it has no length, so ranks cannot share it; save it first"));
    }
    Ok(metadata.len())
}

/// Shares the files' bytes between the ranks.
#[track_caller]
pub fn open(job: &MapReduce, paths: Vec<PathBuf>) -> Result<Dataset<Line>> {
    // Ranks that list a directory may each get another order, so rank 0's list is the one.
    let mut files: Vec<(std::ffi::OsString, u64)> = job.step("lines", || {
        let measured = |path: PathBuf| match measure(&path) {
            Ok(length) => Ok((path.into(), length)),
            Err(error) => Err(unreadable(&path, error)),
        };
        paths.into_iter().filter(|_| job.comm.rank() == 0).map(measured).collect()
    })?;
    job.comm.bcast_obj(&mut files, 0)?;

    let total: u128 = files.iter().map(|&(_, length)| u128::from(length)).sum();
    let edge = |rank: usize| (total * rank as u128 / job.comm.size() as u128) as u64;
    let (start, end) = (edge(job.comm.rank()), edge(job.comm.rank() + 1));
    let (mut pieces, mut before) = (Vec::new(), 0);
    for (path, length) in files {
        let bytes = start.saturating_sub(before)..end.saturating_sub(before).min(length);
        if !bytes.is_empty() {
            pieces.push(Piece { path: path.into(), bytes });
        }
        before += length;
    }
    Ok(Dataset { job: job.clone(), share: Rc::new(pieces), placed: false })
}
