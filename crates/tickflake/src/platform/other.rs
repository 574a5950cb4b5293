//! Systems without `fork`.

use std::{
    ffi::CStr,
    fs::File,
    io,
    path::Path,
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

pub fn fork_depth() -> u64 {
    0
}

pub fn fork_generation() -> u64 {
    0
}

pub fn coarse_clock() -> Duration {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed()
}

/// # Safety
///
/// Always safe here; the signature matches the Unix one.
pub unsafe fn wiped_on_fork<T>(value: T) -> io::Result<&'static T> {
    Ok(Box::leak(Box::new(value)))
}

pub struct ClosedInChild;

pub fn open_for_this_process(open: impl Fn() -> io::Result<File>) -> io::Result<(File, ClosedInChild)> {
    Ok((open()?, ClosedInChild))
}

pub fn sync_directory(path: &Path) -> io::Result<()> {
    let mut options = File::options();
    // FILE_FLAG_BACKUP_SEMANTICS, without which a directory cannot be opened.
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::custom_flags(&mut options, 0x0200_0000);
    options.write(true).open(path)?.sync_all()
}

/// Some file systems refuse while another process has the old file open, as a reader does for a moment.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let give_up = Instant::now() + Duration::from_secs(1);
    loop {
        match std::fs::rename(from, to) {
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied && Instant::now() < give_up => {
                thread::sleep(Duration::from_millis(1));
            }
            outcome => return outcome,
        }
    }
}

/// Starts a detached thread.
pub fn spawn(name: &'static CStr, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
    thread::Builder::new().name(name.to_string_lossy().into_owned()).spawn(work).map(drop)
}
