//! The sieve of Eratosthenes as a chain of actors. Each holds one prime, and passes on the numbers
//! that it does not divide. The last one makes the next, on the next rank.
//!
//!     pcdprun -n 4 target/release/examples/actors_sieve

use pcdp_patterns::{Actor, ActorRef, Actors, Context, Fallible};
use serde::{Deserialize, Serialize};

const LIMIT: u64 = 100;

#[derive(Serialize, Deserialize)]
struct Filter {
    prime: u64,
    next: Option<ActorRef<Filter>>,
}

#[derive(Serialize, Deserialize)]
enum Message {
    Candidate(u64),
    /// Asks for the primes from here on. It cannot overtake a candidate.
    Primes,
}

impl Actor for Filter {
    type Message = Message;
    type Reply = Vec<u64>;

    async fn handle(&mut self, message: Message, actors: &Context<Self>) -> Fallible<Vec<u64>> {
        match (message, self.next) {
            (Message::Candidate(n), _) if n.is_multiple_of(self.prime) => {}
            (Message::Candidate(n), Some(next)) => actors.tell(next, Message::Candidate(n)).await?,
            (Message::Candidate(prime), None) => {
                let rank = (actors.rank() + 1) % actors.size();
                self.next = Some(actors.spawn_on(rank, Filter { prime, next: None }).await?);
            }
            (Message::Primes, None) => return Ok(vec![self.prime]),
            (Message::Primes, Some(next)) => {
                return Ok([vec![self.prime], actors.ask(next, Message::Primes).await?].concat());
            }
        }
        Ok(Vec::new())
    }
}

fn main() -> pcdp::Result<()> {
    let world = pcdp::init()?;
    Actors::new(&world).hosting::<Filter>().run(async |actors| {
        if actors.rank() == 0 {
            let first = actors.spawn(Filter { prime: 2, next: None });
            for n in 3..LIMIT {
                actors.tell(first, Message::Candidate(n)).await?;
            }
            println!("{:?}", actors.ask(first, Message::Primes).await?);
        }
        Ok(())
    })
}
