use std::{future::ready, io};

use hyper_util::rt::TokioIo;
use tonic::transport::{self, Channel};

use super::{Endpoint, Fault, Outcome, Tls};

impl Endpoint {
    /// A channel over one connection. Reconnecting, and to where, is the caller's business.
    pub async fn channel(&self, tls: Option<&Tls>) -> Outcome<Channel> {
        over(self.connect(tls, Some("h2")).await?, &self.to_string()).await
    }
}

pub async fn over(stream: super::Stream, authority: &str) -> Outcome<Channel> {
    let mut stream = Some(TokioIo::new(stream));
    let connector =
        tower::service_fn(move |_| ready(stream.take().ok_or(io::Error::from(io::ErrorKind::ConnectionReset))));
    let connect = async {
        transport::Endpoint::from_shared(format!("http://{authority}"))?.connect_with_connector(connector).await
    };
    connect.await.map_err(|cause| Fault::transport(&cause))
}
