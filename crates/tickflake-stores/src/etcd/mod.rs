//! One key per record, with no lease. A swap compares the value, since a restore repeats revisions.

mod messages;

use std::{
    iter::zip,
    time::{Duration, Instant},
};

use hyper::{Method, Response, body::Bytes, http::uri::PathAndQuery};
use messages::*;
use prost::Message;
use tickflake::{Entry, Error, ErrorKind, Key, Result, Swap, raw::Write};
use tickflake_transport::{Endpoint, Fault, Outcome, Password, Tls, Url, equal_share, grpc, with_deadline};
use tonic::{
    Code, Request, Status,
    client::Grpc,
    metadata::{AsciiMetadataValue, MetadataValue},
    transport::Channel,
};
use tonic_prost::ProstCodec;

use crate::{
    examination::Space,
    network::{
        Backend, ClockReading, Connection, LOOSE_CLOCK, PAGE_SIZE, Page,
        http::{Http, date_of},
        swapped_if, text,
    },
};

/// Enough for the keys of a million records.
const MAX_REPLY_BYTES: usize = 64 << 20;
/// A proxy that passes only gRPC may never answer plain HTTP.
const CLOCK_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct Etcd {
    endpoints: Vec<Endpoint>,
    prefix: String,
    login: Option<(String, Password)>,
    tls: Option<Tls>,
}

impl Backend for Etcd {
    type Connection = Session;

    const UNCHECKED: Option<&str> = Some("fsync on (the default)");
    const CLOCK_TOLERANCE: Duration = LOOSE_CLOCK;

    fn configure(url: &mut Url) -> Result<Self> {
        let prefix = url.root();
        Ok(Self { endpoints: url.endpoints(2379), prefix, login: url.take_login()?, tls: Tls::configure(url, false)? })
    }

    fn endpoints(&self) -> &[Endpoint] {
        &self.endpoints
    }

    async fn connect(&self, endpoint: &Endpoint) -> Outcome<Session> {
        let grpc =
            Grpc::new(grpc::connect(endpoint, self.tls.as_ref()).await?).max_decoding_message_size(MAX_REPLY_BYTES);
        let mut session = Session {
            grpc,
            endpoint: endpoint.clone(),
            tls: self.tls.clone(),
            prefix: self.prefix.clone(),
            login: self.login.clone(),
            token: None,
        };
        session.log_in().await?;
        Ok(session)
    }

    /// From its metrics: before 3.6, no call of the API gives the quota.
    async fn space(&self, endpoint: &Endpoint) -> Outcome<Option<Space>> {
        let reply = text(http_get(endpoint, self.tls.as_ref(), "/metrics").await?.body());
        let metric = |name| {
            let value = reply.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<f64>().ok());
            value.ok_or_else(|| Fault::from(Error::new(ErrorKind::Store, "/metrics does not give it")))
        };
        let (used, quota) = (metric("etcd_mvcc_db_total_size_in_bytes ")?, metric("etcd_server_quota_backend_bytes ")?);
        // A negative quota is none.
        Ok((quota > 0.0).then_some(Space { used, quota }))
    }
}

/// etcd serves plain HTTP on the same port as gRPC, and asks no password for it.
async fn http_get(endpoint: &Endpoint, tls: Option<&Tls>, path: &str) -> Outcome<Response<Bytes>> {
    let mut http = Http::connect(endpoint, tls).await?;
    http.send(http.request(Method::GET, path), String::new()).await
}

pub(crate) struct Session {
    grpc: Grpc<Channel>,
    endpoint: Endpoint,
    tls: Option<Tls>,
    prefix: String,
    login: Option<(String, Password)>,
    token: Option<AsciiMetadataValue>,
}

impl Session {
    async fn log_in(&mut self) -> Outcome<()> {
        let Some((name, password)) = self.login.clone() else { return Ok(()) };
        self.token = None;
        let request = AuthenticateRequest { name, password: password.read() };
        let AuthenticateResponse { token } = match self.send("/etcdserverpb.Auth/Authenticate", request).await {
            // Clients get their credentials before `auth enable`, so that it stops none of them.
            Err(status) if status.message().ends_with("authentication is not enabled") => return Ok(()),
            reply => reply.map_err(fault)?,
        };
        self.token = Some(token.parse().map_err(|_| Fault::transient("etcd sent an unusable token"))?);
        Ok(())
    }

