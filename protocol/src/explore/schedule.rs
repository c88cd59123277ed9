//! The decisions of one run, as one word that fits on a command line.
//!
//! The word is `v1-MODE-SIZE-PROGRAM-STEPS-SHAPE[-STEP.OPTION]...-CHECK`. It lists only the steps
//! that did not take their first option. The digests leave out lines, so that a schedule survives
//! the edits of a debugging session.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

const VERSION: &str = "v1";

/// What makes a steered job repeat one run. It is written with `Display` and read with `parse`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule {
    pub(super) buffered: bool,
    pub(super) size: usize,
    /// A digest of the program's name.
    pub(super) program: u32,
    /// How many decisions the run took.
    pub(super) steps: usize,
    /// A digest of what each of them was between.
    pub(super) shape: u32,
    /// The option taken, for each step that did not take the first.
    pub(super) turns: BTreeMap<usize, usize>,
}

/// Why a schedule cannot be replayed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScheduleError {
    /// It is not what an exploration printed.
    #[error("the schedule is damaged: copy the whole word that the exploration printed")]
    Damaged,
    /// It is in another version's format.
    #[error("the schedule has format {0}, and this version reads {VERSION}: explore again")]
    Version(String),
    /// It was made for another number of ranks.
    #[error("the schedule is for {recorded} ranks, and this job has {actual}")]
    Size {
        /// The schedule's number of ranks.
        recorded: usize,
        /// The job's.
        actual: usize,
    },
    /// It was made for a program of another name.
    #[error("the schedule belongs to another program, or to other arguments")]
    Program,
    /// The run met other choices than the recorded one.
    #[error(
        "the schedule does not fit this run: it belongs to another program, or the program's \
         calls have changed or depend on more than its messages"
    )]
    Diverged,
}

/// A digest that is the same in every build.
pub fn digest(text: &str) -> u32 {
    let [a, b, c, d, ..] = hmac_sha256::Hash::hash(text.as_bytes());
    u32::from_be_bytes([a, b, c, d])
}

impl Schedule {
    fn from_fields(fields: &[&str]) -> Option<Self> {
        let [_, mode, size, program, steps, shape, turns @ ..] = fields else { return None };
        let turn = |turn: &&str| {
            let (step, option) = turn.split_once('.')?;
            Some((step.parse().ok()?, option.parse().ok()?))
        };
        Some(Self {
            buffered: *mode == "b",
            size: size.parse().ok()?,
            program: u32::from_str_radix(program, 16).ok()?,
            steps: steps.parse().ok()?,
            shape: u32::from_str_radix(shape, 16).ok()?,
            turns: turns.iter().map(turn).collect::<Option<_>>()?,
        })
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { size, program, steps, shape, .. } = self;
        let mode = if self.buffered { 'b' } else { 'u' };
        let mut body = format!("{VERSION}-{mode}-{size}-{program:08x}-{steps}-{shape:08x}");
        body.extend(self.turns.iter().map(|(step, option)| format!("-{step}.{option}")));
        write!(f, "{body}-{:08x}", digest(&body))
    }
}

impl FromStr for Schedule {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self, ScheduleError> {
        let text = text.trim_start_matches('\u{feff}').trim().to_ascii_lowercase();
        let (body, check) = text.rsplit_once('-').ok_or(ScheduleError::Damaged)?;
        let fields: Vec<&str> = body.split('-').collect();
        let is_version = fields[0].strip_prefix('v').is_some_and(|it| it.parse::<u32>().is_ok());
        if is_version && fields[0] != VERSION {
            return Err(ScheduleError::Version(fields[0].to_owned()));
        }
        let intact = is_version && check == format!("{:08x}", digest(body));
        Self::from_fields(&fields).filter(|_| intact).ok_or(ScheduleError::Damaged)
    }
}
