//! The `tickflake` binary, as real processes.
#![cfg(unix)]

#[cfg(target_os = "linux")]
mod clock_steps;
mod issuing;
mod reading;
mod sandbox;
mod settings;
mod stopping;
