//! Sequences, wide IDs and masks on the command line.

use std::thread;

use serde_json::json;

use crate::sandbox::*;

#[test]
fn a_sequence_is_dense_from_run_to_run_and_distinct_among_racing_processes() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run("sequence orders -n 3").ids(), [1, 2, 3]);
    assert_eq!(sandbox.run("sequence orders -n 200000 --layout twitter").ids().last(), Some(&200_003));
    assert_eq!(sandbox.run("sequence orders --format json").json_lines(), [json!({ "id": "200004" })]);
    sandbox.run("sequence orders --above 999999").assert_says(&["goes on from 1000000"]);
    let racer = || (0..10).flat_map(|_| sandbox.run("sequence orders -n 2 --max-wait 1m").ids()).collect::<Vec<_>>();
    let mut values =
        thread::scope(|scope| [(); 16].map(|()| scope.spawn(racer)).map(|racer| racer.join().unwrap()).concat());
    values.sort_unstable();
    assert_eq!(values, (1_000_000..1_000_320).collect::<Vec<_>>());

    assert_eq!(sandbox.run("sequence even --step 2 --offset 0 -n 2").ids(), [2, 4]);
    sandbox.run("sequence last --start 9223372036854775807 -n 2").assert_fails(1, &["9223372036854775807"]);
    sandbox.run("sequence orders --step -1").assert_fails(2, &["whole number"]);
}

#[test]
fn each_wide_kind_is_issued_recognised_and_bounded() {
    let sandbox = Sandbox::new();
    for (kind, width) in [("uuid7", 36), ("uuid4", 36), ("ulid", 26), ("ksuid", 27), ("flake128", 18)] {
        let issued = sandbox.run(&format!("new --kind {kind} -n 5000 --flake-worker 0a0000000001"));
        let ids = issued.lines();
        assert!(ids.len() == 5000 && ids.iter().all(|id| id.len() == width));
        assert_eq!(ids.is_sorted_by(|a, b| a < b), !["uuid4", "ksuid"].contains(&kind));
        let found = &sandbox.run(&format!("inspect --json {}", ids[0])).json_lines()[0];
        assert_eq!(
            (&found["kind"], &found["id"], found["time"].is_null()),
            (&json!(kind), &json!(ids[0]), kind == "uuid4")
        );

        let range = sandbox.run(&format!("range 2020-01-01 2100-01-01 --kind {kind}"));
        if kind == "uuid4" {
            range.assert_fails(2, &["no time"])
        } else {
            assert!((range.lines()[0]..range.lines()[1]).contains(&ids[0]))
        }
    }
    assert_eq!(sandbox.run("new --kind ksuid --format hex").lines()[0].len(), 40);
    sandbox.run("new --kind ulid --format base62").assert_fails(2, &["hex or json"]);
    sandbox.run("inspect 01ARYZ6S41TSV4RRFFQ69G5FAU").assert_fails(2, &["character 26"]);
}

/// The sources are beside the same IDs in the library's tests.
#[test]
fn published_wide_ids_show_their_published_fields() {
    let sandbox = Sandbox::new();
    for (id, fields) in [
        ("8HFaR8qWtRlGDHnO57", json!({ "worker": "109add5e0e8f", "sequence": 5 })),
        ("24467924984771208510263591370752", json!({ "worker": "109add5e0e8f", "sequence": 0 })),
        ("01ARYZ6S41TSV4RRFFQ69G5FAV", json!({ "random": "d6764c61efb99302bd5b" })),
        (
            "0ujtsYcgvSTl8PAuAdqWYSMnLOv",
            json!({ "timestamp": 107608047, "payload": "B5A1CD34B5F99D1154FB6853345C9735" }),
        ),
        (
            "017F22E2-79B0-7CC3-98C4-DC0C0C07398F",
            json!({ "ver": 7, "rand_a": 3267, "var": 2, "rand_b": "18c4dc0c0c07398f" }),
        ),
    ] {
        assert_eq!(sandbox.run(&format!("inspect --json {id}")).json_lines()[0]["fields"], fields);
    }
}

#[test]
fn replicas_need_a_store_for_a_sequence_and_a_worker_for_a_flake() {
    let sandbox = Sandbox::new();
    let in_a_pod = |line: &str| run(sandbox.command(line).env("KUBERNETES_SERVICE_HOST", "127.0.0.1"));
    in_a_pod("sequence orders").assert_fails(2, &["Kubernetes", "--store"]);
    in_a_pod("new --kind flake128").assert_fails(2, &["Kubernetes", "--flake-worker"]);
    assert_eq!(in_a_pod("new --kind uuid7").lines().len(), 1);
    assert!(sandbox.stores_nothing());
    assert_eq!(in_a_pod("new --kind flake128 --flake-worker 5").lines().len(), 1);
}

#[test]
fn masks_round_trip_with_a_key_as_any_editor_saves_it() {
    let sandbox = Sandbox::new();
    let key = "2b7e151628aed2a6abf7158809cf4f3cef4359d8d580aa4f7f036d6f04fc6a94";
    sandbox.write("key", format!("\u{feff}{key}\r\n"));
    sandbox.write("short", &key[..60]);
    assert_eq!(sandbox.run("mask --key-file key 0 1").ids(), [4324959997293592711, 4694632794459499269]);
    assert_eq!(
        run_with_input(sandbox.command("unmask").env("TICKFLAKE_KEY_FILE", "key"), b"4694632794459499269\n").ids(),
        [1]
    );
    sandbox.run("mask --key-file key 9223372036854775808").assert_fails(2, &["9223372036854775807"]);
    sandbox.run("mask 1").assert_fails(2, &["--key-file"]);
    for refused in [sandbox.run("mask 1 --key-file short"), sandbox.run(&format!("mask 1 --key-file {key}"))] {
        assert!(refused.status.code() == Some(2) && !refused.stderr.contains("2b7e"), "{refused:?}");
    }
}
