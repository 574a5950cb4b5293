//! TCP connections.

use std::{
    io,
    net::{IpAddr, SocketAddr, ToSocketAddrs},
};

use tickflake::__private::spawn;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    sync::oneshot,
};

use super::{Endpoint, Outcome};

/// A connection, with or without TLS.
pub(crate) type Stream = Box<dyn Duplex>;

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub(crate) async fn dial(endpoint: &Endpoint) -> Outcome<TcpStream> {
    let stream = TcpStream::connect(&*resolve(endpoint).await?).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

pub(crate) async fn resolve(endpoint: &Endpoint) -> io::Result<Vec<SocketAddr>> {
    let Endpoint { host, port } = endpoint.clone();
    match host.parse::<IpAddr>() {
        Ok(address) => Ok(vec![(address, port).into()]),
        Err(_) => in_background(move || (host, port).to_socket_addrs().map(Iterator::collect)).await?,
    }
}

/// As tokio's `spawn_blocking`, on a thread that is sure to start in a forked child.
pub(crate) async fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    let (sender, receiver) = oneshot::channel();
    spawn(c"tickflake-wait", Box::new(move || _ = sender.send(work())))?;
    receiver.await.map_err(io::Error::other)
}
