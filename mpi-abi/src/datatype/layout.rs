//! Where a datatype's bytes lie. A layout is a tree no larger than the calls that described it,
//! in which neighbouring bytes have been merged into one run.

use std::ops::ControlFlow;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Layout {
    offset: i64,
    form: Form,
}

#[derive(Clone, Debug)]
enum Form {
    Run(usize),
    Repeat { count: usize, stride: i64, inner: Arc<Layout> },
    List(Arc<[Layout]>),
}

/// Equally spaced runs of `bytes` each, never empty.
#[derive(Clone, Copy)]
pub struct Runs {
    pub start: i64,
    pub bytes: usize,
    pub count: usize,
    pub stride: i64,
}

impl Layout {
    pub fn run(bytes: usize) -> Self {
        Self { offset: 0, form: Form::Run(bytes) }
    }

    /// Its offset and size, if it has no gaps.
    pub fn as_run(&self) -> Option<(i64, usize)> {
        match self.form {
            Form::Run(bytes) => Some((self.offset, bytes)),
            _ => None,
        }
    }

    fn is_empty(&self) -> bool {
        matches!(self.form, Form::Run(0))
    }

    pub fn shifted(self, by: i64) -> Self {
        Self { offset: self.offset.wrapping_add(by), ..self }
    }

    pub fn repeated(&self, count: usize, stride: i64) -> Self {
        let form = match &self.form {
            _ if count == 0 || self.is_empty() => return Self::run(0),
            _ if count == 1 => return self.clone(),
            Form::Run(bytes) if *bytes as i64 == stride => Form::Run(bytes * count),
            Form::Repeat { count: each, stride: step, inner }
                if step.checked_mul(*each as i64) == Some(stride) =>
            {
                Form::Repeat { count: count * each, stride: *step, inner: inner.clone() }
            }
            form => {
                let inner = Arc::new(Self { offset: 0, form: form.clone() });
                Form::Repeat { count, stride, inner }
            }
        };
        Self { offset: self.offset, form }
    }

    pub fn list(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut merged: Vec<Self> = Vec::new();
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            match (merged.last_mut(), &part.form) {
                (Some(Self { offset, form: Form::Run(bytes) }), Form::Run(more))
                    if *offset + *bytes as i64 == part.offset =>
                {
                    *bytes += more;
                }
                _ => merged.push(part),
            }
        }
        match merged.len() {
            0 | 1 => merged.pop().unwrap_or(Self::run(0)),
            _ => Self { offset: 0, form: Form::List(merged.into()) },
        }
    }

    /// Gives `visitor` every run, in the order in which they are sent, until it breaks.
    pub fn visit(
        &self,
        base: i64,
        visitor: &mut impl FnMut(Runs) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let start = base.wrapping_add(self.offset);
        match &self.form {
            Form::Run(0) => ControlFlow::Continue(()),
            &Form::Run(bytes) => visitor(Runs { start, bytes, count: 1, stride: 0 }),
            Form::List(parts) => parts.iter().try_for_each(|part| part.visit(start, visitor)),
            &Form::Repeat { count, stride, ref inner } => match &inner.form {
                &Form::Run(bytes) => visitor(Runs { start, bytes, count, stride }),
                // An array of structs. With the loop over its items innermost, runs would be
                // visited out of order.
                Form::List(parts) => (0..count as i64).try_for_each(|at| {
                    let start = start + at * stride;
                    parts.iter().try_for_each(|part| match part.form {
                        Form::Run(bytes) => {
                            visitor(Runs { start: start + part.offset, bytes, count: 1, stride: 0 })
                        }
                        _ => part.visit(start, visitor),
                    })
                }),
                Form::Repeat { .. } => {
                    (0..count as i64).try_for_each(|at| inner.visit(start + at * stride, visitor))
                }
            },
        }
    }
}
