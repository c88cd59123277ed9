//! The hosts of a job: read from a list, a file or a Slurm allocation, and filled with ranks.
//!
//! The parsers are pure functions, whose time and memory are linear in their input and result.

mod file;
mod local;
pub(crate) mod placement;
pub(crate) mod roster;
mod slurm;

pub use file::{MAX_FILE_BYTES, parse_file, parse_list};
pub use slurm::parse_allocation;

/// The longest name of a host, with its `user@`.
pub const MAX_NAME_BYTES: usize = 320;

/// The most entries that a list, a file or an allocation may have.
pub const MAX_ENTRIES: usize = 1 << 17;

/// One mention of a host. A host may have several, whose slots add up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// A name or an address, perhaps after `user@`.
    pub name: String,
    /// How many ranks it takes before the next entry gets any.
    pub slots: usize,
    /// How many ranks it takes at most, when there are more ranks than slots.
    pub max_slots: Option<usize>,
}

/// Refuses what ssh or srun could take for anything but a host.
fn check_name(name: &str) -> Result<(), String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-:%".contains(c);
    let is_word =
        |word: &str| !word.is_empty() && !word.starts_with('-') && word.chars().all(is_plain);
    if name.len() <= MAX_NAME_BYTES && name.split('@').all(is_word) {
        Ok(())
    } else {
        Err(format!("{} is not a host name", excerpt(name)))
    }
}

/// Text for a message: quoted, with nothing invisible, and short.
fn excerpt(text: &str) -> String {
    let start: String = text.chars().take(60).collect();
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}
