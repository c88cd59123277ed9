//! A line of a text file, and its number, which is worked out only if it is wanted.
//! It does not know how files are shared between ranks.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

pub const READ_BYTES: usize = 128 << 10;

/// A line of a text file, without its line end or the file's byte-order mark. It derefs to `str`.
#[derive(Clone, Deserialize)]
#[serde(from = "(String, OsString, u64)")]
pub struct Line {
    pub(super) text: String,
    pub(super) path: PathBuf,
    /// Where this rank's share of the file starts.
    pub(super) share_start: u64,
    /// How many lines start before that.
    pub(super) lines_before: OnceCell<u64>,
    /// Which of the share's lines it is, from 1.
    pub(super) count: u64,
}

impl Line {
    /// Its file, as the program named it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its number in its file, from 1. The first call may have to count earlier ranks' lines.
    ///
    /// # Panics
    /// If the file can no longer be read.
    pub fn number(&self) -> u64 {
        self.try_number().unwrap_or_else(|error| panic!("{}: {error}", self.path.display()))
    }

    fn try_number(&self) -> io::Result<u64> {
        if let Some(before) = self.lines_before.get() {
            return Ok(before + self.count);
        }
        let lines = lines_starting_in(&self.path, 0..self.share_start)?;
        Ok(self.lines_before.get_or_init(|| lines) + self.count)
    }

    /// `file:number`.
    pub(super) fn place(&self) -> String {
        let number = self.try_number().map(|number| format!(":{number}"));
        format!("{}{}", self.path.display(), number.unwrap_or_default())
    }
}

/// How many of a file's lines start in these of its bytes.
pub fn lines_starting_in(path: &Path, bytes: Range<u64>) -> io::Result<u64> {
    if bytes.is_empty() {
        return Ok(0);
    }
    let mut file = File::open(path)?;
    let start = file.seek(SeekFrom::Start(bytes.start.saturating_sub(1)))?;
    let mut file = BufReader::with_capacity(READ_BYTES, file.take(bytes.end - 1 - start));
    let mut lines = u64::from(bytes.start == 0);
    while let chunk @ [_, ..] = file.fill_buf()? {
        let length = chunk.len();
        lines += chunk.iter().filter(|&&byte| byte == b'\n').count() as u64;
        file.consume(length);
    }
    Ok(lines)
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
        (&self.text, self.path.as_os_str(), number).serialize(serializer)
    }
}

impl From<(String, OsString, u64)> for Line {
    fn from((text, path, count): (String, OsString, u64)) -> Self {
        Self { text, path: path.into(), share_start: 0, lines_before: 0.into(), count }
    }
}
