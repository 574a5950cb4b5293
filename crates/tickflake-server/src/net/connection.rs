//! One connection, from its admission until it is idle or the server stops.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    select,
    sync::oneshot,
    time::{Instant, sleep},
};

use super::Gate;

/// After the server stops, for a request that is already on its way.
const LAST_CALL: Duration = Duration::from_millis(100);
/// How long a connection that has been told to close may stay silent.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Connection {
    pub gate: Arc<Gate>,
    pub is_welcome: bool,
    /// A request was answered, or a part of a reply was taken, since this was last cleared.
    pub has_moved: AtomicBool,
    pub unanswered: AtomicUsize,
    /// Replies of many parts that the socket has yet to take.
    pub unread: AtomicUsize,
}

impl Connection {
    pub async fn serve(self: Arc<Self>, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) {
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
            let stopped = async {
                let _ = stopping.wait_for(|&stopping| stopping).await;
                sleep(LAST_CALL).await;
            };
            select! {
                () = self.idle_for(self.gate.idle_timeout), if self.is_welcome => {}
                () = sleep(GRACE), if !self.is_welcome => {}
                () = stopped => {}
            }
            drop(close);
            self.idle_for(GRACE).await;
            // The drain has its own limit.
            while *stopping.borrow() && self.unread.load(Relaxed) > 0 {
                self.idle_for(GRACE).await;
            }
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
}
