//! The progress bar on rank 0's standard error, and lines that must not run into it.
//! It is told counts and text, and knows nothing else of the farm.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle, TermLike};
use pcdp_protocol::env::TERMINAL;

/// A farm that is quicker than this shows nothing.
const DELAY: Duration = Duration::from_secs(1);
const DRAWS_PER_SECOND: u8 = 10;
const COLUMNS: u16 = 72;

pub struct Progress {
    /// `None` if there is to be no bar.
    started: Option<Instant>,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn new(wanted: bool) -> Self {
        let is_seen = || io::stderr().is_terminal() || std::env::var_os(TERMINAL).is_some();
        Self { started: (wanted && is_seen()).then(Instant::now), bar: None }
    }

    /// Writes `line` whether or not there is to be a bar.
    pub fn say(&self, line: &str) {
        // The farm can do without its standard error.
        let write = || drop(OneLine.write_str(line));
        match &self.bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    pub fn show(&mut self, done: usize, total: Option<usize>) {
        let Some(elapsed) = self.started.map(|it| it.elapsed()).filter(|&it| it >= DELAY) else {
            return;
        };
        let bar = self.bar.get_or_insert_with(|| {
            let template = match total {
                Some(_) => "[{wide_bar}] {pos}/{len} tasks, {eta} left",
                None => "{pos} tasks in {elapsed}",
            };
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            let target = ProgressDrawTarget::term_like_with_hz(Box::new(OneLine), DRAWS_PER_SECOND);
            ProgressBar::with_draw_target(None, target)
                .with_style(style.progress_chars("=> "))
                .with_elapsed(elapsed)
                .with_finish(ProgressFinish::AndClear)
        });
        bar.update(|state| {
            total.into_iter().for_each(|total| state.set_len(total as u64));
            state.set_pos(done as u64);
        });
    }
}

/// Standard error as a terminal of one line.
#[derive(Debug)]
struct OneLine;

impl TermLike for OneLine {
    fn width(&self) -> u16 {
        COLUMNS
    }

    fn move_cursor_up(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_down(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_right(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_left(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        writeln!(io::stderr(), "{text}")
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        io::stderr().write_all(text.as_bytes())
    }

    fn clear_line(&self) -> io::Result<()> {
        self.write_str("\r\x1b[2K")
    }

    fn flush(&self) -> io::Result<()> {
        Ok(())
    }
}
