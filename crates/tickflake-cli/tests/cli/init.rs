use tickflake::Timestamp;
use tickflake_lab::{Kind, PASSWORD, Server, ShiftedClock, free_port};

use crate::sandbox::*;

const OLD_LARGEST: u64 = 2127553260549046272;

fn time_at_end_of(line: &str) -> i64 {
    line.rsplit(' ').next().unwrap().parse::<Timestamp>().unwrap().unix_ms()
}

#[test]
fn init_above_refuses_an_epoch_that_would_sort_below_and_offers_one_that_works() {
    let sandbox = Sandbox::new();
    let with_store =
        |line: String| sandbox.run(&format!("{line} --store file://{}", sandbox.path("tickflake").display()));
    let refused = with_store(format!("init --epoch 2024-01-01 --above {OLD_LARGEST}"));
    refused.assert_fails(2, &[&format!("would sort below {OLD_LARGEST} until 2040-")]);
    with_store(format!("init --layout js53 --above {OLD_LARGEST}")).assert_fails(2, &["more bits"]);
    assert!(sandbox.stores_nothing());

    let offered = refused.stderr.split_once("--epoch ").unwrap().1.split(' ').next().unwrap();
    with_store(format!("init --epoch {offered} --above {OLD_LARGEST}")).lines();
    assert!(with_store("new".to_owned()).ids()[0] > OLD_LARGEST);
}

#[test]
fn init_above_holds_back_a_generator_whose_clock_is_behind_the_old_ones() {
    let sandbox = Sandbox::new();
    let ahead = sandbox.run("new").ids()[0] + (1000 << 22);
    sandbox.run(&format!("init --above {ahead}")).lines();
    assert!(sandbox.run("new").ids()[0] > ahead);
}

#[test]
#[ignore = "needs a server"]
fn two_regions_keep_to_their_ranges_and_a_range_can_move() {
    let (sandbox, servers) = (Sandbox::new(), [Kind::Postgres; 2].map(Server::start));
    let at = |region: usize, line: &str| run(sandbox.command(line).env("TICKFLAKE_STORE", servers[region].url()));
    at(0, "new").assert_fails(1, &["tickflake init"]);
    for (region, line) in
        [(0, "init --nodes 0-511"), (0, "init --nodes 0-511"), (0, "init"), (1, "init --nodes 512-1023")]
    {
        at(region, line).lines();
    }
    at(0, "init --nodes 0-1023").assert_fails(1, &["nodes 0-511", "--update"]);
    at(0, "init --layout twitter").assert_fails(1, &["has layout"]);

    // A fast clock lengthens its windows, so that none lapses on a loaded machine.
    let (clock, mut command) = (ShiftedClock::new(), sandbox.command("new -n 1000000000 --hold 512 --claim-wait 60s"));
    clock.shift_to(9000);
    clock.apply_to(command.env("TICKFLAKE_STORE", servers[0].url()));
    let mut all = Running::start(&mut command);
    all.read(1);
    at(0, "new --claim-wait 0").assert_fails(75, &["no free node number among nodes 0-511"]);
    assert!(at(1, "new").node() >= 512);
    assert_eq!(at(0, "nodes --json").json_lines().iter().filter(|row| row["held"] == true).count(), 512);
    drop(all);

    let before = Timestamp::now().unix_ms();
    let moved = at(1, "init --update --nodes 1000-1023 --window 10s");
    // The old window of three minutes is what counts, with the cap on skew.
    assert!(moved.lines()[1].contains("safe to use elsewhere") && time_at_end_of(moved.lines()[1]) > before + 190_000);
    assert!(at(1, "new").node() >= 1000);
    assert_eq!(at(1, "init --update --nodes 512-1023").lines().len(), 1);
    assert!(time_at_end_of(at(1, "fence").lines()[0]) > before + 190_000);

    servers[1].sql("DROP TABLE tickflake_records").unwrap();
    at(1, "fence").assert_fails(1, &["init --recover"]);
    assert!(time_at_end_of(at(1, "init --recover --nodes 512-1023").lines()[0]) > before + 190_000);
    at(1, "new --claim-wait 0").assert_fails(75, &["issues nothing before"]);
}

#[test]
#[ignore = "needs a server"]
fn the_printed_sql_does_what_init_does() {
    let sandbox = Sandbox::new();
    for (kind, dialect, prelude) in [(Kind::Postgres, "postgres", ""), (Kind::Mysql, "mysql", "USE app;")] {
        let (server, settings) = (Server::start(kind), "--layout twitter --nodes 7-7");
        let sql = sandbox.run(&format!("init --print-sql {dialect} {settings}")).lines().join("\n");
        server.sql(&format!("{prelude}{sql}{sql}")).unwrap();
        assert_eq!(sandbox.run(&format!("new --store {}", server.url())).node(), 7);
        sandbox.run(&format!("init {settings} --store {}", server.url())).lines();
    }
    assert!(sandbox.stores_nothing());
}

#[test]
fn a_store_that_is_down_says_try_again_and_hides_the_password() {
    for scheme in ["etcd", "zk", "postgres", "mysql", "redis"] {
        let place = format!("127.0.0.1:{}/1", free_port());
        let outcome = Sandbox::new().run(&format!("new --store {scheme}://ids:{PASSWORD}@{place}"));
        outcome.assert_fails(75, &[&format!("{scheme}://{place}"), "refused"]);
        assert!(!outcome.stderr.contains(PASSWORD));
    }
}
