//! Runs the examples under the launcher, and checks what they print.

mod basics;
