//! A file to write when the job ends, which is opened before it starts.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::failure::Failure;

pub struct Target {
    flag: &'static str,
    path: PathBuf,
    file: File,
    /// Device and inode, unless it is a pipe or a device.
    identity: Option<(u64, u64)>,
}

impl Target {
    /// What the file holds stays until there is something to replace it with.
    pub fn open(flag: &'static str, path: PathBuf) -> Result<Self, Failure> {
        let refuse = |why: String| Failure::usage(format!("{flag} {}: {why}", path.display()));
        // `pcdprun --trace ./solver input` must not cost the user their program.
        if is_program(&path) {
            return Err(refuse(format!("that is a program; {flag} takes the file to write")));
        }
        let file = File::options().write(true).create(true).truncate(false).open(&path);
        let file = file.map_err(|error| refuse(format!("cannot write there: {error}")))?;
        let identity = Some(file.metadata()?).filter(|it| it.is_file());
        Ok(Self { flag, path, file, identity: identity.map(|it| (it.dev(), it.ino())) })
    }

    /// Whether the two are one file.
    pub fn is(&self, other: &Self) -> bool {
        self.identity.is_some() && self.identity == other.identity
    }

    pub fn write(
        self,
        contents: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> Result<(), Failure> {
        let mut writer = BufWriter::with_capacity(1 << 20, &self.file);
        let emptied = self.identity.map_or(Ok(()), |_| self.file.set_len(0));
        let written = emptied.and_then(|()| contents(&mut writer)).and_then(|()| writer.flush());
        let (flag, path) = (self.flag, self.path.display());
        written.map_err(|error| Failure::fault(format!("{flag} {path}: cannot write: {error}")))
    }
}

/// Some file systems call every file executable, so the first bytes decide.
fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    let mut read = || File::open(path)?.read_exact(&mut start);
    path.is_file() && read().is_ok() && (start == *b"\x7fELF" || start.starts_with(b"#!"))
}
