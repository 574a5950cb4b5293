use std::process::Command;

use serde_json::json;

use crate::sandbox::*;

const TWEET: &str = "1635974121380065285";
const TWEET_LINE: &str = "1635974121380065285  2023-03-15T12:00:00.123Z  datacenter=11 worker=19 sequence=5  (twitter)";

#[test]
fn inspect_reads_every_text_form() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.run(&format!("inspect --layout twitter {TWEET} 16b425cbae973005 0x16B425CBAE973005"));
    assert_eq!(outcome.lines(), [TWEET_LINE; 3]);
    let fields = json!({ "datacenter": 11, "worker": 19, "sequence": 5 });
    assert_eq!(
        sandbox.run(&format!("inspect --layout twitter --json {TWEET}")).json_lines(),
        [json!({ "id": TWEET, "time": "2023-03-15T12:00:00.123Z", "unix_ms": 1678881600123_u64, "fields": fields })]
    );
    assert_eq!(sandbox.run("inspect --json 0000000000000010").json_lines()[0]["id"], "10");
    assert_eq!(sandbox.run("inspect --json --format hex 0000000000000010").json_lines()[0]["id"], "16");
    assert!(sandbox.run("inspect 18446744073709551615").lines()[0].contains("wider than the layout"));
    assert!(sandbox.stores_nothing());
}

#[test]
fn inspect_refuses_bad_arguments_before_printing_any() {
    for (bad, part) in
        [("1.5", "character 2"), ("-5", "character 1"), ("18446744073709551616", "0 to 18446744073709551615")]
    {
        Sandbox::new().run(&format!("inspect {TWEET} {bad}")).assert_fails(2, &[bad, part]);
    }
}

#[test]
fn inspect_reads_lines_as_people_save_them() {
    let sandbox = Sandbox::new();
    let text = format!("\u{feff}{TWEET}\r\n\r\n  {TWEET}\t\r{TWEET}");
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for input in [text.as_bytes(), &utf16] {
        assert_eq!(run_with_input(&mut sandbox.command("inspect --layout twitter"), input).lines(), [TWEET_LINE; 3]);
    }
}

#[test]
fn a_bad_line_is_reported_and_does_not_stop_the_rest() {
    let sandbox = Sandbox::new();
    let input = [b"id\n\xff\xfe\n", TWEET.as_bytes()].concat();
    let outcome = run_with_input(&mut sandbox.command("inspect --layout twitter -"), &input);
    assert_eq!((outcome.status.code(), outcome.stdout.trim()), (Some(1), TWEET_LINE));
    outcome.assert_says(&["line 1: \"id\"", "line 2"]);
    run_with_input(&mut sandbox.command("inspect"), &[b'1'; 10_000]).assert_fails(1, &["line 1", "4096 bytes"]);
}

#[test]
fn range_gives_half_open_bounds() {
    let sandbox = Sandbox::new();
    let january = "range 2024-01-01 2024-02-01T01:00:00+01:00 --layout twitter";
    assert_eq!(sandbox.run(january).ids(), [1741610183685046272, 1752844207518646272]);
    let bounds = json!({ "from": "1741610183685046272", "to": "1752844207518646272" });
    assert_eq!(sandbox.run(&format!("{january} --json")).json_lines(), [bounds]);
    sandbox.run("range 2019-01-01 2024-01-01").assert_fails(2, &["2019-01-01", "covers 2020-01-01"]);
    sandbox.run("range 2024-02-30 2024-03-01").assert_fails(2, &["2024-02-30", "RFC 3339"]);
}

#[test]
fn the_time_zone_changes_nothing() {
    let sandbox = Sandbox::new();
    for line in [
        "layout --json --epoch 2016-05-20",
        "inspect 924291141277384704 --epoch 2016-05-20",
        "range 2024-01-01 2024-02-01",
    ] {
        let [utc, shanghai, posix] =
            ["UTC", "Asia/Shanghai", "CST-8"].map(|zone| run(sandbox.command(line).env("TZ", zone)));
        assert_eq!([utc.lines(), utc.lines()], [shanghai.lines(), posix.lines()]);
    }
}

#[test]
fn layout_shows_bits_capacity_and_end() {
    let sandbox = Sandbox::new();
    let shown = sandbox.run("layout twitter");
    assert_eq!(
        shown.lines()[2..9],
        [
            "  63   62                        22   21        17   16    12   11        0",
            "+----+------------------------------+--------------+----------+-------------+",
            "| 0  |           time:41            | datacenter:5 | worker:5 | sequence:12 |",
            "+----+------------------------------+--------------+----------+-------------+",
            "",
            "IDs per second  4,096,000 per node (4,096 per tick)",
            "nodes           1,024",
        ]
    );
    assert!(shown.stdout.contains("2080-07-10T17:30:30.209Z"));
    let sony = &sandbox.run("layout sonyflake --json").json_lines()[0];
    assert_eq!([&sony["ids_per_second"], &sony["node_count"], &sony["tick_ms"]], [25600, 65536, 10]);
    sandbox.run("layout time:1,sequence:63").assert_says(&["has ended"]);
}

#[test]
fn reading_commands_take_the_layout_from_the_store() {
    let sandbox = Sandbox::new();
    let store = format!("--store file://{}", sandbox.path("my%20ids").display());
    sandbox.run(&format!("new --layout twitter {store}")).ids();
    assert!(sandbox.path("my ids/default/namespace.json").exists());
    assert_eq!(sandbox.run(&format!("inspect {TWEET} {store}")).lines(), [TWEET_LINE]);
    sandbox.run(&format!("new --layout discord {store}")).assert_fails(1, &["datacenter:5", "another namespace"]);
}

#[test]
fn completions_are_printed_for_each_shell() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert!(
            Sandbox::new()
                .run(&format!("completions {shell}"))
                .lines()
                .iter()
                .any(|line| line.contains("on-clock-fault"))
        );
    }
}

#[test]
#[ignore = "needs Node.js, which scripts/test installs"]
fn json_passes_through_javascript_unchanged() {
    let sandbox = Sandbox::new();
    let script = "for (const line of require('fs').readFileSync(0, 'utf8').trim().split('\\n')) console.log(JSON.stringify(JSON.parse(line)))";
    for line in [
        "new -n 100 --format json",
        "inspect --json 1635974121380065285 18446744073709551615",
        "inspect --json --layout time:3,sequence:60 1635974121380065285",
        "range --json 2024-01-01 2024-02-01",
        "nodes --json",
        "layout --json time:3,node:59,sequence:1",
    ] {
        let ours = sandbox.run(line);
        assert_eq!(
            run_with_input(Command::new("node").args(["-e", script]), ours.stdout.as_bytes()).lines(),
            ours.lines()
        );
    }
    let js53 = sandbox.run("new -n 1000 --layout js53");
    assert_eq!(run_with_input(Command::new("node").args(["-e", script]), js53.stdout.as_bytes()).ids(), js53.ids());
}
