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

#[derive(Serialize, Deserialize)]
enum Word {
    Question,
    Answer { sent: u64, received: u64 },
    End,
}

#[derive(Default)]
pub struct Waves {
    pub sent: u64,
    pub received: u64,
    is_asked: bool,
    has_ended: bool,
    /// On rank 0, the answers that are still to come.
    missing: usize,
    /// The totals of the wave under way, and of the one before.
    totals: Option<(u64, u64)>,
    earlier: Option<(u64, u64)>,
}

impl Waves {
    pub fn hear(&mut self, post: &Post, letter: &Letter) -> Result<()> {
        match post.value_of(letter)? {
            Word::Question => self.is_asked = true,
            Word::Answer { sent, received } => {
                self.totals = self.totals.map(|so_far| (so_far.0 + sent, so_far.1 + received));
                self.missing -= 1;
            }
            Word::End => self.has_ended = true,
        }
        Ok(())
    }

    /// Does an idle rank's part. True if the run has ended.
    pub fn idle(&mut self, post: &Post) -> Result<bool> {
        let (sent, received) = (self.sent, self.received);
        if std::mem::take(&mut self.is_asked) {
            post.send_value(ROOT, kind::WAVE, &Word::Answer { sent, received })?;
        }
        while post.comm.rank() == ROOT && self.missing == 0 && !self.has_ended {
            let totals = self.totals.replace((sent, received));
            self.has_ended = totals.is_some_and(|it| it.0 == it.1) && totals == self.earlier;
            (self.earlier, self.missing) = (totals, post.comm.size() - 1);
            let word = if self.has_ended { Word::End } else { Word::Question };
            post.others().try_for_each(|rank| post.send_value(rank, kind::WAVE, &word))?;
        }
        Ok(self.has_ended)
    }
}
