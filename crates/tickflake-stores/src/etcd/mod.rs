//! One key per record, with no lease. A swap compares the value, since a restore repeats revisions.

mod messages;

use std::{future::ready, io};

use hyper::http::uri::PathAndQuery;
use hyper_util::rt::TokioIo;
use messages::*;
use prost::Message;
use tickflake::{Entry, Key, Result, Swap};
use tonic::{
    Code, Request, Status,
    client::Grpc,
    metadata::{AsciiMetadataValue, MetadataValue},
    transport::{self, Channel},
};
use tonic_prost::ProstCodec;

use crate::network::{Backend, Connection, Endpoint, Fault, Outcome, Tls, Url, swapped_if, text};

/// Enough to list 65,536 node numbers.
const MAX_REPLY_BYTES: usize = 64 << 20;

pub(crate) struct Etcd {
    endpoints: Vec<Endpoint>,
    prefix: String,
    login: Option<(String, String)>,
    tls: Option<Tls>,
}

impl Backend for Etcd {
    type Connection = Session;

    const UNCHECKED: Option<&str> = Some("fsync on (the default)");

    fn configure(url: &mut Url) -> Result<Self> {
        let prefix = url.root();
        Ok(Self { endpoints: url.endpoints(2379), prefix, login: url.take_login()?, tls: Tls::configure(url, false)? })
    }

    fn endpoints(&self) -> &[Endpoint] {
        &self.endpoints
    }

    async fn connect(&self, endpoint: &Endpoint) -> Outcome<Session> {
        // The channel gets this one stream. Reconnecting, and to where, is the worker's business.
        let mut stream = Some(TokioIo::new(endpoint.connect(self.tls.as_ref(), Some("h2")).await?));
        let connector =
            tower::service_fn(move |_| ready(stream.take().ok_or(io::Error::from(io::ErrorKind::ConnectionReset))));
        let connect = async {
            transport::Endpoint::from_shared(format!("http://{endpoint}"))?.connect_with_connector(connector).await
        };
        let grpc = Grpc::new(connect.await.map_err(|cause| Fault::transport(&cause))?)
            .max_decoding_message_size(MAX_REPLY_BYTES);
        let mut session = Session { grpc, prefix: self.prefix.clone(), login: self.login.clone(), token: None };
        session.log_in().await?;
        Ok(session)
    }
}

pub(crate) struct Session {
    grpc: Grpc<Channel>,
    prefix: String,
    login: Option<(String, String)>,
    token: Option<AsciiMetadataValue>,
}

impl Session {
    async fn log_in(&mut self) -> Outcome<()> {
        let Some((name, password)) = self.login.clone() else { return Ok(()) };
        self.token = None;
        let reply = self.send("/etcdserverpb.Auth/Authenticate", AuthenticateRequest { name, password }).await;
        let AuthenticateResponse { token } = reply.map_err(fault)?;
        self.token = Some(token.parse().map_err(|_| Fault::passing("etcd sent an unusable token"))?);
        Ok(())
    }

    async fn call<R: Message + Default + 'static>(
        &mut self,
        method: &'static str,
        message: impl Message + Clone + 'static,
    ) -> Outcome<R> {
        match self.send(method, message.clone()).await {
            // The token has expired. The request was turned away, so even a write can be sent again.
            Err(status) if status.code() == Code::Unauthenticated => {
                self.log_in().await?;
                self.send(method, message).await.map_err(fault)
            }
            reply => reply.map_err(fault),
        }
    }

    async fn send<R: Message + Default + 'static>(
        &mut self,
        method: &'static str,
        message: impl Message + 'static,
    ) -> Result<R, Status> {
        let mut request = Request::new(message);
        // A member that is cut off from its leader then refuses at once.
        request.metadata_mut().insert("hasleader", MetadataValue::from_static("true"));
        if let Some(token) = &self.token {
            request.metadata_mut().insert("token", token.clone());
        }
        self.grpc.ready().await.map_err(|cause| Status::from_error(cause.into()))?;
        Ok(self.grpc.unary(request, PathAndQuery::from_static(method), ProstCodec::default()).await?.into_inner())
    }

    async fn range(&mut self, key: String, range_end: String) -> Outcome<Vec<KeyValue>> {
        let request = RangeRequest { key: key.into(), range_end: range_end.into() };
        Ok(self.call::<RangeResponse>("/etcdserverpb.KV/Range", request).await?.kvs)
    }

    fn path(&self, key: Key<'_>) -> String {
        format!("{}/{}/{}", self.prefix, key.namespace, key.name)
    }
}

impl Connection for Session {
    async fn get(&mut self, key: Key<'_>) -> Outcome<Option<Entry>> {
        Ok(self.range(self.path(key), String::new()).await?.pop().map(|found| Entry::unversioned(text(&found.value))))
    }

    async fn list(&mut self, namespace: &str) -> Outcome<Vec<(String, Entry)>> {
        let folder = self.path(Key { namespace, name: "" });
        // '0' is the byte after '/'.
        let found = self.range(folder.clone(), format!("{}/{namespace}0", self.prefix)).await?;
        let record = |found: &KeyValue| {
            Some((text(found.key.strip_prefix(folder.as_bytes())?), Entry::unversioned(text(&found.value))))
        };
        Ok(found.iter().filter_map(record).collect())
    }

    async fn swap(&mut self, key: Key<'_>, expected: Option<&Entry>, value: &str) -> Outcome<Swap> {
        let key: Vec<u8> = self.path(key).into();
        let compare = Compare {
            target: if expected.is_some() { COMPARE_VALUE } else { COMPARE_CREATE_REVISION },
            key: key.clone(),
            create_revision: expected.is_none().then_some(0),
            value: expected.map(|entry| entry.value.clone().into()),
        };
        let put = RequestOp { request_put: Some(PutRequest { key, value: value.into() }) };
        let reply: TxnResponse =
            self.call("/etcdserverpb.KV/Txn", TxnRequest { compare: vec![compare], success: vec![put] }).await?;
        Ok(swapped_if(reply.succeeded, value))
    }
}

fn fault(status: Status) -> Fault {
    if let Some(cause) = std::error::Error::source(&status) {
        return Fault::transport(cause);
    }
    match status.code() {
        Code::InvalidArgument | Code::PermissionDenied | Code::FailedPrecondition => Fault::denied(status.message()),
        Code::ResourceExhausted if status.message().contains("space") => {
            Fault::lasting(format_args!("{}; compact and defragment etcd, then disarm its alarm", status.message()))
        }
        _ => Fault::passing(status.message()),
    }
}
