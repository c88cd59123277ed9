//! Where a datatype's bytes lie. A layout is a tree about as large as the calls that described it,
//! in which neighbouring bytes have been merged into one run. It touches no memory.

use std::mem::replace;
use std::sync::Arc;

/// A list of more runs than this is worth cutting into grains, though they differ in size.
const FEW_RUNS: usize = 16;
/// Beyond this, the extra moves cost more than the branch on each run's size that they save.
const MOST_GRAINS_IN_A_RUN: usize = 8;

#[derive(Clone, Debug)]
pub struct Layout {
    pub(super) offset: i64,
    /// The bytes in all its runs.
    pub(super) size: usize,
    /// How many runs [`Layout::for_each_run`] gives.
    pub(super) runs: usize,
    pub(super) form: Form,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    Run,
    Repeat {
        count: usize,
        stride: i64,
        inner: Arc<Layout>,
    },
    /// Runs of one size, at these offsets.
    Grains {
        bytes: usize,
        offsets: Arc<[i32]>,
    },
    List {
        parts: Arc<[Layout]>,
        /// How many bytes come before each part.
        starts: Arc<[usize]>,
    },
}

fn common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

impl Layout {
    pub fn run(size: usize) -> Self {
        Self { offset: 0, size, runs: size.min(1), form: Form::Run }
    }

    /// Where it starts, if it has no gaps.
    pub fn start_of_run(&self) -> Option<i64> {
        matches!(self.form, Form::Run).then_some(self.offset)
    }

    pub fn shifted(self, by: i64) -> Self {
        Self { offset: self.offset.wrapping_add(by), ..self }
    }

    pub fn repeated(&self, count: usize, stride: i64) -> Self {
        let size = self.size * count;
        let form = match &self.form {
            _ if size == 0 => return Self::run(0),
            _ if count == 1 => return self.clone(),
            Form::Run if self.size as i64 == stride => return Self::run(size).shifted(self.offset),
            Form::Repeat { count: each, stride: step, inner }
                if step.checked_mul(*each as i64) == Some(stride) =>
            {
                Form::Repeat { count: count * each, stride: *step, inner: inner.clone() }
            }
            _ => {
                Form::Repeat { count, stride, inner: Arc::new(Self { offset: 0, ..self.clone() }) }
            }
        };
        Self { offset: self.offset, size, runs: self.runs * count, form }
    }

    pub fn list(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut merged: Vec<Self> = Vec::new();
        for part in parts.into_iter().filter(|part| part.size > 0) {
            match merged.last_mut() {
                Some(Self { offset, size, form: Form::Run, .. })
                    if part.start_of_run() == Some(*offset + *size as i64) =>
                {
                    *size += part.size;
                }
                _ => merged.push(part),
            }
        }
        if merged.len() <= 1 {
            return merged.pop().unwrap_or(Self::run(0));
        }
        let size = merged.iter().map(|part| part.size).sum();
        Self::grains(&merged, size).unwrap_or_else(|| {
            let runs = merged.iter().map(|part| part.runs).sum();
            let starts = merged.iter().scan(0, |next, part| Some(replace(next, *next + part.size)));
            let form = Form::List { starts: starts.collect(), parts: merged.into() };
            Self { offset: 0, size, runs, form }
        })
    }

    /// `parts` cut to one size, if they are runs and will be copied faster so.
    fn grains(parts: &[Self], size: usize) -> Option<Self> {
        let bytes = parts.iter().map(|part| part.size).reduce(common_divisor)?;
        let (offset, runs) = (parts[0].start_of_run()?, size / bytes);
        let most_in_a_run = if parts.len() > FEW_RUNS { MOST_GRAINS_IN_A_RUN } else { 1 };
        if runs > parts.len() * most_in_a_run {
            return None;
        }
        let mut offsets = Vec::with_capacity(runs);
        for part in parts {
            let start = part.start_of_run()? - offset;
            for within in (0..part.size).step_by(bytes) {
                offsets.push((start + within as i64).try_into().ok()?);
            }
        }
        Some(Self { offset, size, runs, form: Form::Grains { bytes, offsets: offsets.into() } })
    }

    /// Gives `visit` the start and size of every run, in the order in which they are sent.
    pub fn for_each_run(&self, base: i64, visit: &mut impl FnMut(i64, usize)) {
        let start = base.wrapping_add(self.offset);
        match &self.form {
            Form::Run if self.size == 0 => {}
            Form::Run => visit(start, self.size),
            Form::Repeat { count, stride, inner } => {
                (0..*count as i64).for_each(|at| inner.for_each_run(start + at * stride, visit));
            }
            Form::Grains { bytes, offsets } => {
                offsets.iter().for_each(|offset| visit(start + i64::from(*offset), *bytes));
            }
            Form::List { parts, .. } => {
                parts.iter().for_each(|part| part.for_each_run(start, visit))
            }
        }
    }
}
