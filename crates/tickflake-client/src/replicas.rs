//! One connection, to whichever replica works.

use std::{
    error::Error as _,
    sync::Arc,
    time::{Duration, Instant},
};

use tickflake::{Error, ErrorKind, Layout, Result};
use tickflake_stores::__private::{Fault, Runtime};
use tokio::time::timeout_at;
use tonic::{Code, Request, Response, Status, transport::Channel};

use crate::{
    __proto::{GetLayoutRequest, id_service_client::IdServiceClient},
    builder::Settings,
};

/// For 100,000 UUIDs, or as many runs of one.
const MAX_REPLY_BYTES: usize = 8 << 20;

pub(crate) type Stub = IdServiceClient<Channel>;

pub(crate) struct Replicas {
    settings: Arc<Settings>,
    /// A replica with another layout is no replica, and its IDs could collide.
    layout: Option<Layout>,
    current: usize,
    stub: Option<Stub>,
    runtime: Runtime,
}

enum Failure {
    /// Every replica would say the same.
    Final(Error),
    OfReplica(Fault),
}

impl Replicas {
    pub fn new(settings: Arc<Settings>, layout: Option<Layout>) -> Result<Self> {
        // Seeded afresh, or forked children would all pick the same one.
        let seed = u64::from(std::process::id()) ^ fastrand::u64(..);
        let current = fastrand::Rng::with_seed(seed).usize(..settings.targets.len());
        Ok(Self { settings, layout, current, stub: None, runtime: Runtime::new()? })
    }

    pub fn layout(mut self, deadline: Instant) -> Result<Layout> {
        self.call(deadline, GetLayoutRequest {}, async |_, _| Ok(Response::new(())))?;
        Ok(self.layout.expect("set by connecting"))
    }

    /// Tries each replica once, with an equal share of the time that is left.
    pub fn call<Q: Clone, A>(
        &mut self,
        deadline: Instant,
        message: Q,
        send: impl AsyncFn(&mut Stub, Request<Q>) -> Result<Response<A>, Status>,
    ) -> Result<A> {
        let Self { settings, layout, current, stub, runtime } = self;
        let (count, mut faults) = (settings.targets.len(), Vec::new());
        while faults.len() < count {
            let target = &settings.targets[*current];
            let limit =
                Instant::now() + deadline.saturating_duration_since(Instant::now()) / (count - faults.len()) as u32;
            // An open connection may have been closed for being idle, which is no fault of its replica.
            let may_be_stale = stub.is_some();
            let attempt = async {
                let mut open = match stub.take() {
                    Some(open) => open,
                    None => greet(target.connect().await.map_err(Failure::OfReplica)?, settings, layout).await?,
                };
                let answer = send(&mut open, request(settings, message.clone())).await;
                if answer.as_ref().err().is_none_or(|status| status.source().is_none()) {
                    *stub = Some(open);
                }
                Ok(answer?.into_inner())
            };
            let outcome = runtime.block_on(async { timeout_at(limit.into(), attempt).await });
            match outcome.unwrap_or_else(|_| Err(Failure::OfReplica(Fault::timed_out()))) {
                Ok(answer) => return Ok(answer),
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::OfReplica(_)) if may_be_stale && stub.is_none() && Instant::now() < limit => {}
                Err(Failure::OfReplica(fault)) => {
                    faults.push((format!("{target}: {}", fault.message), fault.passing));
                    (*current, *stub) = ((*current + 1) % count, None);
                }
            }
        }
        let may_pass = faults.iter().any(|&(_, passing)| passing);
        let error =
            Error::new(ErrorKind::Service, faults.into_iter().map(|(text, _)| text).collect::<Vec<_>>().join("; and "));
        Err(if may_pass { error.with_retry_after(Duration::from_secs(1)) } else { error })
    }
}

async fn greet(channel: Channel, settings: &Settings, expected: &mut Option<Layout>) -> Result<Stub, Failure> {
    let mut stub = Stub::new(channel).max_decoding_message_size(MAX_REPLY_BYTES);
    let refuse = |problem: String| Failure::OfReplica(Fault::lasting(problem));
    let text = stub.get_layout(request(settings, GetLayoutRequest {})).await?.into_inner().layout;
    let layout: Layout =
        text.parse().map_err(|error| refuse(format!("its layout cannot be read ({error}); upgrade this client")))?;
    let expected = expected.get_or_insert_with(|| layout.clone());
    if layout != *expected {
        return Err(refuse(format!(
            "it has layout {layout}, and another replica has {expected}; list only replicas of one namespace"
        )));
    }
    Ok(stub)
}

fn request<Q>(settings: &Settings, message: Q) -> Request<Q> {
    let mut request = Request::new(message);
    if let Some(value) = &settings.authorization {
        request.metadata_mut().insert("authorization", value.clone());
    }
    request
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        match (status.source(), status.code()) {
            (Some(cause), _) => Self::OfReplica(Fault::transport(cause)),
            (_, Code::InvalidArgument) => Self::Final(Error::new(ErrorKind::InvalidInput, status.message())),
            (_, Code::NotFound) => Self::Final(Error::new(ErrorKind::NotFound, status.message())),
            (_, Code::OutOfRange) => Self::Final(Error::new(ErrorKind::Overflow, status.message())),
            (_, Code::Unauthenticated) => Self::OfReplica(Fault::lasting(status.message())),
            (_, Code::Unimplemented) => Self::OfReplica(Fault::lasting("it is not a tickflake server; check the URL")),
            _ => Self::OfReplica(Fault { message: status.message().to_owned(), passing: true }),
        }
    }
}
