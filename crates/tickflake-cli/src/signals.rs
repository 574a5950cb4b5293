//! Releases the window on SIGINT and SIGTERM.

use std::{
    io,
    sync::{Arc, mpsc},
};

use tickflake::Generator;

/// Keeps a generator safe from signals, for as long as it lives.
pub struct Guard {
    generator: mpsc::Sender<Generator>,
    caught: Arc<std::sync::OnceLock<i32>>,
}

impl Guard {
    /// Call this before building, so that no signal falls between the claim and the guard.
    pub fn new() -> io::Result<Self> {
        let (sender, receiver) = mpsc::channel();
        let guard = Self { generator: sender, caught: Arc::default() };
        #[cfg(unix)]
        unix::listen(receiver, guard.caught.clone())?;
        #[cfg(not(unix))]
        drop(receiver);
        Ok(guard)
    }

    pub fn watch(&self, generator: &Generator) {
        let _ = self.generator.send(generator.clone());
    }

    /// If a signal has come, ends the process as that signal would have.
    pub fn exit_if_caught(&self) {
        if let Some(&signal) = self.caught.get() {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    }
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
    use tickflake::Generator;

    /// For a claim or a write that is under way to finish.
    const GRACE: Duration = Duration::from_millis(500);

    /// A thread of its own, because the main one may be stuck writing to a full pipe.
    pub fn listen(generator: Receiver<Generator>, caught: Arc<OnceLock<i32>>) -> io::Result<()> {
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        let listener = move || {
            let Some(signal) = signals.forever().next() else { return };
            caught.get_or_init(|| signal);
            if let Ok(generator) = generator.recv_timeout(GRACE) {
                let _ = generator.close();
                thread::sleep(GRACE);
            }
            let _ = emulate_default_handler(signal);
        };
        thread::Builder::new().spawn(listener).map(drop)
    }
}