    async fn call<R: Message + Default + 'static>(
        &mut self,
        method: &'static str,
        message: impl Message + Clone + 'static,
    ) -> Outcome<R> {
        match self.send(method, message.clone()).await {
            // The request was turned away, so even a write can be sent again.
            Err(status) if needs_new_token(&status) => {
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

    async fn range(&mut self, request: RangeRequest) -> Outcome<RangeResponse> {
        self.call("/etcdserverpb.KV/Range", request).await
    }

    /// The keys under `folder`, without that part, and their values. They start at `request.key`, if that is set.
    async fn children(&mut self, folder: &str, mut request: RangeRequest) -> Outcome<Page<Vec<u8>>> {
        let start = format!("{folder}/").into_bytes();
        request.key = request.key.max(start.clone());
        // '0' is the byte after '/'.
        request.range_end = format!("{folder}0").into();
        let RangeResponse { kvs, more } = self.range(request).await?;
        let child = |found: &KeyValue| Some((text(found.key.strip_prefix(&start[..])?), entry(found)));
        let next = kvs.last().filter(|_| more).map(|last| [&last.key[..], &[0]].concat());
        Ok(Page { records: kvs.iter().filter_map(child).collect(), next })
    }

    /// Does all of `success` if all of `compare` hold, and otherwise nothing.
    async fn transact(&mut self, compare: Vec<Compare>, success: Vec<RequestOp>) -> Outcome<TxnResponse> {
        self.call("/etcdserverpb.KV/Txn", TxnRequest { compare, success }).await
    }

    /// Returns whether the records were as expected.
    async fn put_all_or_none(&mut self, writes: &[Write<'_>]) -> Outcome<bool> {
        let put = |write: &Write<'_>| RequestOp {
            request_put: Some(PutRequest { key: self.path(write.key), value: write.value.into() }),
            ..RequestOp::default()
        };
        let (compare, puts) =
            writes.iter().map(|write| (self.is_unchanged(write.key, write.expected), put(write))).unzip();
        Ok(self.transact(compare, puts).await?.succeeded)
    }

    fn is_unchanged(&self, key: Key<'_>, expected: Option<&Entry>) -> Compare {
        Compare {
            target: if expected.is_some() { COMPARE_VALUE } else { COMPARE_CREATE_REVISION },
            key: self.path(key),
            create_revision: expected.is_none().then_some(0),
            value: expected.map(|entry| entry.value.clone().into()),
        }
    }

    fn read_of(&self, key: Key<'_>) -> RangeRequest {
        RangeRequest { key: self.path(key), ..RangeRequest::default() }
    }

    fn path(&self, key: Key<'_>) -> Vec<u8> {
        format!("{}/{}/{}", self.prefix, key.namespace, key.name).into()
    }
}

fn entry(found: &KeyValue) -> Entry {
    Entry::unversioned(text(&found.value))
}

impl Connection for Session {
    /// The key to start at.
    type Cursor = Vec<u8>;

    async fn get(&mut self, key: Key<'_>) -> Outcome<Option<Entry>> {
        Ok(self.range(self.read_of(key)).await?.kvs.first().map(entry))
    }

    async fn get_batch(&mut self, keys: &[Key<'_>]) -> Outcome<Vec<Option<Entry>>> {
        let read = |&key| RequestOp { request_range: Some(self.read_of(key)), ..RequestOp::default() };
        let replies = self.transact(Vec::new(), keys.iter().map(read).collect()).await?.responses;
        Ok(replies.iter().map(|reply| reply.response_range.as_ref()?.kvs.first().map(entry)).collect())
    }

    async fn list_page(&mut self, namespace: &str, from: Option<&Vec<u8>>) -> Outcome<Page<Vec<u8>>> {
        let (key, limit) = (from.cloned().unwrap_or_default(), PAGE_SIZE as i64);
        let request = RangeRequest { key, limit, ..RangeRequest::default() };
        self.children(&format!("{}/{namespace}", self.prefix), request).await
    }

    async fn swap(&mut self, key: Key<'_>, expected: Option<&Entry>, value: &str) -> Outcome<Swap> {
        Ok(swapped_if(self.put_all_or_none(&[Write::new(key, expected, value)]).await?, value))
    }

    async fn swap_batch(&mut self, writes: &[Write<'_>]) -> Outcome<Vec<Swap>> {
        if self.put_all_or_none(writes).await? {
            return Ok(writes.iter().map(|write| swapped_if(true, write.value)).collect());
        }
        let keys: Vec<_> = writes.iter().map(|write| write.key).collect();
        let found = self.get_batch(&keys).await?;
        let is_current = |&at: &usize| found.get(at).is_some_and(|entry| entry.as_ref() == writes[at].expected);
        let current: Vec<usize> = (0..writes.len()).filter(is_current).collect();
        if current.len() == writes.len() {
            // Whatever changed has changed back.
            return Ok(vec![Swap::Busy; writes.len()]);
        }
        let mut swaps = vec![Swap::Conflict; writes.len()];
        if !current.is_empty() {
            let rest: Vec<_> = current.iter().map(|&at| writes[at]).collect();
            for (at, swap) in zip(current, Box::pin(self.swap_batch(&rest)).await?) {
                swaps[at] = swap;
            }
        }
        Ok(swaps)
    }

    async fn delete(&mut self, key: Key<'_>, expected: &Entry) -> Outcome<bool> {
        let request_delete_range = Some(DeleteRangeRequest { key: self.path(key) });
        let delete = RequestOp { request_delete_range, ..RequestOp::default() };
        Ok(self.transact(vec![self.is_unchanged(key, Some(expected))], vec![delete]).await?.succeeded)
    }

    async fn namespaces(&mut self) -> Outcome<Vec<String>> {
        // A deeper key belongs to a store whose URL has a longer path.
        let namespace_of = |(path, _): &(String, Entry)| {
            path.split_once('/').filter(|(_, name)| !name.contains('/')).map(|(namespace, _)| namespace.to_owned())
        };
        let keys = RangeRequest { keys_only: true, ..RangeRequest::default() };
        Ok(self.children(&self.prefix.clone(), keys).await?.records.iter().filter_map(namespace_of).collect())
    }

    /// gRPC replies carry no time, but HTTP replies do.
    async fn clock(&mut self, deadline: Instant) -> Outcome<ClockReading> {
        let limit = equal_share(deadline, 2).min(Instant::now() + CLOCK_WAIT);
        match with_deadline(limit, http_get(&self.endpoint, self.tls.as_ref(), "/version")).await {
            Ok(reply) => Ok(date_of(&reply)),
            Err(fault) => match self.get(Key::new("default", "namespace")).await {
                Err(outage) if outage.is_transient() => Err(outage),
                _ => Ok(Err(format!("it answers gRPC, but not HTTP: {}", fault.error.message()))),
            },
        }
    }
}

/// It has expired, or authentication was turned on or its users and roles changed since the login.
fn needs_new_token(status: &Status) -> bool {
    status.code() == Code::Unauthenticated
        || ["user name is empty", "store is old", "revision in header is old"]
            .iter()
            .any(|reason| status.message().ends_with(reason))
}

fn fault(status: Status) -> Fault {
    if let Some(fault) = grpc::connection_fault(&status) {
        return fault;
    }
    let fault = match status.code() {
        Code::InvalidArgument | Code::PermissionDenied | Code::FailedPrecondition => Fault::denied(status.message()),
        Code::ResourceExhausted if status.message().contains("space") => {
            Fault::permanent(format_args!("{}", status.message()), "compact and defragment etcd, then disarm its alarm")
        }
        _ => Fault::transient(status.message()),
    };
    fault.with_source(status)
}
