//! Sockets, TLS and tokens, and the limits on connections.

mod connection;
mod credentials;
mod exchange;
mod gate;
mod listener;

pub(crate) use credentials::Credentials;
pub(crate) use gate::Gate;
pub(crate) use listener::Listener;
