//! One key per record, with no lease. A swap compares the value, since a restore repeats revisions.

mod messages;

use hyper::http::uri::PathAndQuery;

use messages::*;
use prost::Message;
use tickflake::{Entry, Key, Result, Swap};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tonic::{
    Code, Request, Status,
    client::Grpc,
    metadata::{AsciiMetadataValue, MetadataValue},
    transport::Channel,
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
        let grpc = Grpc::new(endpoint.channel(self.tls.as_ref()).await?).max_decoding_message_size(MAX_REPLY_BYTES);
        let mut session = Session { grpc, prefix: self.prefix.clone(), login: self.login.clone(), token: None };
        session.log_in().await?;
        Ok(session)
    }

    /// From its metrics: before 3.6, no call of the API gives the quota.
    async fn space(&self, endpoint: &Endpoint) -> Outcome<Option<(f64, f64)>> {
        let (mut stream, mut reply) = (endpoint.connect(self.tls.as_ref(), Some("http/1.1")).await?, Vec::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await?;
        // A TLS connection may end without a goodbye.
        let _ = stream.take(MAX_REPLY_BYTES as u64).read_to_end(&mut reply).await;
        let reply = text(&reply);
        let metric = |name| reply.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<f64>().ok());
        let space = metric("etcd_mvcc_db_total_size_in_bytes ").zip(metric("etcd_server_quota_backend_bytes "));
        // A negative quota is none.
        Ok(Some(space.ok_or_else(|| Fault::lasting("/metrics does not give it"))?).filter(|&(_, quota)| quota > 0.0))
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
        let folder = self.path(Key::new(namespace, ""));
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
