//! Producers and a slow consumer. The consumer's mailbox is the bounded buffer: a producer that is
//! four items ahead waits in `tell`.
//!
//!     pcdprun -n 4 target/release/examples/actors_bounded_buffer

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use pcdp_patterns::{Actor, Actors, Context, Fallible};

const ITEMS: u64 = 20;

struct Consumer {
    total: Rc<Cell<u64>>,
}

impl Actor for Consumer {
    type Message = u64;
    type Reply = ();
    const MAILBOX: usize = 4;

    async fn handle(&mut self, item: u64, _: &Context<Self>) -> Fallible {
        std::thread::sleep(Duration::from_micros(100));
        self.total.update(|total| total + item);
        Ok(())
    }
}

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    let total = Rc::new(Cell::new(0));

    Actors::new(&world).run(async |actors| {
        if actors.rank() == 0 {
            actors.register("consumer", actors.spawn(Consumer { total: total.clone() }))?;
        }
        let consumer = actors.find::<Consumer>("consumer").await?;
        for item in 1..=ITEMS {
            actors.tell(consumer, item).await?;
        }
        Ok(())
    })?;

    // The run has ended, so every item has been consumed.
    if world.rank() == 0 {
        println!("the items of {} producers add up to {}", world.size(), total.get());
    }
    Ok(())
}
