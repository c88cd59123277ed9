//! The environment variables that `pcdprun` sets for each rank.

/// The rank's number in the job.
pub const RANK: &str = "PCDP_RANK";
/// The number of ranks in the job.
pub const SIZE: &str = "PCDP_SIZE";
/// The name of the abstract Unix socket on which the rank reaches its launcher.
pub const LAUNCHER: &str = "PCDP_LAUNCHER";
/// The rank's number among the ranks on its host.
pub const LOCAL_RANK: &str = "PCDP_LOCAL_RANK";
/// The number of ranks on its host.
pub const LOCAL_SIZE: &str = "PCDP_LOCAL_SIZE";
/// Set if the rank's standard error, which is a pipe, leads straight to a terminal.
pub const TERMINAL: &str = "PCDP_TERMINAL";
