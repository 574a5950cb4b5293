use std::{fs, path::Path, process::Command};

use crate::sandbox::*;

fn url(sandbox: &Sandbox) -> String {
    format!("file://{}", sandbox.path("tickflake").display())
}

#[test]
fn the_one_that_the_first_release_wrote_is_found() {
    let sandbox = Sandbox::new();
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tickflake/tests/records/format-1");
    assert!(Command::new("cp").arg("-r").arg(released).arg(sandbox.path("tickflake")).status().unwrap().success());
    assert_eq!(sandbox.run("nodes --json").json_lines()[0]["node"], 174);
    assert_eq!(sandbox.run("sequence orders").ids(), [1007]);
}

#[test]
fn giving_its_url_cannot_start_a_second_namespace_for_one_layout() {
    let sandbox = Sandbox::new();
    let (by_url, first) = (format!("new --node 5 --store {}", url(&sandbox)), sandbox.run("new --node 5").ids()[0]);
    sandbox.run(&by_url).assert_fails(1, &["would repeat", "--namespace n10s12-1ms-e1577836800000"]);
    assert!(!sandbox.path("tickflake/default").exists());
    assert!(sandbox.run(&format!("{by_url} --namespace n10s12-1ms-e1577836800000")).ids()[0] > first);

    sandbox.run(&format!("{by_url} --layout twitter")).ids();
    sandbox.run("new --layout twitter").assert_fails(1, &["would repeat", "--namespace default"]);

    // As two first runs at the same moment could leave it.
    let record = |namespace: &str| sandbox.path(&format!("tickflake/{namespace}/namespace.json"));
    fs::copy(record("n10s12-1ms-e1577836800000"), record("default")).unwrap();
    sandbox.run(&by_url).assert_fails(1, &["would repeat"]);
    sandbox.run("new").assert_fails(1, &["would repeat"]);
}

#[test]
fn a_fence_reaches_its_sequences() {
    let sandbox = Sandbox::new();
    sandbox.run("new").ids();
    sandbox.run("sequence orders").ids();
    sandbox.run("fence").assert_says(&["does not cover sequence orders"]);
    sandbox.run("sequence invoices").assert_fails(1, &["has lost records before"]);
}
