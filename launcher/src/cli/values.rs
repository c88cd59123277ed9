//! The values that options take.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::str::FromStr;
use std::time::Duration;

use clap::ValueEnum;
use pcdp_protocol::MAX_RANKS;

/// Over thirty years, and short enough to add to any instant.
const MAX_SECONDS: f64 = 1e9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Binding {
    None,
    Core,
    Hwthread,
    #[value(alias = "package")]
    Socket,
    Numa,
}

/// The value of `--map-by`, with the additions that Open MPI's has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mapping {
    pub by_node: bool,
    /// From `ppr:N:node`.
    pub per_host: Option<usize>,
    /// From `:PE=N`.
    pub cpus_per_rank: Option<usize>,
}

impl FromStr for Mapping {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_ascii_lowercase();
        let mut mapping = Self::default();
        let fields: Vec<&str> = text.split(':').collect();
        let modifiers = match fields.as_slice() {
            ["slot" | "core" | "hwthread" | "", modifiers @ ..] => modifiers,
            ["node", modifiers @ ..] => {
                mapping.by_node = true;
                modifiers
            }
            ["ppr", ranks, "node", modifiers @ ..] => {
                mapping.per_host = Some(count(ranks)?);
                modifiers
            }
            _ => return Err("expected slot, node or ppr:N:node".into()),
        };
        for &modifier in modifiers.iter().filter(|&&modifier| modifier != "oversubscribe") {
            let cpus =
                modifier.strip_prefix("pe=").ok_or("only :PE=N and :OVERSUBSCRIBE can follow")?;
            mapping.cpus_per_rank = Some(count(cpus)?);
        }
        Ok(mapping)
    }
}

pub fn count(text: &str) -> Result<usize, String> {
    let count = text.parse().ok().filter(|count| (1..=MAX_RANKS).contains(count));
    count.ok_or_else(|| format!("expected a whole number from 1 to {MAX_RANKS}"))
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=MAX_SECONDS).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "expected seconds, such as 30 or 0.5".into())
}

/// Seconds, long enough to send several signs of life in.
pub fn period(text: &str) -> Result<Duration, String> {
    let period = Some(seconds(text)?).filter(|&period| period >= Duration::from_millis(100));
    period.ok_or_else(|| "expected at least 0.1 seconds".into())
}

pub fn bytes(text: &str) -> Result<usize, String> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text).ok();
    let bytes = bytes.and_then(|bytes| bytes.try_into().ok());
    bytes.ok_or_else(|| "expected a size, such as 65536, 64K or 1G".into())
}

/// `NAME` or `NAME=VALUE`.
pub fn variable(text: OsString) -> Result<(OsString, Option<OsString>), &'static str> {
    let mut halves = text.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    let name = halves.next().filter(|name| !name.is_empty()).ok_or("expected a variable's name")?;
    Ok((name.to_owned(), halves.next().map(OsStr::to_owned)))
}
