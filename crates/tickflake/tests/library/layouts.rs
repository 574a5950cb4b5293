use std::time::Duration;

use proptest::prelude::*;
use tickflake::{ErrorKind::InvalidInput, Id, Layout, Timestamp};

use crate::fixtures::{TestClock, assert_error, assert_increasing, layout, on_directory, time};

/// Any order of a sequence and up to three other fields, in at most 64 bits.
fn any_layout() -> impl Strategy<Value = Layout> {
    let others = prop::sample::subsequence(vec!["rack", "node", "shard"], 0..=3);
    let names = others.prop_map(|others| [others, vec!["sequence"]].concat()).prop_shuffle();
    let clock = (-2_000_000_000_000_i64..1_700_000_000_000, prop::sample::select(vec![1, 1, 4, 10, 1000, 1500]));
    (names, [1_u32..=12, 1..=12, 1..=12, 1..=12], 1_u32..=50, clock).prop_map(
        |(names, widths, time_bits, (epoch, tick))| {
            let mut fields: Vec<_> = names.into_iter().zip(widths).collect();
            let below: u32 = fields.iter().map(|&(_, bits)| bits).sum();
            fields.insert(0, ("time", time_bits.min(64 - below)));
            let epoch = Timestamp::from_unix_ms(if (1..10_000_000_000).contains(&epoch) { 0 } else { epoch });
            Layout::new(&fields).unwrap().with_epoch(epoch).unwrap().with_tick(Duration::from_millis(tick)).unwrap()
        },
    )
}

fn fitting(layout: &Layout, bits: u64) -> Id {
    Id::from(bits >> (64 - layout.bits()))
}

