use std::{os::unix::process::ExitStatusExt, thread, time::Duration};

use crate::sandbox::*;

/// A release leaves the bound just past the last tick used. Otherwise it is a window ahead.
fn is_released(sandbox: &Sandbox) -> bool {
    thread::sleep(Duration::from_millis(5));
    sandbox.endless_nodes()[0]["held"] == false
}

#[test]
fn sigint_and_sigterm_release_the_window_and_cut_no_line() {
    // At 16 IDs a millisecond, the pipe is full within half a second.
    for (signal, delay_ms) in [(libc::SIGINT, 0), (libc::SIGTERM, 0), (libc::SIGTERM, 500)] {
        let sandbox = Sandbox::new();
        let mut process = Running::start(&mut sandbox.command(ENDLESS));
        let first = process.read(1)[0];
        thread::sleep(Duration::from_millis(delay_ms));
        assert!(!is_released(&sandbox));
        process.signal(signal);
        let outcome = process.finish();
        assert_eq!(outcome.status.signal(), Some(signal));
        assert!(is_released(&sandbox) && !outcome.stderr.contains("error"), "{outcome:?}");
        assert!(outcome.stdout.lines().all(|line| line.parse::<u64>().unwrap() > first));
    }
}

#[test]
fn a_closed_pipe_releases_the_window_and_ends_quietly() {
    let sandbox = Sandbox::new();
    sandbox.run("new --layout time:41,node:10,sequence:4").ids();
    let mut process = Running::start(&mut sandbox.command(ENDLESS));
    process.read(1);
    process.stdout = None;
    let outcome = process.finish();
    assert_eq!((outcome.status.code(), &*outcome.stderr), (Some(0), ""));
    assert!(is_released(&sandbox));
}

#[test]
fn kill_9_keeps_the_node_until_its_window_ends() {
    let (sandbox, mut ids) = (Sandbox::new(), Vec::new());
    for _ in 0..5 {
        let mut process = Running::start(sandbox.command(ENDLESS).args([
            "--node",
            "3",
            "--window",
            "500ms",
            "--max-lead",
            "300ms",
            "--max-wait",
            "30s",
        ]));
        ids.extend(process.read(3000));
        process.signal(libc::SIGKILL);
        ids.extend(process.read(usize::MAX));
    }
    assert!(ids.len() >= 15_000);
    assert_increasing(&ids);
}

#[test]
fn a_process_stopped_past_its_window_repeats_nothing_of_its_successors() {
    let sandbox = Sandbox::new();
    let start =
        || Running::start(sandbox.command(ENDLESS).args(["--nodes", "0-1", "--window", "200ms", "--max-wait", "30s"]));
    let mut sleeper = start();
    let mut own = sleeper.read(100);
    sleeper.signal(libc::SIGSTOP);
    thread::sleep(Duration::from_millis(400));
    let mut successor = start();
    let mut ids = successor.read(100);
    sleeper.signal(libc::SIGCONT);
    for _ in 0..100 {
        own.extend(sleeper.read(100));
        ids.extend(successor.read(100));
    }
    assert_eq!((own.len(), ids.len()), (10_100, 10_100));
    assert_increasing(&own);
    assert_distinct([own, ids].concat());
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let output = Sandbox::new().command("new").stdout(std::fs::File::create("/dev/full").unwrap()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains("cannot write the output"));
}
