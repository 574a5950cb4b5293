use serde_json::{Value, json};

use crate::sandbox::*;

fn id(ms: u64, node: u64, sequence: u64) -> u64 {
    (100_000_000_000 + ms) << 22 | node << 12 | sequence
}

#[test]
fn our_own_ids_pass() {
    let sandbox = Sandbox::new();
    sandbox.write("first", sandbox.run("new -n 30000").stdout);
    sandbox.write("second", sandbox.run("new -n 500 --format base32").stdout);
    let report = sandbox.run("audit first second").lines().join("\n");
    assert!(
        ["30,500", "duplicates    0", "each file is sorted", "over time"].iter().all(|part| report.contains(part)),
        "{report}"
    );
}

#[test]
fn duplicates_are_placed_and_every_figure_is_counted() {
    let sandbox = Sandbox::new();
    let [a, b, c, d, e] = [id(0, 1, 0), id(0, 1, 1), id(0, 2, 0), id(1500, 1, 0), id(1999, 2, 16)];
    sandbox.write("one.csv", format!("note;id\n\"two\nlines\";{a}\nx;{d}\nx;{b}\n"));
    let outcome = run_with_input(
        &mut sandbox.command("audit one.csv - --json --modulo 4"),
        format!("{c}\n\n{d}\n{e}\n").as_bytes(),
    );
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(outcome.status.code(), Some(1));
    for (figure, expected) in [
        ("/ids", json!(6)),
        ("/duplicated_ids", json!(1)),
        ("/duplicates/0/id", json!(d.to_string())),
        ("/duplicates/0/places", json!([{ "file": "one.csv", "line": 4 }, { "file": "stdin", "line": 3 }])),
        ("/out_of_order", json!(1)),
        ("/furthest_back_ms", json!(1500)),
        ("/nodes", json!([{ "node": 1, "ids": 4 }, { "node": 2, "ids": 2 }])),
        ("/busiest_tick", json!({ "from": "2023-03-03T09:46:40.000Z", "ids": 3 })),
        ("/modulo", json!([5, 1, 0, 0])),
        ("/histogram/15", json!({ "from": "2023-03-03T09:46:41.500Z", "ids": 2 })),
        ("/histogram/19/ids", json!(1)),
    ] {
        assert_eq!(report.pointer(figure), Some(&expected), "{figure}");
    }
    assert!(sandbox.run("audit one.csv one.csv").stdout.contains("2 times: one.csv:2, one.csv:2"));
}

#[test]
fn rows_that_cannot_be_checked_are_no_pass_and_no_duplicate() {
    let sandbox = Sandbox::new();
    sandbox.write("rounded", "1635974121380060000\n1635974121380060000\n1635974121399990000\n");
    sandbox.write("broken", format!("{}\n12x\n", id(0, 0, 1)));
    sandbox.write("ulids", "01ARYZ6S41TSV4RRFFQ69G5FAV\n");
    sandbox.write("empty", "");
    for (file, part) in
        [("rounded", "3 were damaged"), ("broken", "line 2"), ("ulids", "64-bit"), ("missing", "cannot read")]
    {
        let outcome = sandbox.run(&format!("audit {file}"));
        assert_eq!(outcome.status.code(), Some(2));
        outcome.assert_says(&[part]);
    }
    assert_eq!(sandbox.run("audit empty --json").json_lines()[0]["ids"], 0);
}
