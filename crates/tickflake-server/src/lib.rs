//! The service behind `tickflake serve`: HTTP and gRPC on one port.
//!
//! Its routes and its .proto are stable. This Rust interface is for the command line alone.

mod front;
mod grpc;
mod http;
mod metrics;
mod net;
mod options;
mod page;
mod refusal;
mod run;
mod service;

#[doc(hidden)]
pub use {options::Options, run::serve};
