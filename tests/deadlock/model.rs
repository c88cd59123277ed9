//! MPI's semantics for [`Program`]s, by brute force. It shares nothing with the runtime or the
//! monitor: it has no frames and no wait-for graph, only the standard's rule for which send may
//! match which receive, applied in every order.

use std::collections::{BTreeSet, HashSet};

use crate::program::{Op, Pattern, Program, Seen};

/// Every way in which a program can end.
#[derive(Debug, Default)]
pub struct Endings {
    /// What each rank saw, for each way to finish.
    pub finishes: BTreeSet<Vec<Seen>>,
    /// The ranks that are left waiting, for each way not to.
    pub deadlocks: BTreeSet<Vec<usize>>,
}

impl Endings {
    /// Whether these ranks can all be left waiting. Others may be too, once they get that far.
    pub fn allows(&self, stuck: &[usize]) -> bool {
        self.deadlocks.iter().any(|waiting| stuck.iter().all(|rank| waiting.contains(rank)))
    }
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Rank {
    /// The step that it is in. That one and all before it have started.
    step: usize,
    /// For each step that has been matched, the rank that sent the message.
    matched: Vec<Option<usize>>,
    seen: Seen,
}

struct Model<'a> {
    program: &'a Program,
    buffered: bool,
}

pub fn endings(program: &Program, buffered: bool) -> Endings {
    let model = Model { program, buffered };
    let start = |ops: &Vec<Op>| Rank { matched: vec![None; ops.len()], ..Rank::default() };
    let mut todo: Vec<Vec<Rank>> = vec![program.iter().map(start).collect()];
    let (mut visited, mut endings) = (HashSet::new(), Endings::default());
    while let Some(mut ranks) = todo.pop() {
        while (0..ranks.len()).any(|rank| model.return_from_call(&mut ranks, rank)) {}
        if !visited.insert(ranks.clone()) {
            continue;
        }
        let before = todo.len();
        for rank in 0..ranks.len() {
            model.matches(&ranks, rank, &mut todo);
            model.wait_any(&ranks, rank, &mut todo);
        }
        if todo.len() == before {
            let waiting = (0..ranks.len()).filter(|&rank| ranks[rank].step < program[rank].len());
            match waiting.collect::<Vec<_>>() {
                waiting if !waiting.is_empty() => endings.deadlocks.insert(waiting),
                _ => endings.finishes.insert(ranks.into_iter().map(|rank| rank.seen).collect()),
            };
        }
    }
    endings
}

fn accepts(pattern: Pattern, source: usize, tag: u32) -> bool {
    pattern.source.is_none_or(|it| it == source) && pattern.tag.is_none_or(|it| it == tag)
}

impl Model<'_> {
    fn started(&self, ranks: &[Rank], rank: usize) -> impl Iterator<Item = (usize, Op)> {
        self.program[rank].iter().copied().enumerate().take(ranks[rank].step + 1)
    }

    fn unmatched(&self, ranks: &[Rank], rank: usize) -> impl Iterator<Item = (usize, Op)> {
        self.started(ranks, rank).filter(move |&(step, _)| ranks[rank].matched[step].is_none())
    }

    /// What the rank sees of a step, once that step is complete.
    fn result(&self, ranks: &[Rank], rank: usize, step: usize) -> Option<(usize, usize)> {
        match self.program[rank][step] {
            Op::SendEager(..) | Op::Isend(..) if self.buffered => Some((step, rank)),
            _ => Some((step, ranks[rank].matched[step]?)),
        }
    }

    /// The result, if any, of each request that no wait has taken.
    fn requests(&self, ranks: &[Rank], rank: usize) -> Vec<Option<(usize, usize)>> {
        (self.started(ranks, rank))
            .filter(|(_, op)| matches!(op, Op::Isend(..) | Op::Irecv(_)))
            .filter(|(step, _)| ranks[rank].seen.iter().all(|(taken, _)| taken != step))
            .map(|(step, _)| self.result(ranks, rank, step))
            .collect()
    }

    /// Moves a rank past a call that can return in only one way, if it is in one.
    fn return_from_call(&self, ranks: &mut [Rank], rank: usize) -> bool {
        let step = ranks[rank].step;
        let barriers =
            |rank| self.started(ranks, rank).filter(|it| matches!(it.1, Op::Barrier)).count();
        let seen: Option<Seen> = match self.program[rank].get(step) {
            None => None,
            Some(Op::Isend(..) | Op::Irecv(_) | Op::Pause) => Some(Vec::new()),
            Some(Op::Send(..) | Op::SendEager(..)) => {
                self.result(ranks, rank, step).map(|_| Vec::new())
            }
            Some(Op::Recv(_) | Op::Probe(_)) => self.result(ranks, rank, step).map(|it| vec![it]),
            Some(Op::WaitAll) => self.requests(ranks, rank).into_iter().collect(),
            Some(Op::WaitAny) => self.requests(ranks, rank).is_empty().then(Vec::new),
            Some(Op::Barrier) => {
                (0..ranks.len()).all(|other| barriers(other) >= barriers(rank)).then(Vec::new)
            }
        };
        let Some(seen) = seen else { return false };
        ranks[rank].seen.extend(seen);
        ranks[rank].step += 1;
        true
    }

    fn wait_any(&self, ranks: &[Rank], rank: usize, next: &mut Vec<Vec<Rank>>) {
        if let Some(Op::WaitAny) = self.program[rank].get(ranks[rank].step) {
            for result in self.requests(ranks, rank).into_iter().flatten() {
                let mut after = ranks.to_vec();
                after[rank].seen.push(result);
                after[rank].step += 1;
                next.push(after);
            }
        }
    }

    /// A send matches a receive if neither would overtake an earlier one that also fits.
    fn matches(&self, ranks: &[Rank], rank: usize, next: &mut Vec<Vec<Rank>>) {
        let mut earlier: Vec<Pattern> = Vec::new();
        for (step, op) in self.unmatched(ranks, rank) {
            let (Op::Recv(pattern) | Op::Irecv(pattern) | Op::Probe(pattern)) = op else {
                continue;
            };
            for source in 0..ranks.len() {
                let first = self.unmatched(ranks, source).find_map(|(send, op)| match op {
                    Op::Send(to, tag) | Op::SendEager(to, tag) | Op::Isend(to, tag) => {
                        (to == rank && accepts(pattern, source, tag)).then_some((send, tag))
                    }
                    _ => None,
                });
                if let Some((send, tag)) = first
                    && !earlier.iter().any(|&other| accepts(other, source, tag))
                {
                    let mut after = ranks.to_vec();
                    after[rank].matched[step] = Some(source);
                    if !matches!(op, Op::Probe(_)) {
                        after[source].matched[send] = Some(source);
                    }
                    next.push(after);
                }
            }
            earlier.push(pattern);
        }
    }
}
