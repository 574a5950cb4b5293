//! Unique, time-ordered 64-bit IDs (the Snowflake family), with no coordination per ID.
//!
//! ```
//! use tickflake::{Directory, Generator};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path();
//! let generator = Generator::builder().store(Directory::open(path)?).build()?;
//! let (first, second) = (generator.next_id()?, generator.next_id()?);
//! assert!(first < second);
//! assert_eq!(generator.layout().decode(first).node(), 0);
//! # Ok::<(), tickflake::Error>(())
//! ```
//!
//! # The guarantee
//!
//! Among generators that share a store and a namespace, no ID is issued twice, whatever clocks,
//! pauses, crashes and forks do, as long as the store keeps the writes it acknowledged. A
//! [`Generator`] reserves a node number for a window of ticks in its [`Store`] before it uses any
//! of them.
//!
//! A [`Directory`] covers one host; the `tickflake-stores` crate has stores for a fleet. Generators
//! on different stores stay apart only if their node numbers do not overlap.
//!
//! # Features
//!
//! - `serde`: [`Id`] is written as a string, and read from a string or an integer.
//! - `sqlx`: [`Id`] is a BIGINT.

#[doc(hidden)]
pub mod __private;
mod bits;
mod config;
mod engine;
mod error;
mod format;
mod generator;
mod id;
mod layout;
mod namespace;
mod platform;
mod protocol;
mod record;
#[cfg(test)]
mod simulator;
mod store;
mod time;

pub use config::{Builder, ClockFault, NodeSource};
pub use engine::Status;
pub use error::{Error, ErrorKind, Result};
pub use format::{Encoded, Format};
pub use generator::{Clock, Cursor, Generator};
pub use id::Id;
pub use layout::{Decoded, Field, Layout};
pub use namespace::{NodeStatus, Survey};
pub use store::{Directory, Entry, Key, Memory, Scope, Store, Swap};
pub use time::Timestamp;
