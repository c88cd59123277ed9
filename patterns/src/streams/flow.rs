//! Back-pressure between one sender and one receiver. Each item is a message, so none waits for a
//! batch to fill. The receiver gives credit for what it has used, and the sender waits for it.

use std::time::{Duration, Instant};

use pcdp::Result;

use crate::post::{Letter, Post};

/// The bytes that may be under way. One item may be of any size.
const WINDOW: usize = 256 << 10;
/// What each item counts for beside its bytes.
const ITEM_BYTES: usize = 256;

/// The tags of a stream's messages.
pub mod tag {
    /// From the sender: no more items come.
    pub const END: u32 = 0;
    /// From the receiver: so many bytes have been used.
    pub const CREDIT: u32 = 1;
    /// From the receiver: something has failed, and there is no point in sending more.
    pub const STOP: u32 = 2;
    /// From the receiver: its answer to `END`, and its last word.
    pub const DONE: u32 = 3;
    /// An item, with this tag or a higher one.
    pub const ITEM: u32 = 4;
}

/// Says when a sender that has not had to wait should look for messages. A look can cost a system
/// call, and ends the gathering of items into one write.
pub struct Lookout {
    pause: Duration,
    last: Instant,
}

impl Lookout {
    const PAUSE: Duration = Duration::from_micros(50);

    /// In a steered job it is always time, so that a schedule does not depend on a clock.
    pub fn new(post: &Post) -> Self {
        let is_steered = post.comm.raw(post.call).is_steered();
        Self { pause: if is_steered { Duration::ZERO } else { Self::PAUSE }, last: Instant::now() }
    }

    pub fn is_due(&self) -> bool {
        self.last.elapsed() >= self.pause
    }

    pub fn has_looked(&mut self) {
        self.last = Instant::now();
    }
}

/// The sender's end.
#[derive(Clone, Default)]
pub struct Outlet {
    under_way: usize,
}

impl Outlet {
    pub fn is_full(&self) -> bool {
        self.under_way >= WINDOW
    }

    pub fn send(&mut self, post: &Post, dest: usize, tag: u32, item: &[u8]) -> Result<()> {
        self.under_way += item.len() + ITEM_BYTES;
        post.stream(dest, tag, item)
    }

    pub fn take_credit(&mut self, post: &Post, credit: &Letter) -> Result<()> {
        self.under_way -= post.value_of::<usize>(credit)?;
        Ok(())
    }
}

/// The receiver's end.
#[derive(Clone, Default)]
pub struct Inlet {
    owed: usize,
}

impl Inlet {
    /// Notes that an item has been used.
    pub fn used(&mut self, post: &Post, item: &Letter) -> Result<()> {
        self.owed += item.body.bytes().len() + ITEM_BYTES;
        if self.owed < WINDOW / 4 {
            return Ok(());
        }
        post.send_value(item.source, tag::CREDIT, &std::mem::take(&mut self.owed))
    }
}
