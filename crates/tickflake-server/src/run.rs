//! From starting to the release of the node numbers.

use std::{io, sync::Arc, time::Duration};

use tickflake::{Builder, Error, ErrorKind, Result};
use tokio::{
    runtime, select,
    sync::mpsc,
    task::spawn_blocking,
    time::{sleep, timeout},
};

use crate::{
    Options,
    front::Front,
    net::{Credentials, Gate, Listener},
    service::Service,
};

/// How long requests that are under way get to finish.
const DRAIN_LIMIT: Duration = Duration::from_secs(10);
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// For calls to the store, and for reading files.
const BLOCKING_THREADS: usize = 16;

/// Serves until SIGTERM or SIGINT.
pub fn serve(builder: &Builder, options: &Options) -> Result<()> {
    options.check(builder)?;
    let credentials = Arc::new(Credentials::load(options)?);
    let mut runtime = if options.threads == 1 {
        runtime::Builder::new_current_thread()
    } else {
        runtime::Builder::new_multi_thread()
    };
    let runtime = runtime.worker_threads(options.threads).max_blocking_threads(BLOCKING_THREADS).enable_all().build();
    let runtime = runtime.map_err(refused)?;
    let (mut signals, listeners) = {
        let _context = runtime.enter();
        (stop_signals().map_err(refused)?, options.listen.iter().map(Listener::bind).collect::<Result<Vec<_>>>()?)
    };

    let service = Arc::new(Service::start(builder, options)?);
    let gate = Arc::new(Gate::new(Front::new(service.clone(), credentials.clone()), credentials.clone(), options));
    runtime.block_on(async {
        let accept = |listener: Listener| {
            tracing::info!(url = %listener.url(credentials.tls().is_some()), "listening");
            tokio::spawn(listener.accept_into(gate.clone()))
        };
        let accepting: Vec<_> = listeners.into_iter().map(accept).collect();
        let watcher = tokio::spawn(watch(service.clone(), credentials.clone()));

        signals.recv().await;
        watcher.abort();
        service.go_unready();
        tracing::info!(delay_ms = options.drain_delay().as_millis() as u64, "draining");
        let drain = async {
            sleep(options.drain_delay()).await;
            accepting.iter().for_each(|task| task.abort());
            service.stop();
            if timeout(DRAIN_LIMIT, gate.all_closed()).await.is_err() {
                tracing::warn!("cutting connections that are still busy");
            }
        };
        select! { () = drain => {}, _ = signals.recv() => {} }
    });
    runtime.shutdown_timeout(CHECK_INTERVAL);
    service.release();
    tracing::info!("stopped");
    Ok(())
}

/// Logs changes of readiness, and picks up rotated credentials.
async fn watch(service: Arc<Service>, credentials: Arc<Credentials>) {
    let mut was_ready = true;
    loop {
        sleep(CHECK_INTERVAL).await;
        let readiness = service.readiness();
        match &readiness {
            Ok(()) if !was_ready => tracing::info!("ready again"),
            Err(refusal) if was_ready => tracing::warn!(reason = refusal.detail, "not ready"),
            _ => {}
        }
        was_ready = readiness.is_ok();
        if credentials.has_files() {
            let credentials = credentials.clone();
            let _ = spawn_blocking(move || credentials.reload()).await;
        }
    }
}

fn stop_signals() -> io::Result<mpsc::Receiver<()>> {
    let (sender, receiver) = mpsc::channel(2);
    #[cfg(unix)]
    let sources = {
        use tokio::signal::unix::{SignalKind, signal};
        [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]
    };
    #[cfg(windows)]
    let sources = [tokio::signal::windows::ctrl_c()?];
    for mut source in sources {
        let sender = sender.clone();
        tokio::spawn(async move { while source.recv().await.is_some() && sender.send(()).await.is_ok() {} });
    }
    Ok(receiver)
}

fn refused(cause: io::Error) -> Error {
    Error::new(ErrorKind::System, format!("cannot start the server: {cause}; check this process's limits"))
}
