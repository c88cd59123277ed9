//! `--stats`, `--trace`, `--report` and SIGQUIT, on real jobs. `.ci/report` runs the ignored tests.

mod browser;
mod chromium;
mod endings;
mod files;
mod stats;
mod timeline;
mod trace;

use std::time::Duration;

/// Long beside anything that a loaded machine does to a rank.
const DAWDLE: Duration = Duration::from_millis(400);

/// A name that would break out of a string, a script or a terminal's line, if it were let.
const AWKWARD: &str =
    "</script><img src=x onerror=\"document.title='run'\">\\ <!-- \u{1b}[2J\n\u{2028}é";