proptest! {
    #[test]
    fn printing_and_parsing_loses_nothing(layout in any_layout()) {
        prop_assert_eq!(layout.to_string().parse::<Layout>().unwrap(), layout);
    }

    #[test]
    fn compose_undoes_decode(layout in any_layout(), bits: u64) {
        let id = fitting(&layout, bits);
        let parts = layout.decode(id);
        prop_assert!(parts.fits_layout() && parts.node() < layout.node_count());
        prop_assert_eq!(layout.compose(parts.time(), &parts.fields().collect::<Vec<_>>()).unwrap(), id);
    }

    #[test]
    fn every_u64_decodes(layout in any_layout(), bits: u64) {
        let parts = layout.decode(bits.into());
        prop_assert_eq!(parts.fits_layout(), bits.leading_zeros() >= 64 - layout.bits());
        prop_assert!(parts.time() >= layout.epoch() && parts.time().to_string().ends_with('Z'));
    }

    #[test]
    fn a_range_holds_exactly_the_ids_whose_time_is_in_it(layout in any_layout(), bits: u64, from in -3000_i64..3000, length in 0_i64..3000) {
        let id = fitting(&layout, bits);
        let time = layout.decode(id).time();
        let times = Timestamp::from_unix_ms(time.unix_ms() + from)..Timestamp::from_unix_ms(time.unix_ms() + from + length);
        match layout.id_range(times.clone()) {
            Ok(ids) => prop_assert_eq!(ids.contains(&id), times.contains(&time)),
            Err(_) => prop_assert!(times.start < layout.epoch() || times.end > layout.decode(fitting(&layout, u64::MAX)).time()),
        }
    }

    #[test]
    fn parsing_never_panics(text in "(time|node|sequence|shard|epoch|tick|twitter|[:=, -]|[0-9]{1,20}|ms|d|\\PC){0,14}") {
        if let Ok(layout) = text.parse::<Layout>() {
            prop_assert_eq!(layout.to_string().parse::<Layout>().unwrap(), layout);
        }
    }

    #[test]
    fn times_read_back(unix_ms in -62_167_219_200_000_i64..253_370_764_800_000) {
        let time = Timestamp::from_unix_ms(unix_ms);
        prop_assert_eq!(time.to_string().parse::<Timestamp>().unwrap(), time);
        // On Windows, system times start in 1601.
        prop_assert!(time.to_system_time().map_or(cfg!(windows) && unix_ms < 0, |system| Timestamp::from(system) == time));
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn a_tick_yields_each_id_of_the_held_nodes_in_order(layout in any_layout(), hold in 1_u64..=5) {
        let clock = TestClock::at(&layout.epoch().to_string());
        let hold = hold.min(layout.node_count());
        let (_folder, builder) = on_directory();
        let mut generator = builder.layout(layout.clone()).clock(clock).hold(hold as usize).build().unwrap();
        let shard = layout.field("shard").map(|field| field.max());
        if let Some(shard) = shard {
            generator = generator.shard(shard).unwrap();
        }
        let mut ids = vec![Id::default(); (hold * layout.ids_per_tick()) as usize];
        generator.fill(&mut ids).unwrap();
        assert_increasing(&ids);
        prop_assert!(ids.iter().map(|&id| layout.decode(id)).all(|id| id.tick() == 0 && id.node() < hold && id.field("shard") == shard));
        prop_assert!(generator.try_next_id().is_err());
    }
}

#[test]
fn presets_are_as_their_makers_define_them() {
    let spelled_out = [
        ("snowflake", "time:41,node:10,sequence:12"),
        ("twitter", "time:41,datacenter:5,worker:5,sequence:12,epoch=1288834974657"),
        ("discord", "time:42,worker:5,process:5,sequence:12,epoch=2015-01-01"),
        ("instagram", "time:41,shard:13,sequence:10,epoch=1314220021721"),
        ("sonyflake", "time:39,sequence:8,machine:16,epoch=2014-09-01,tick=10ms"),
        ("sonyflake-v2", "sonyflake, epoch=2025-01-01"),
        ("mastodon", "time:48,sequence:16,epoch=0"),
        ("tsid", "time:42,node:10,sequence:12"),
        ("js53", "time:38,node:6,sequence:9,tick=10ms"),
    ];
    assert!(Layout::presets().eq(spelled_out.map(|(name, _)| name)));
    for (name, fields) in spelled_out {
        assert_eq!(layout(fields).preset_name(), Some(name));
    }
    assert_eq!(Layout::default(), layout("snowflake"));
}

#[test]
fn a_bad_layout_is_refused_with_what_is_allowed() {
    for (text, part) in [
        ("time:42,node:11,sequence:12", "65 bits, and at most 64"),
        ("time:4294967295,sequence:4294967295", "at most 64"),
        ("node:10,time:41,sequence:12", "first field must be time"),
        ("time:41,node:10", "sequence field is required"),
        ("time:41,node:0,sequence:12", "1 to 63"),
        ("time:41,node:-1,sequence:12", "NAME:BITS"),
        ("time:41,node:5,node:5,sequence:12", "appears twice"),
        ("time:41,Node:5,sequence:12", "a-z"),
        ("time:62,sequence:1,tick=1s", "fewer time bits"),
        ("snowflake,tick=0", "1ms to 365d"),
        ("snowflake,tick=500us", "whole number of milliseconds"),
        ("snowflake,tick=10", "with a unit"),
        ("snowflake,epoch=2020-01-01T00:00:00", "with an offset"),
        ("snowflake,epoch=1577836800", "ambiguous"),
        ("snowflake,epoch=9223372036854775807", "0000 to 9998"),
        ("snowflake,node:3", "does not belong"),
        ("flake", "sonyflake-v2"),
        ("", "snowflake"),
    ] {
        assert_error(text.parse::<Layout>(), InvalidInput, &[part]);
    }
}

#[test]
fn compose_and_range_refuse_what_does_not_fit() {
    let twitter = layout("twitter");
    let now = time("2024-01-01");
    assert_error(twitter.compose(now, &[("worker", 32)]), InvalidInput, &["worker 32", "0 to 31"]);
    assert_error(twitter.compose(now, &[("node", 1)]), InvalidInput, &["datacenter or worker"]);
    assert_error(twitter.compose(twitter.end(), &[]), InvalidInput, &["2080-07-10"]);
    assert_error(twitter.id_range(time("2009-01-01")..now), InvalidInput, &["2009-01-01", "2010-11-04"]);
    assert_error(twitter.id_range(now..time("2023-01-01")), InvalidInput, &["earlier time first"]);
}

#[test]
fn years_past_9999_are_printed() {
    assert_eq!(layout("mastodon").decode(u64::MAX.into()).time().to_string(), "+010889-08-02T05:31:50.655Z");
}
