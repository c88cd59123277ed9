//! Finding out that all ranks are idle and no message is under way.
//!
//! Rank 0 asks every rank how many messages it has sent and received, and each answers once it is
//! idle. Two waves in a row with the same, equal totals prove the end. A rank with a task that
//! waits does not answer, so a run that is stuck falls silent, and is reported as a deadlock.

use pcdp::Result;
use serde::{Deserialize, Serialize};

use super::node::kind;
use crate::post::{Letter, Post};

const ROOT: usize = 0;

/// Messages sent and received, by one rank or by several together.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub sent: u64,
    pub received: u64,
}

#[derive(Serialize, Deserialize)]
enum Word {
    Question,
    Answer(Counts),
    End,
}

#[derive(Default)]
pub struct Waves {
    pub own: Counts,
    is_asked: bool,
    has_ended: bool,
    /// On rank 0, the answers that are still to come.
    missing: usize,
    /// The totals of the wave under way, and of the one before.
    totals: Option<Counts>,
    earlier: Option<Counts>,
}

impl Waves {
    pub fn hear(&mut self, post: &Post, letter: &Letter) -> Result<()> {
        match post.value_of(letter)? {
            Word::Question => self.is_asked = true,
            Word::Answer(counts) => {
                let totals = self.totals.get_or_insert_default();
                totals.sent += counts.sent;
                totals.received += counts.received;
                self.missing -= 1;
            }
            Word::End => self.has_ended = true,
        }
        Ok(())
    }

    /// Does an idle rank's part. True if the run has ended.
    pub fn idle(&mut self, post: &Post) -> Result<bool> {
        if std::mem::take(&mut self.is_asked) {
            post.send_value(ROOT, kind::WAVE, &Word::Answer(self.own))?;
        }
        while post.comm.rank() == ROOT && self.missing == 0 && !self.has_ended {
            let totals = self.totals.replace(self.own);
            self.has_ended =
                totals.is_some_and(|it| it.sent == it.received) && totals == self.earlier;
            (self.earlier, self.missing) = (totals, post.comm.size() - 1);
            let word = if self.has_ended { Word::End } else { Word::Question };
            post.others().try_for_each(|rank| post.send_value(rank, kind::WAVE, &word))?;
        }
        Ok(self.has_ended)
    }
}
