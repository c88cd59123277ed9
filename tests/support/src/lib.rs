//! Runs whole jobs for the tests.
