//! The printed SQL, on the real databases.

use tickflake::{Id, Layout, Timestamp};
use tickflake_lab::{Kind, Server};

use crate::sandbox::*;

const LAYOUTS: [&str; 5] =
    ["twitter", "sonyflake", "mastodon", "time:33,node:20,sequence:10,epoch=1960-01-01,tick=1001ms", "discord"];
const TIME: &str = "2024-01-01T00:00:00.001";

/// `select` gets the printed SQL, and gives the time of an ID and the bounds for three times.
fn check_values(dialect: &str, select: impl Fn(&str, Id, [&str; 3]) -> String) {
    for text in LAYOUTS {
        let (layout, time): (Layout, Timestamp) = (text.parse().unwrap(), format!("{TIME}Z").parse().unwrap());
        let bound = layout.id_range(time..time).unwrap().start;
        let id = Id::from(bound.as_u64() + 77);
        let printed = Sandbox::new().run(&format!("sql {dialect} --layout {text}")).lines().join("\n");
        let answer = select(&printed, id, [TIME, "1900-01-01T00:00:00", "9000-01-01T00:00:00"]);
        let id_time = layout.decode(id).time().to_string();
        let expected = [id_time.trim_end_matches('Z'), &bound.to_string(), "0", &i64::MAX.to_string()].join(" ");
        assert_eq!(answer.split(['|', '\t', '\n']).collect::<Vec<_>>().join(" ").trim(), expected, "{text}");
    }
}

#[test]
#[ignore = "needs a server"]
fn postgres_gives_the_librarys_values_and_scans_a_range_of_the_key() {
    let server = Server::start(Kind::Postgres);
    check_values("postgres", |printed, id, times| {
        server.sql(printed).unwrap();
        let bounds = times.map(|time| format!("tickflake_bound('{time}Z')")).join(", ");
        let select = format!(
            "SELECT to_char(tickflake_time({id}) AT TIME ZONE 'UTC', 'YYYY-MM-DD\"T\"HH24:MI:SS.MS'), {bounds}"
        );
        server.sql(&format!("SET timezone = 'Asia/Shanghai'; {select}")).unwrap().replace("SET\n", "")
    });
    server.sql("CREATE TABLE orders (id bigint PRIMARY KEY, n int); INSERT INTO orders SELECT n * 10000000000000, n FROM generate_series(1, 100000) n; ANALYZE").unwrap();
    for from in ["'2022-07-01'", "now()"] {
        let plan = server.sql(&format!("EXPLAIN SELECT * FROM orders WHERE id >= tickflake_bound({from})")).unwrap();
        assert!(plan.contains("orders_pkey") && plan.contains("Index Cond: (id >="), "{plan}");
    }
}

#[test]
#[ignore = "needs a server"]
fn mysql_gives_the_librarys_values_and_scans_a_range_of_the_key() {
    let server = Server::start(Kind::Mysql);
    let sql = |statements: &str| server.sql(&format!("USE app; SET time_zone = '+08:00';\n{statements}")).unwrap();
    check_values("mysql", |printed, id, times| {
        let bounds = times.map(|time| format!("tickflake_bound('{time}')")).join(", ");
        sql(&format!("{printed}\nSELECT REPLACE(tickflake_time({id}), ' ', 'T'), {bounds}"))
    });
    sql(
        "CREATE TABLE orders (id BIGINT PRIMARY KEY, n INT); INSERT INTO orders SELECT seq * 100000000000000, seq FROM seq_1_to_10000",
    );
    let plan = sql("EXPLAIN SELECT * FROM orders WHERE id >= tickflake_bound('2022-07-01')");
    assert!(plan.contains("range\tPRIMARY"), "{plan}");
}

#[test]
#[ignore = "needs sqlite3"]
fn sqlite_gives_the_librarys_values_and_scans_a_range_of_the_key() {
    let sandbox = Sandbox::new();
    let sqlite = |script: String| {
        sandbox.write("script", script);
        sandbox.shell("sqlite3 -bail <script").unwrap()
    };
    let statement = |printed: &str, parameter: &str, value: String| {
        printed
            .lines()
            .find(|line| line.starts_with("SELECT") && line.contains(parameter))
            .unwrap()
            .replace(parameter, &value)
    };
    check_values("sqlite", |printed, id, times| {
        let bounds = times.map(|time| statement(printed, ":time", format!("'{time}Z'"))).concat();
        sqlite(statement(printed, ":id", id.to_string()) + &bounds).replace('Z', "")
    });
    let bound = statement(&sandbox.run("sql sqlite").stdout, ":time", "'2026-01-01'".into()).replace("SELECT", "");
    let plan = sqlite(format!(
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, n); EXPLAIN QUERY PLAN SELECT * FROM orders WHERE id >= {bound}"
    ));
    assert!(plan.contains("USING INTEGER PRIMARY KEY (rowid>?)"), "{plan}");
}
