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
fn an_unreadable_twin_is_not_taken_for_an_absent_one() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("new --store {}", url(&sandbox))).ids();
    sandbox.write("tickflake/default/namespace.json", "{");
    sandbox.run("new").assert_fails(1, &["default/namespace.json is damaged"]);
}

#[test]
fn sequences_and_fences_are_the_same_however_it_is_reached() {
    let ways = ["", "--layout twitter", "--store URL", "--store URL --namespace n10s12-1ms-e1577836800000"];
    for fenced_by in ways {
        let sandbox = Sandbox::new();
        let run = |command: &str, way: &str| sandbox.run(&format!("{command} {}", way.replace("URL", &url(&sandbox))));
        assert_eq!(ways.map(|way| run("sequence orders", way).ids()[0]), [1, 2, 3, 4]);
        run("init --window 1h", fenced_by).lines();
        run("fence", fenced_by).assert_says(&["does not cover sequence orders"]);
        fs::remove_file(sandbox.path("tickflake/default/sequence-orders.json")).unwrap();
        for way in ways {
            run("sequence orders", way).assert_fails(1, &["has lost records before"]);
            run("new --kind flake128 --flake-worker 1", way).assert_fails(75, &["fenced"]);
        }
    }
}
