use serde_json::Value;
use tickflake::{Layout, Timestamp};

use crate::sandbox::*;

fn proposals(sandbox: &Sandbox, options: &str) -> Vec<Layout> {
    let plan = &sandbox.run(&format!("plan --json {options}")).json_lines()[0];
    plan["proposals"]
        .as_array()
        .unwrap()
        .iter()
        .map(|proposal| proposal["layout"].as_str().unwrap().parse().unwrap())
        .collect()
}

#[test]
fn every_proposal_meets_the_need_and_can_be_used() {
    let sandbox = Sandbox::new();
    for (options, nodes, rate, years, bits) in [
        ("--node-count 300 --restarts 2/s --rate 50000 --years 30", 660, 50_000, 30, 63),
        ("--nodes 5000 --rate 100 --years 200", 5000, 100, 200, 63),
        ("--nodes 40 --rate 2000 --years 40 --javascript", 40, 2000, 40, 53),
        ("--nodes 100000 --rate 1 --years 20 --javascript", 100_000, 1, 20, 53),
    ] {
        for layout in proposals(&sandbox, options) {
            assert!(layout.node_count() >= nodes && layout.bits() <= bits, "{layout}");
            assert!(layout.ids_per_tick() * 1000 >= rate * layout.tick().as_millis() as u64, "{layout}");
            assert!(layout.end().unix_ms() > Timestamp::now().unix_ms() + years * 365 * 86_400_000, "{layout}");
            assert!(sandbox.run(&format!("new --layout {layout}")).ids()[0] < 1 << bits);
        }
    }
}

#[test]
fn an_epoch_that_would_sort_below_old_ids_is_explained_and_replaced() {
    let (sandbox, options) = (Sandbox::new(), "--above 2127553260549046272 --epoch 2024-01-01 --years 30");
    let text = sandbox.run(&format!("plan {options}")).lines().join("\n");
    assert!(
        text.contains("would sort below 2127553260549046272 until 2040") && text.contains("use --epoch 20"),
        "{text}"
    );
    assert!(sandbox.stores_nothing());
    for layout in proposals(&sandbox, options) {
        assert!(sandbox.run(&format!("new --layout {layout}")).ids()[0] > 2127553260549046272);
    }
}

#[test]
fn says_when_something_else_serves_better_or_nothing_fits() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run("plan --nodes 3 --rate 50").stdout.contains("plain sequence"));
    assert_eq!(sandbox.run("plan --nodes 200 --rate 5000 --json").json_lines()[0]["advice"], Value::Array(Vec::new()));
    for (options, part) in [
        ("--nodes 100000 --rate 1000000 --years 100", "17 for the nodes"),
        ("--javascript --above 9007199254740993", "already past 9007199254740991"),
        ("--above 9223372036854775000", "too few IDs are left"),
    ] {
        let outcome = sandbox.run(&format!("plan {options}"));
        assert!(
            outcome.status.code() == Some(1) && outcome.stdout.contains(part) && outcome.stdout.contains("UUIDv7"),
            "{outcome:?}"
        );
    }
    sandbox.run("plan --restarts 5").assert_fails(2, &["20/h"]);
    sandbox.run("plan --years 0").assert_fails(2, &["1..=100000"]);
}
