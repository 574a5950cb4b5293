//! Releases the window on SIGINT and SIGTERM.

use std::sync::{Arc, OnceLock, mpsc};

use tickflake_open::exit::{self, Close};

use crate::failure::Failure;

/// Opens a source of IDs, uses it, and closes it, also if a signal comes meanwhile.
pub fn guarded<T: Close>(
    open: impl FnOnce() -> tickflake::Result<T>,
    issue: impl FnOnce(&T) -> Result<(), Failure>,
) -> Result<(), Failure> {
    // glibc would map a heap for each thread, which takes longer than the threads' work.
    // SAFETY: no other thread has started.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
    // Listening comes first, so that no signal falls between the claim and the guard.
    let (say_opened, opened) = mpsc::channel::<()>();
    let caught = Arc::<OnceLock<i32>>::default();
    #[cfg(unix)]
    unix::listen(opened, caught.clone())
        .map_err(|cause| Failure::new(format!("cannot listen for signals: {cause}")))?;
    #[cfg(not(unix))]
    drop(opened);

    let outcome = open().map_err(Failure::from).and_then(|source| {
        let source = exit::register(source);
        let _ = say_opened.send(());
        let outcome = issue(&source);
        source.close_or_warn();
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

    /// For a claim or a write that is under way to finish.
    const GRACE: Duration = Duration::from_millis(500);

    /// A thread of its own, because the main one may be stuck writing to a full pipe.
    pub fn listen(opened: Receiver<()>, caught: Arc<OnceLock<i32>>) -> io::Result<()> {
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        let listener = move || {
            let Some(signal) = signals.forever().next() else { return };
            caught.get_or_init(|| signal);
            if opened.recv_timeout(GRACE).is_ok() {
                tickflake_open::exit::release_all();
                thread::sleep(GRACE);
            }
            let _ = emulate_default_handler(signal);
        };
        tickflake::raw::spawn(c"tickflake-stop", Box::new(listener)).map(drop)
    }
}
