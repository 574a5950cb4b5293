//! One connection, from its admission until it is idle or the server stops.

use std::{
    convert::Infallible,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use http_body_util::{BodyExt, Either};
use hyper::{
    Request, Version,
    body::Incoming,
    header::{CONNECTION, HeaderValue},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    select,
    sync::{Semaphore, oneshot},
    time::{Instant, sleep, timeout},
};

use super::Credentials;
use crate::{
    Options,
    front::{Front, Reply},
};

const MAX_HEAD: usize = 16 << 10;
const MAX_STREAMS: u32 = 100;
/// Connections past the limit that are kept long enough to be told so. Any more are closed at once.
const TURNED_AWAY: usize = 64;
/// Left for the store, so that a flood of connections cannot stop a renewal.
const SPARE_DESCRIPTORS: u64 = 128;
const HANDSHAKE_WAIT: Duration = Duration::from_secs(5);
/// How long a connection that has been told to close may stay silent.
const GRACE: Duration = Duration::from_secs(1);

pub(crate) struct Gate {
    front: Front,
    credentials: Arc<Credentials>,
    protocols: auto::Builder<TokioExecutor>,
    idle_timeout: Duration,
    limit: usize,
    places: Arc<Semaphore>,
    places_to_turn_away: Arc<Semaphore>,
}

struct Connection {
    gate: Arc<Gate>,
    is_welcome: bool,
    /// A request was answered, or a part of a reply was taken, since this was last cleared.
    has_moved: AtomicBool,
    unanswered: AtomicUsize,
}

impl Gate {
    pub fn new(front: Front, credentials: Arc<Credentials>, options: &Options) -> Self {
        let reserved = TURNED_AWAY as u64 + SPARE_DESCRIPTORS;
        let wanted = options.max_connections as u64 + reserved;
        let descriptors = rlimit::increase_nofile_limit(wanted).unwrap_or(wanted).min(wanted);
        let limit = descriptors.saturating_sub(reserved).max(1) as usize;
        if limit < options.max_connections {
            tracing::warn!(max_connections = limit, "the limit on open files allows fewer connections; raise it");
        }
        let mut protocols = auto::Builder::new(TokioExecutor::new());
        // Without `half_close`, a client that closes its side after the request would get no reply.
        protocols.http1().max_buf_size(MAX_HEAD).half_close(true);
        protocols
            .http2()
            .max_header_list_size(MAX_HEAD as u32)
            .max_concurrent_streams(MAX_STREAMS)
            .max_send_buf_size(MAX_HEAD)
            .initial_connection_window_size(65_535)
            .initial_stream_window_size(65_535);
        let [places, places_to_turn_away] = [limit, TURNED_AWAY].map(|count| Arc::new(Semaphore::new(count)));
        Self { front, credentials, protocols, idle_timeout: options.idle_timeout, limit, places, places_to_turn_away }
    }

    pub fn admit(self: &Arc<Self>, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, may_have_tls: bool) {
        let place = self.places.clone().try_acquire_owned();
        let is_welcome = place.is_ok();
        let Ok(place) = place.or_else(|_| self.places_to_turn_away.clone().try_acquire_owned()) else { return };
        let connection =
            Arc::new(Connection { gate: self.clone(), is_welcome, has_moved: false.into(), unanswered: 0.into() });
        // Two tasks, so that a plain connection does not carry room for TLS.
        match self.credentials.tls().filter(|_| may_have_tls) {
            None => tokio::spawn(async move { (connection.serve(stream).await, drop(place)).0 }),
            Some(acceptor) => tokio::spawn(async move {
                if let Ok(Ok(stream)) = timeout(HANDSHAKE_WAIT, acceptor.accept(stream)).await {
                    connection.serve(stream).await;
                }
                drop(place);
            }),
        };
    }

    pub async fn all_closed(&self) {
        let _ = self.places.acquire_many(self.limit as u32).await;
    }
}

impl Connection {
    async fn serve(self: Arc<Self>, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) {
        let this = self.clone();
        let service = service_fn(move |request| this.clone().respond(request));
        let mut served = pin!(self.gate.protocols.serve_connection(TokioIo::new(stream), service));
        // The watch is a task of its own, so that no request pays for polling its timers.
        let ((close, told_to_close), (cut, told_to_cut)) = (oneshot::channel::<()>(), oneshot::channel::<()>());
        tokio::spawn(self.clone().watch(close, cut));
        select! { biased; _ = &mut served => return, _ = told_to_close => {} }
        served.as_mut().graceful_shutdown();
        select! { biased; _ = served => {}, _ = told_to_cut => {} }
    }

    /// Drops `close` and then `cut`, each when its time has come.
    async fn watch(self: Arc<Self>, close: oneshot::Sender<()>, mut cut: oneshot::Sender<()>) {
        let mut stopping = self.gate.front.service.stopping();
        let wait = async {
            select! {
                () = self.idle_for(self.gate.idle_timeout), if self.is_welcome => {}
                () = sleep(GRACE), if !self.is_welcome => {}
                _ = stopping.wait_for(|&stopping| stopping) => {}
            }
            drop(close);
            self.idle_for(GRACE).await;
        };
        select! { () = wait => {}, () = cut.closed() => {} }
    }

    async fn idle_for(&self, limit: Duration) {
        let mut last_seen = Instant::now();
        while last_seen.elapsed() < limit {
            sleep(limit / 8).await;
            if self.has_moved.swap(false, Relaxed) || self.unanswered.load(Relaxed) > 0 {
                last_seen = Instant::now();
            }
        }
    }

    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Result<Reply, Infallible> {
        struct Unanswered<'a>(&'a Connection);

        impl Drop for Unanswered<'_> {
            fn drop(&mut self) {
                self.0.has_moved.store(true, Relaxed);
                self.0.unanswered.fetch_sub(1, Relaxed);
            }
        }

        if !self.is_welcome {
            let is_http1 = request.version() < Version::HTTP_2;
            let mut reply = Box::pin(self.gate.front.turn_away(request, self.gate.limit)).await;
            reply.headers_mut().extend(is_http1.then_some((CONNECTION, HeaderValue::from_static("close"))));
            return Ok(reply);
        }
        self.unanswered.fetch_add(1, Relaxed);
        let unanswered = Unanswered(&self);
        let reply = self.gate.front.respond(request).await;
        drop(unanswered);
        Ok(reply.map(|body| match body {
            Either::Right(parts) => {
                Either::Right(parts.inspect_frame(move |_| self.has_moved.store(true, Relaxed)).boxed_unsync())
            }
            whole => whole,
        }))
    }
}
