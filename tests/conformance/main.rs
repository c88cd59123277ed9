//! What the library promises, checked alike over every transport and several sizes of job.
//!
//! Starting a job costs more than most checks, so one job runs a whole module's checks in turn.

/// Functions with their names, so that a failure says which one it was in.
macro_rules! checks {
    ($($check:ident),* $(,)?) => { &[$((stringify!($check), $check)),*] };
}

mod bad_input;
mod collectives;
mod handover;
mod limits;
mod messages;
mod objects;
mod ordering;
mod other_launchers;
mod other_users;
mod progress;
mod requests;
mod scopes;
mod sizes;
mod suite;
mod threads;
