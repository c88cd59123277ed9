//! Carries the ranks' output and the launcher's own reports to the user. Threads do the writing,
//! so a slow reader holds up only the ranks that write to it, through their credit.

mod lines;
mod sink;

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;

use super::{Note, Postbox};
use crate::failure::{Failure, report};
use crate::plan::Plan;
use crate::wire::Stream;
use sink::Sink;

/// The launcher's own reports, as a stream.
const REPORTS: Stream = Stream { rank: usize::MAX, is_error: true };

/// How much of the end of a run's output an exploration keeps.
const WITHHELD_BYTES: usize = 16 << 20;

pub struct Output {
    /// `None` if standard output is the same file as standard error, whose lines it must respect.
    standard: Option<Sink>,
    errors: Sink,
    files: Option<Sink>,
    postbox: Postbox,
    unwritten: usize,
    withheld: Option<Withheld>,
}

#[derive(Default)]
struct Withheld {
    pieces: VecDeque<(Stream, Vec<u8>)>,
    bytes: usize,
    dropped: usize,
}

impl Output {
    pub fn new(plan: &Plan, postbox: Postbox) -> Result<Self, Failure> {
        let standard = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let errors = File::from(io::stderr().as_fd().try_clone_to_owned()?);
        let identity = |file: &File| file.metadata().map(|file| (file.dev(), file.ino()));
        let are_one = identity(&standard)? == identity(&errors)?;
        let shared = |file, name| Sink::shared(file, name, plan, postbox.clone());
        let files = |directory| Sink::per_rank(directory, plan.size(), postbox.clone());
        Ok(Self {
            standard: (!are_one).then(|| shared(standard, "standard output")),
            errors: shared(errors, "standard error"),
            files: plan.options.output_dir.clone().map(files).transpose()?,
            postbox,
            unwritten: 0,
            withheld: None,
        })
    }

    /// Takes a rank's output; none at the end of its stream.
    pub fn take(&mut self, stream: Stream, bytes: Vec<u8>) {
        self.unwritten += bytes.len();
        if let Some(withheld) = &mut self.withheld {
            self.postbox.post(Note::Written(stream, bytes.len()));
            return withheld.keep(stream, bytes);
        }
        let standard = self.standard.as_mut().filter(|_| !stream.is_error);
        self.files.as_mut().or(standard).unwrap_or(&mut self.errors).write(stream, bytes);
    }

    /// Prints a report of the launcher's own, unless it is empty.
    pub fn say(&mut self, text: &str) {
        if !text.is_empty() {
            let bytes = report(text).into_bytes();
            self.unwritten += bytes.len();
            self.errors.write(REPORTS, bytes);
        }
    }

    /// Like [`say`](Self::say), but not for a run whose output is withheld.
    pub fn remark(&mut self, text: &str) {
        if self.withheld.is_none() {
            self.say(text);
        }
    }

    pub fn written(&mut self, bytes: usize) {
        self.unwritten -= bytes;
    }

    pub fn is_busy(&self) -> bool {
        self.unwritten > 0
    }

    /// Stops waiting for the ends of lines: no rank will write again.
    pub fn finish(&mut self) {
        self.standard.iter_mut().chain([&mut self.errors]).for_each(Sink::finish);
    }

    /// Keeps the ranks' output from now on, in place of what was kept before.
    pub fn withhold(&mut self) {
        self.withheld = Some(Withheld::default());
    }

    /// Shows what was kept.
    pub fn release(&mut self) {
        let Withheld { pieces, dropped, .. } = self.withheld.take().unwrap_or_default();
        if dropped > 0 {
            self.say(&format!(
                "the first {dropped} bytes of output are left out: --replay shows all"
            ));
        }
        pieces.into_iter().for_each(|(stream, bytes)| self.take(stream, bytes));
    }
}

impl Withheld {
    fn keep(&mut self, stream: Stream, bytes: Vec<u8>) {
        self.bytes += bytes.len();
        self.pieces.push_back((stream, bytes));
        while let Some((_, oldest)) = self.pieces.pop_front_if(|_| self.bytes > WITHHELD_BYTES) {
            self.bytes -= oldest.len();
            self.dropped += oldest.len();
        }
    }
}
