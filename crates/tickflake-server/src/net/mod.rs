//! Sockets, TLS and tokens, and the limits on connections.

mod connection;
mod credentials;
mod listener;

pub(crate) use connection::Gate;
pub(crate) use credentials::Credentials;
pub(crate) use listener::Listener;
