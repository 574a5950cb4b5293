//! The `tickflake` binary, as real processes.
#![cfg(target_os = "linux")]

mod clock_steps;
#[cfg(feature = "default")]
mod init;
mod issuing;
mod reading;
mod sandbox;
mod settings;
mod stopping;
