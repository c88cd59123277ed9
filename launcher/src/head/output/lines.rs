//! Decides whose bytes go next into a file that many streams share. It does no I/O.
//!
//! Whole lines go at once. An unfinished line goes when it is long or has stood for a moment, as
//! a prompt does. Its stream then has the file to itself until the line ends, unless that keeps
//! the others waiting too long.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use crate::wire::Stream;

/// How long an unfinished line stands before it is shown.
const PROMPT: Duration = Duration::from_millis(50);
/// How long whole lines wait for another stream to finish its line.
const PATIENCE: Duration = Duration::from_secs(1);
/// The same, for a line that is itself unfinished.
const PROMPT_PATIENCE: Duration = Duration::from_secs(5);
/// A stream that adds this much to its line is busy writing it, rather than showing progress.
const STRIDE: usize = 4096;

struct Waiting {
    stream: Stream,
    bytes: Vec<u8>,
    /// How many of the bytes are whole lines, or the last of the stream.
    whole: usize,
    /// When the first bytes came or, once there are whole lines, the first of those.
    since: Instant,
    ended: bool,
}

impl Waiting {
    fn unfinished(stream: Stream, bytes: Vec<u8>, since: Instant) -> Self {
        Self { stream, bytes, whole: 0, since, ended: false }
    }
}

/// The stream whose line is unfinished in the file.
struct Holder {
    stream: Stream,
    /// `None` until the write of its last stride is known to be over.
    since: Option<Instant>,
    written: usize,
}

pub struct Lines {
    waiting: VecDeque<Waiting>,
    holder: Option<Holder>,
    /// Streams whose line has been broken into, so that it is not worth waiting for again.
    broken: HashSet<Stream>,
    /// The length at which an unfinished line must go, or its stream would run out of credit.
    long: usize,
}

impl Lines {
    pub fn new(long: usize) -> Self {
        Self { waiting: VecDeque::new(), holder: None, broken: HashSet::new(), long }
    }

    /// Adds a stream's bytes; none at its end.
    pub fn push(&mut self, stream: Stream, mut bytes: Vec<u8>, now: Instant) {
        let at = self.waiting.iter().position(|it| it.stream == stream).unwrap_or_else(|| {
            self.waiting.push_back(Waiting::unfinished(stream, Vec::new(), now));
            self.waiting.len() - 1
        });
        let it = &mut self.waiting[at];
        it.ended = bytes.is_empty();
        if let Some(end) = memchr::memrchr(b'\n', &bytes).map(|at| at + 1).or(it.ended.then_some(0))
        {
            it.since = if it.whole == 0 { now } else { it.since };
            it.whole = it.bytes.len() + end;
        }
        if it.bytes.is_empty() { it.bytes = bytes } else { it.bytes.append(&mut bytes) }
    }

    /// Ends every stream.
    pub fn finish(&mut self) {
        self.holder.take_if(|holder| !self.waiting.iter().any(|it| it.stream == holder.stream));
        for it in &mut self.waiting {
            (it.whole, it.ended) = (it.bytes.len(), true);
        }
    }

    /// The bytes to write now. Call it again only when they have been written.
    pub fn pop(&mut self, now: Instant) -> Option<(Stream, Vec<u8>)> {
        if let Some(holder) = &mut self.holder {
            holder.since.get_or_insert(now);
        }
        let holder = self.holder.as_ref().map(|holder| holder.stream);
        let held = holder.and_then(|holder| self.waiting.iter().position(|it| it.stream == holder));
        let at = held.or_else(|| self.waiting.iter().position(|it| self.due(it) <= now))?;
        let Waiting { stream, mut bytes, whole, ended, .. } = self.waiting.remove(at)?;

        if held.is_none() {
            self.broken.extend(self.holder.take().map(|holder| holder.stream));
        }
        if whole > 0 || ended {
            self.holder = None;
            self.broken.remove(&stream);
            let rest = bytes.split_off(whole);
            if !rest.is_empty() {
                self.waiting.push_back(Waiting::unfinished(stream, rest, now));
            }
        } else if !self.broken.contains(&stream) {
            let holder = self.holder.get_or_insert(Holder { stream, since: None, written: 0 });
            holder.written += bytes.len();
            if holder.written >= STRIDE {
                (holder.since, holder.written) = (None, 0);
            }
        }
        Some((stream, bytes))
    }

    /// When [`pop`](Self::pop) will next have something, if no more is pushed.
    pub fn deadline(&self) -> Option<Instant> {
        self.waiting.iter().map(|it| self.due(it)).min()
    }

    fn due(&self, it: &Waiting) -> Instant {
        let is_ready = it.whole > 0 || it.ended || it.bytes.len() >= self.long;
        match self.holder.as_ref().and_then(|holder| holder.since) {
            None => it.since + if is_ready { Duration::ZERO } else { PROMPT },
            Some(held) => it.since.max(held) + if is_ready { PATIENCE } else { PROMPT_PATIENCE },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays (millisecond, rank, text) and returns all that is written by millisecond `end`.
    fn play(script: &[(u64, usize, &str)], end: u64) -> String {
        let (start, mut lines, mut file) = (Instant::now(), Lines::new(STRIDE), Vec::new());
        for tick in 0..=end {
            let now = start + Duration::from_millis(tick);
            for &(_, rank, text) in script.iter().filter(|step| step.0 == tick) {
                lines.push(Stream { rank, is_error: false }, text.into(), now);
            }
            while let Some((_, bytes)) = lines.pop(now) {
                file.extend(bytes);
            }
        }
        String::from_utf8(file).unwrap()
    }

    #[test]
    fn a_line_written_in_pieces_stays_whole() {
        assert_eq!(play(&[(0, 0, "a\nb"), (1, 1, "x\n"), (2, 0, "c\n")], 2), "a\nx\nbc\n");
    }

    #[test]
    fn a_prompt_shows_and_others_wait_for_its_end() {
        let script = [(0, 0, "name? "), (100, 1, "x\n"), (900, 0, "ok\n")];
        assert_eq!(play(&script, 899), "name? ");
        assert_eq!(play(&script, 900), "name? ok\nx\n");
    }

    #[test]
    fn a_line_that_never_ends_holds_the_others_up_only_once() {
        let script = [(0, 0, "."), (100, 1, "x\n"), (1200, 0, "."), (1300, 1, "y\n")];
        assert_eq!(play(&script, 1300), ".x\n.y\n");
    }

    #[test]
    fn a_long_line_keeps_the_file_while_it_grows() {
        let part = "a".repeat(STRIDE);
        let script =
            [(0, 0, &*part), (1, 1, "x\n"), (900, 0, &part), (1800, 0, &part), (2700, 0, "\n")];
        assert_eq!(play(&script, 2700), part.repeat(3) + "\nx\n");
    }

    #[test]
    fn the_end_of_a_stream_ends_its_line() {
        assert_eq!(play(&[(0, 0, "a"), (60, 1, "x\n"), (70, 0, "")], 70), "ax\n");
    }
}
