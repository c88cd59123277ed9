//! The threads that write output: to a file that ranks share, or to files of their own.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use nix::poll::PollFlags;
use signal_hook::consts::SIGPIPE;

use super::REPORTS;
use super::lines::Lines;
use crate::failure::{Failure, signal_status};
use crate::head::{Note, Postbox};
use crate::plan::Plan;
use crate::polling;
use crate::wire::Stream;

enum Piece {
    Bytes(Stream, Vec<u8>),
    Finish,
}

pub struct Sink {
    pieces: Sender<Piece>,
    /// The thread's work, until there is some: most short jobs would only wait for it to start.
    unstarted: Option<Box<dyn FnOnce() + Send>>,
}

impl Sink {
    pub fn shared(file: File, name: &'static str, plan: &Plan, postbox: Postbox) -> Self {
        let (pieces, queue) = channel();
        let (lines, tags) = (Lines::new(plan.window() / 2), plan.options.tag_output);
        let work = move || {
            let separates = tags || file.is_terminal();
            Shared { file: Some(file), name, tags, separates, unfinished: None, postbox }
                .serve(lines, &queue);
        };
        Self { pieces, unstarted: Some(Box::new(work)) }
    }

    /// Makes the directory, and two empty files in it for each rank.
    pub fn per_rank(directory: PathBuf, size: usize, postbox: Postbox) -> Result<Self, Failure> {
        fs::create_dir_all(&directory)
            .map_err(|error| cannot_write(directory.display(), &error))?;
        for stream in
            (0..size).flat_map(|rank| [false, true].map(|is_error| Stream { rank, is_error }))
        {
            let path = file_of(&directory, stream);
            File::create(&path).map_err(|error| cannot_write(path.display(), &error))?;
        }
        let (pieces, queue) = channel();
        let work = move || {
            while let Ok(Piece::Bytes(stream, bytes)) = queue.recv() {
                // Opened each time, since there may be more files than descriptors.
                let path = file_of(&directory, stream);
                let file = File::options().append(true).open(&path);
                if let Err(error) = file.and_then(|mut file| file.write_all(&bytes)) {
                    postbox.post(Note::Failed(cannot_write(path.display(), &error)));
                }
                postbox.post(Note::Written(stream, bytes.len()));
            }
        };
        Ok(Self { pieces, unstarted: Some(Box::new(work)) })
    }

    pub fn write(&mut self, stream: Stream, bytes: Vec<u8>) {
        let _ = self.pieces.send(Piece::Bytes(stream, bytes));
        self.unstarted.take().map(thread::spawn);
    }

    pub fn finish(&mut self) {
        let _ = self.pieces.send(Piece::Finish);
    }
}

fn file_of(directory: &Path, Stream { rank, is_error }: Stream) -> PathBuf {
    directory.join(format!("rank.{rank}.{}", if is_error { "err" } else { "out" }))
}

fn cannot_write(name: impl std::fmt::Display, error: &io::Error) -> Failure {
    match error.kind() {
        // The reader has had enough, as `head` does.
        ErrorKind::BrokenPipe => Failure::new(signal_status(SIGPIPE), ""),
        _ => Failure::fault(format!("cannot write to {name}: {error}")),
    }
}

struct Shared {
    /// `None` once a write has failed.
    file: Option<File>,
    name: &'static str,
    tags: bool,
    /// Whether an unfinished line is ended before another stream's. Otherwise no byte is added.
    separates: bool,
    unfinished: Option<Stream>,
    postbox: Postbox,
}

impl Shared {
    fn serve(mut self, mut lines: Lines, queue: &Receiver<Piece>) {
        loop {
            let wait = lines
                .deadline()
                .map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
            let first = match queue.recv_timeout(wait) {
                Err(RecvTimeoutError::Disconnected) => return,
                piece => piece.ok(),
            };
            let mut arrived = first.into_iter();
            // What came during a slow write may end a line, so it is taken in before each choice.
            loop {
                for piece in arrived.by_ref().chain(queue.try_iter()) {
                    match piece {
                        Piece::Bytes(stream, bytes) => lines.push(stream, bytes, Instant::now()),
                        Piece::Finish => lines.finish(),
                    }
                }
                let Some((stream, bytes)) = lines.pop(Instant::now()) else { break };
                self.show(stream, &bytes);
            }
        }
    }

    fn show(&mut self, stream: Stream, bytes: &[u8]) {
        let Some(&last) = bytes.last() else { return };
        let before = std::mem::replace(&mut self.unfinished, (last != b'\n').then_some(stream));
        if before.is_some_and(|other| other != stream) && (self.separates || stream == REPORTS) {
            self.write(b"\n");
        }
        if self.tags && stream != REPORTS {
            self.write(&tagged(bytes, stream.rank, before == Some(stream)));
        } else {
            self.write(bytes);
        }
        self.postbox.post(Note::Written(stream, bytes.len()));
    }

    fn write(&mut self, mut bytes: &[u8]) {
        while let (Some(file), [_, ..]) = (&mut self.file, bytes) {
            match file.write(bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                // Another program has left the descriptor non-blocking.
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    polling::wait_for(&*file, PollFlags::POLLOUT, None);
                }
                Err(error) => {
                    self.postbox.post(Note::Failed(cannot_write(self.name, &error)));
                    self.file = None;
                }
            }
        }
    }
}

/// `bytes` with `[rank] ` before each line, but for a first that `continues` one.
fn tagged(bytes: &[u8], rank: usize, continues: bool) -> Vec<u8> {
    let (tag, mut text) = (format!("[{rank}] "), Vec::with_capacity(bytes.len() * 5 / 4));
    let mut rest = bytes;
    while !rest.is_empty() {
        if !(continues && text.is_empty()) {
            text.extend_from_slice(tag.as_bytes());
        }
        let (line, after) =
            rest.split_at(memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1));
        text.extend_from_slice(line);
        rest = after;
    }
    text
}
