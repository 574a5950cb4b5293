//! Releases the window on SIGINT and SIGTERM.

use std::sync::{Arc, OnceLock, mpsc};

use crate::failure::Failure;

type Release = Box<dyn FnOnce() + Send>;

/// Builds a source of IDs, uses it, and closes it, also if a signal comes meanwhile.
pub fn guarded<T: Clone + Send + 'static>(
    build: impl FnOnce() -> tickflake::Result<T>,
    issue: impl FnOnce(&T) -> Result<(), Failure>,
    close: fn(&T) -> tickflake::Result<()>,
) -> Result<(), Failure> {
    // Listening comes first, so that no signal falls between the claim and the guard.
    let ((release, receiver), caught) = (mpsc::channel::<Release>(), Arc::<OnceLock<i32>>::default());
    #[cfg(unix)]
    unix::listen(receiver, caught.clone())
        .map_err(|cause| Failure::new(format!("cannot listen for signals: {cause}")))?;
    #[cfg(not(unix))]
    drop(receiver);

    let outcome = build().map_err(Failure::from).and_then(|source| {
        let watched = source.clone();
        let _ = release.send(Box::new(move || _ = close(&watched)));
        let outcome = issue(&source);
        // The IDs are good whether or not the store hears of the release.
        if let Err(error) = close(&source) {
            tracing::warn!("{error}");
        }
        outcome
    });
    if let Some(&signal) = caught.get() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    outcome
}

#[cfg(unix)]
mod unix {
    use std::{
        io,
        sync::{Arc, OnceLock, mpsc::Receiver},
        thread,
        time::Duration,
    };

    use signal_hook::{
        consts::{SIGINT, SIGTERM},
        iterator::Signals,
        low_level::emulate_default_handler,
    };

    use super::Release;

    /// For a claim or a write that is under way to finish.
    const GRACE: Duration = Duration::from_millis(500);

    /// A thread of its own, because the main one may be stuck writing to a full pipe.
    pub fn listen(release: Receiver<Release>, caught: Arc<OnceLock<i32>>) -> io::Result<()> {
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        let listener = move || {
            let Some(signal) = signals.forever().next() else { return };
            caught.get_or_init(|| signal);
            if let Ok(release) = release.recv_timeout(GRACE) {
                release();
                thread::sleep(GRACE);
            }
            let _ = emulate_default_handler(signal);
        };
        thread::Builder::new().spawn(listener).map(drop)
    }
}
