//! Everything that differs between operating systems or processors.

mod batch;
mod file_url;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "other.rs")]
mod native;
mod per_process;
mod pool;
#[cfg(feature = "wide")]
mod wall_clock;

use std::{
    env,
    fs::{File, TryLockError},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

pub(crate) use batch::write_run;
pub(crate) use file_url::{path_in_url, url_of};
pub use native::spawn;
pub(crate) use native::{coarse_clock, fork_generation, rename, sync_directory, wiped_on_fork};
pub use per_process::PerProcess;
pub(crate) use pool::{Lease, Pool};
#[cfg(feature = "wide")]
pub(crate) use wall_clock::unix_ms;

/// How far [`coarse_clock`] may be behind.
pub(crate) const COARSE_CLOCK_STEP: Duration = Duration::from_millis(10);

/// Tells a forked child from its parent, even if a PID namespace gives both the same number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ProcessId {
    pid: u32,
    forks: u64,
}

impl ProcessId {
    pub fn current() -> Self {
        Self { pid: std::process::id(), forks: native::fork_depth() }
    }
}

/// A file to lock, which a forked child closes without unlocking.
pub(crate) struct LockFile {
    // Dropped first, so that a child never closes a descriptor that has been reused.
    _closed_in_child: native::ClosedInChild,
    file: File,
}

impl LockFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        let open = || File::options().write(true).create(true).truncate(false).open(path);
        let (file, closed_in_child) = native::open_for_this_process(open)?;
        Ok(Self { _closed_in_child: closed_in_child, file })
    }

    /// False if another holds the lock.
    pub fn try_lock(&self) -> io::Result<bool> {
        match self.file.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // Closing is not enough: a child between `posix_spawn` and `exec` shares the descriptor.
        let _ = self.file.unlock();
    }
}

/// Where this user's programs keep state.
pub(crate) fn state_home() -> Option<PathBuf> {
    let absolute = |path: &PathBuf| path.is_absolute();
    let from_env = |name: &str| env::var_os(name).map(PathBuf::from).filter(absolute);
    let under_home = |path: &str| env::home_dir().filter(absolute).map(|home| home.join(path));
    from_env("XDG_STATE_HOME").or_else(|| match env::consts::OS {
        "windows" => from_env("LOCALAPPDATA"),
        "macos" => under_home("Library/Application Support"),
        _ => under_home(".local/state"),
    })
}
