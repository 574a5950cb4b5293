//! This host's clock and state directory.

use std::path::Path;

use super::{Findings, Level};

#[cfg(target_os = "linux")]
pub fn check_clock(findings: &mut Findings) {
    // SAFETY: zeros are a valid `timex`, and with no modes set the call only reads.
    let (state, clock) = unsafe {
        let mut clock: libc::timex = std::mem::zeroed();
        (libc::adjtimex(&mut clock), clock)
    };
    let (level, text) = match state {
        -1 => (
            Level::Skip,
            "the kernel does not say whether the clock is synchronised; check that on the host".to_owned(),
        ),
        libc::TIME_ERROR => (
            Level::Warn,
            "the kernel's clock is not synchronised, so IDs stay unique but their times can drift; run chrony or \
             systemd-timesyncd on the host"
                .to_owned(),
        ),
        _ => (Level::Ok, format!("synchronised, to within {} ms", clock.maxerror / 1000 + 1)),
    };
    findings.add("clock", level, text);
}

#[cfg(not(target_os = "linux"))]
pub fn check_clock(findings: &mut Findings) {
    findings.add(
        "clock",
        Level::Skip,
        "only Linux says whether the clock is synchronised; check that a time service runs",
    );
}

pub fn check_directory(path: &Path, findings: &mut Findings) {
    let existing = path.ancestors().find(|folder| folder.exists()).unwrap_or(path);
    let written = tempfile::tempfile_in(existing)
        .and_then(|mut file| std::io::Write::write_all(&mut file, &[0; 4096]).and_then(|()| file.sync_all()));
    let shown = path.display();
    let (level, text) = match (written, file_system(existing)) {
        (Err(cause), _) => (
            Level::Fail,
            format!("{shown} cannot be written ({cause}); give this user access and space, or another --store"),
        ),
        (_, Some((level, problem))) => {
            (level, format!("{shown} is on {problem}; use a local disk that outlives this process"))
        }
        _ => (Level::Ok, format!("{shown} is writable, and covers this host alone")),
    };
    findings.add("directory", level, text);
}

/// What is wrong with the file system at `path`, if that is known.
#[cfg(target_os = "linux")]
fn file_system(path: &Path) -> Option<(Level, &'static str)> {
    use std::{ffi::CString, os::unix::ffi::OsStrExt};

    let path = CString::new(path.as_os_str().as_bytes()).ok()?;
    // SAFETY: zeros are a valid `statfs`, and the path is a C string.
    let magic = unsafe {
        let mut facts: libc::statfs = std::mem::zeroed();
        (libc::statfs(path.as_ptr(), &mut facts) == 0).then_some(facts.f_type as u32)?
    };
    match magic {
        0x0102_1994 | 0x8584_58f6 => Some((Level::Warn, "a file system in memory, which a reboot empties")),
        0x794c_7630 => Some((Level::Warn, "a container's own file system, which its next start empties")),
        0x6969 | 0xff53_4d42 | 0xfe53_4d42 => Some((Level::Fail, "a network file system, which can lose locks")),
        _ => None,
    }
}

#[cfg(not(target_os = "linux"))]
fn file_system(_: &Path) -> Option<(Level, &'static str)> {
    None
}
