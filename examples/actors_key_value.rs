//! A key-value server with several threads. Rank 0's threads each run an actor on one shared table,
//! and every rank has a client thread for each. A method's error comes back to its caller.
//!
//!     pcdprun -n 4 target/release/examples/actors_key_value

use std::collections::HashMap;
use std::sync::{Arc, RwLock};

use pcdp::{Comm, Threading};
use pcdp_patterns::{Actor, Actors, Context, Fallible};
use serde::{Deserialize, Serialize};

const THREADS: usize = 3;
const KEYS: u64 = 50;

#[derive(Clone, Default)]
struct Server(Arc<RwLock<HashMap<String, u64>>>);

#[derive(Serialize, Deserialize)]
enum Method {
    Add(String, u64),
    Get(String),
}

impl Actor for Server {
    type Message = Method;
    type Reply = u64;

    async fn handle(&mut self, method: Method, _: &Context<Self>) -> Fallible<u64> {
        match method {
            Method::Add(key, more) => {
                let mut table = self.0.write().unwrap();
                Ok(*table.entry(key).and_modify(|value| *value += more).or_insert(more))
            }
            Method::Get(key) => {
                let value = self.0.read().unwrap().get(&key).copied();
                Ok(value.ok_or_else(|| format!("there is no key {key:?}"))?)
            }
        }
    }
}

fn serve_and_call(comm: &Comm, server: Server) -> pcdp::Result<()> {
    Actors::new(comm).run(async |actors| {
        if actors.rank() == 0 {
            actors.register("server", actors.spawn(server))?;
        }
        let server = actors.find::<Server>("server").await?;
        for key in 0..KEYS {
            actors.ask(server, Method::Add(format!("key {key}"), 1)).await?;
        }
        Ok(())
    })
}

fn main() -> pcdp::Result<()> {
    let world = pcdp::init_with(Threading::Multiple)?;
    let server = Server::default();

    // A run is a collective, so each thread has a communicator of its own.
    let mut threads = Vec::new();
    for _ in 0..THREADS {
        let (comm, server) = (world.dup()?.share()?, server.clone());
        threads.push(std::thread::spawn(move || serve_and_call(&comm, server)));
    }
    threads.into_iter().try_for_each(|thread| thread.join().expect("the thread has panicked"))?;

    Actors::new(&world).run(async |actors| {
        if actors.rank() == 0 {
            actors.register("server", actors.spawn(server))?;
        }
        if actors.rank() == actors.size() - 1 {
            let server = actors.find::<Server>("server").await?;
            for key in ["key 7", "key 99"] {
                match actors.ask(server, Method::Get(key.into())).await {
                    Ok(value) => println!("{key} is {value}"),
                    Err(error) => println!("{error}"),
                }
            }
        }
        Ok(())
    })
}
