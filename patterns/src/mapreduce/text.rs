//! Text files as a dataset of lines. A line belongs to the rank whose bytes it starts in.
//! It keeps no text, and reads the files again at each use.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use pcdp::Result;

use super::dataset::{Placement, Share};
use super::line::{Line, READ_BYTES, lines_starting_in};
use super::{Dataset, MapReduce, Problem, Step};

/// The bytes of a file in which a rank's lines start.
struct Piece {
    path: PathBuf,
    /// The file's place in the list.
    file: u64,
    bytes: Range<u64>,
    /// Whether the next rank has more of the file.
    is_cut: bool,
    lines_before: OnceCell<u64>,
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
        let mut line = Line {
            text: String::new(),
            path: self.path.clone(),
            share_start: self.bytes.start,
            lines_before: self.lines_before.clone(),
            count: 0,
        };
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

    /// An encoded line has its number. So that no rank has to read the others' shares for that,
    /// each counts the lines of its own.
    #[track_caller]
    fn prepare_to_encode(&self, job: &MapReduce) -> Result<()> {
        let mine = job.step("lines", || {
            let Some(last) = self.last().filter(|last| last.is_cut) else { return Ok([0, 0]) };
            let lines = lines_starting_in(&last.path, last.bytes.clone());
            Ok([last.file, lines.map_err(|error| unreadable(&last.path, error))?])
        })?;
        let all: Vec<[u64; 2]> = job.comm.allgather(&[mine][..])?;
        if let Some(first) = self.first() {
            let earlier = all[..job.comm.rank()].iter().filter(|[file, _]| *file == first.file);
            first.lines_before.get_or_init(|| earlier.map(|[_, lines]| lines).sum());
        }
        Ok(())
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
    let mut files: Vec<(OsString, u64)> = job.step("lines", || {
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
    for (file, (path, length)) in (0..).zip(files) {
        let bytes = start.saturating_sub(before)..end.saturating_sub(before).min(length);
        if !bytes.is_empty() {
            let (is_cut, lines_before) = (bytes.end < length, OnceCell::new());
            pieces.push(Piece { path: path.into(), file, bytes, is_cut, lines_before });
        }
        before += length;
    }
    Ok(Dataset { job: job.clone(), share: Rc::new(pieces), placement: Placement::Anywhere })
}
