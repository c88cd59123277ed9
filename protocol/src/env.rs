//! The environment variables that `pcdprun` sets for each rank.

/// The rank's number in the job.
pub const RANK: &str = "PCDP_RANK";
/// The number of ranks in the job.
pub const SIZE: &str = "PCDP_SIZE";
/// The name of the abstract Unix socket on which the rank reaches its launcher.
pub const LAUNCHER: &str = "PCDP_LAUNCHER";
