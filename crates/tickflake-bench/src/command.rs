//! The command line, as whole processes.

use std::{
    env, fs,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use crate::{
    measure::{Target::AtMostTheTime, compare, interleaved, row},
    subjects,
};

pub fn run() {
    let state = subjects::scratch_folder();
    let binary = env::current_exe().expect("this binary's path").with_file_name("tickflake");
    let tickflake = |args: &[&str]| {
        let mut command = Command::new(&binary);
        command.args(args).env("XDG_STATE_HOME", state.path());
        command
    };
    let bulk = || tickflake(&["new", "-n", "50000000", "--hold", "32"]);
    let mut seq = Command::new("seq");
    seq.args(["100000000000000000", "100000000049999999"]);

    let [ours, seq] = interleaved(5, [&mut || milliseconds(&mut bulk()), &mut || milliseconds(&mut seq)]);
    compare("`new -n 50000000 --hold 32`", "ms", ours, ("`seq`", seq), AtMostTheTime(1.5));

    let peak = peak_megabytes(&mut tickflake(&["new", "-n", "500000000", "--hold", "32"]));
    row("`new -n 500000000 --hold 32`", &format!("{peak:.1} MB"), "", "peak resident memory", "< 20 MB", peak < 20.0);

    let mut uuidgen = Command::new("uuidgen");
    let [ours, uuidgen] =
        interleaved(501, [&mut || milliseconds(&mut tickflake(&["new"])), &mut || milliseconds(&mut uuidgen)]);
    compare("`new`, whole process", "ms", ours, ("`uuidgen`", uuidgen), AtMostTheTime(4.0));
}

fn milliseconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status();
    assert!(status.as_ref().is_ok_and(|status| status.success()), "{command:?} gave {status:?}");
    start.elapsed().as_secs_f64() * 1000.0
}

/// Read while it runs: the figure that `wait4` gives includes this process's own, from before `exec`.
fn peak_megabytes(command: &mut Command) -> f64 {
    let mut child = command.stdout(Stdio::null()).spawn().expect("tickflake starts");
    let mut peak_kib = None;
    while child.try_wait().expect("a status").is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        peak_kib = line.and_then(|line| line.trim_end_matches("kB").trim().parse::<f64>().ok()).or(peak_kib);
        thread::sleep(Duration::from_millis(20));
    }
    assert!(child.wait().expect("a status").success());
    peak_kib.expect("Linux's /proc") * 1024.0 / 1e6
}
