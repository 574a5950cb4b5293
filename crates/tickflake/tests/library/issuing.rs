use std::{
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    thread,
    time::Duration,
};

use tickflake::{ErrorKind, Generator, Id, Memory, Timestamp};

use crate::fixtures::*;

fn on_threads(count: usize, work: impl Fn(usize) -> Vec<Id> + Sync) -> Vec<Id> {
    let work = &work;
    thread::scope(|scope| {
        let workers: Vec<_> = (0..count).map(|index| scope.spawn(move || work(index))).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    })
}

#[test]
fn generators_built_and_dropped_in_a_loop_on_many_threads_never_meet() {
    let (_folder, builder) = on_directory();
    let builder = builder.claim_wait(PATIENT);
    assert_distinct(on_threads(16, |_| (0..50).map(|_| builder.build().unwrap().next_id().unwrap()).collect()));
}

#[test]
fn many_threads_on_two_sequence_bits_see_no_repeat_and_no_clock_fault() {
    let (_folder, builder) = on_directory();
    let generator = builder.layout(layout("time:41,node:10,sequence:2")).build().unwrap();
    assert_distinct(on_threads(32, |_| take(&generator, 100)));
    let status = generator.status();
    assert_eq!((status.clock_faults, status.ids_issued), (0, 3200));
}

#[test]
fn callers_that_are_not_busy_are_counted_exactly() {
    for (fields, spread) in [("time:41,node:10,sequence:12", "false"), ("time:41,sequence:18,node:4", "true")] {
        let (_folder, builder) = on_directory();
        let generator = builder.layout(layout(fields)).set("spread", spread).unwrap().build().unwrap();
        let paced = |call| {
            thread::sleep(Duration::from_micros(200));
            if call % 50 == 0 {
                assert!(generator.status().ids_issued <= 1200);
            }
            generator.next_id().unwrap()
        };
        assert_distinct(on_threads(4, |_| (0..300).map(paced).collect()));
        assert_eq!(generator.status().ids_issued, 1200);
    }
}

#[test]
fn every_kind_of_call_at_once_repeats_nothing_across_renewals() {
    for text in ["snowflake", "time:41,sequence:12,node:10"] {
        let (_folder, builder) = on_directory();
        let generator = builder.layout(layout(text)).hold(3).window(Duration::from_millis(100)).build().unwrap();
        assert_distinct(on_threads(6, |index| {
            let (mut ids, mut cursor) = (vec![Id::default(); 300_000], generator.cursor());
            match index % 3 {
                0 => ids.fill_with(|| generator.next_id().unwrap()),
                1 => ids.fill_with(|| cursor.next_id().unwrap()),
                _ => ids.chunks_mut(777).for_each(|chunk| generator.fill(chunk).unwrap()),
            }
            assert_increasing(&ids);
            ids
        }));
        assert!(generator.status().windows_granted > 3);
    }
}

#[test]
fn a_call_exceeds_every_id_returned_before_it_on_any_thread() {
    let (_folder, builder) = on_directory();
    let (generator, highest) = (builder.hold(4).build().unwrap(), AtomicU64::new(0));
    on_threads(4, |_| {
        for _ in 0..300_000 {
            let before = highest.load(SeqCst);
            let id = generator.next_id().unwrap().as_u64();
            assert!(id > before);
            highest.fetch_max(id, SeqCst);
        }
        Vec::new()
    });
}

#[test]
fn a_waiting_call_is_served_before_later_ones() {
    let (clock, (_folder, builder)) = (TestClock::new(), on_directory());
    let generator = builder.clock(clock.clone()).build().unwrap();
    take(&generator, 4096);
    thread::scope(|scope| {
        let waiter = scope.spawn(|| generator.next_id().unwrap());
        eventually(|| generator.status().waits == 1);
        clock.step(1);
        let later = generator.next_id().unwrap();
        assert!(waiter.join().unwrap() < later);
    });
}

#[test]
fn after_a_busy_spell_and_a_rest_timestamps_move_on() {
    let (_folder, builder) = on_directory();
    let generator = builder.layout(layout("time:36,sequence:26,tick=100ms")).build().unwrap();
    let (mut cursor, mut batch) = (generator.cursor(), vec![Id::default(); 10_000]);
    for _ in 0..5 {
        (0..32).for_each(|_| generator.fill(&mut batch).unwrap());
        let busy = generator.layout().decode(cursor.next_id().unwrap()).tick();
        // At a call every 2 ms, the IDs that are on loan would outlast the test's patience.
        eventually(|| generator.layout().decode(cursor.next_id().unwrap()).tick() > busy);
    }
}

#[test]
fn fill_gives_exactly_as_many_as_asked() {
    let (_folder, builder) = on_directory();
    let generator = builder.build().unwrap();
    let mut all = Vec::new();
    for count in [0, 1, 4097, 100_000] {
        let mut ids = vec![Id::default(); count];
        generator.fill(&mut ids).unwrap();
        all.extend(ids);
    }
    assert_increasing(&all);
    assert_eq!(generator.status().ids_issued, 104_098);
}

#[test]
fn max_wait_bounds_each_wait_and_not_the_batch() {
    let (_folder, builder) = on_directory();
    let builder = builder.layout(layout("time:41,sequence:1,tick=10ms")).max_wait(Duration::from_secs(1));
    let mut ids = [Id::default(); 300];
    builder.build().unwrap().fill(&mut ids).unwrap();
    assert_increasing(&ids);
}

#[test]
fn held_sonyflake_nodes_take_turns() {
    let (_folder, builder) = on_directory();
    let generator = builder.layout(layout("sonyflake")).clock(TestClock::new()).hold(2).build().unwrap();
    let parts = |id| (generator.layout().decode(id).sequence(), generator.layout().decode(id).node());
    assert_eq!(take(&generator, 4).into_iter().map(parts).collect::<Vec<_>>(), [(0, 0), (0, 1), (1, 0), (1, 1)]);
}

#[test]
fn a_shard_is_required_and_checked_exactly_where_the_layout_has_one() {
    let (_folder, builder) = on_directory();
    let generator = builder.clone().layout(layout("instagram")).build().unwrap();
    let (low, high) = (generator.shard(0).unwrap(), generator.shard(8191).unwrap());
    let (mut cursor, mut batch) = (high.cursor(), [Id::default(); 3000]);
    high.fill(&mut batch).unwrap();
    let highs: Vec<Id> =
        batch.into_iter().chain(take(&high, 3000)).chain((0..3000).map(|_| cursor.next_id().unwrap())).collect();
    assert_increasing(&highs);
    assert!(highs.iter().all(|&id| generator.layout().decode(id).field("shard") == Some(8191)));
    assert!(take(&low, 100).iter().all(|&id| generator.layout().decode(id).field("shard") == Some(0)));

    assert_error(generator.next_id(), ErrorKind::InvalidInput, &["0 to 8191"]);
    assert_error(generator.cursor().next_id(), ErrorKind::InvalidInput, &["0 to 8191"]);
    assert_error(generator.fill(&mut batch), ErrorKind::InvalidInput, &["0 to 8191"]);
    assert_error(generator.shard(8192), ErrorKind::InvalidInput, &["8192", "0 to 8191"]);
    assert_error(builder.namespace("plain").build().unwrap().shard(1), ErrorKind::InvalidInput, &["no shard field"]);
}

#[test]
fn spread_fills_every_shard_of_two_tables_evenly() {
    let clock = TestClock::new();
    let builder = Generator::builder().store(Memory::new()).node(1).max_wait(PATIENT);
    let generator = builder.clock(clock.clone()).spread(true).build().unwrap();
    // 1,000 a shard puts the 20% limit more than six standard deviations away.
    let mut tables = [[0; 16]; 2];
    for index in 0..32_000 {
        clock.step(10);
        tables[index % 2][(generator.next_id().unwrap().as_u64() % 16) as usize] += 1;
    }
    assert!(tables.as_flattened().iter().all(|count| (800..=1200).contains(count)), "{tables:?}");
}

#[test]
fn spread_never_wraps_and_costs_a_busy_generator_nothing() {
    let (clock, (_folder, builder)) = (TestClock::new(), on_directory());
    let generator = builder.clock(clock.clone()).spread(true).build().unwrap();
    let drain = || std::iter::from_fn(|| generator.try_next_id().ok()).collect::<Vec<_>>();
    assert_increasing(&drain());
    clock.step(1);
    assert_eq!(drain().len(), 4096);
}

#[test]
fn close_stops_every_clone_and_cursor_and_frees_the_node() {
    let (_folder, builder) = on_directory();
    let builder = builder.window(Duration::from_secs(600)).node(7);
    let generator = builder.build().unwrap();
    let (clone, mut cursor) = (generator.clone(), generator.cursor());
    let last = (0..1000).map(|_| cursor.next_id().unwrap()).last().unwrap();
    generator.close().unwrap();
    generator.close().unwrap();
    assert_error(clone.next_id(), ErrorKind::Closed, &[]);
    assert_error(cursor.next_id(), ErrorKind::Closed, &[]);
    assert!(!clone.status().ready && clone.status().nodes.is_empty());
    assert!(builder.survey().unwrap().nodes[0].until.unix_ms() <= Timestamp::now().unix_ms() + 1);
    assert!(builder.build().unwrap().next_id().unwrap() > last);
}

#[test]
fn close_racing_with_calls_releases_above_every_id() {
    let (_folder, builder) = on_directory();
    let builder = builder.node(0).max_lead(Duration::from_millis(5));
    for _ in 0..30 {
        let generator = builder.build().unwrap();
        let all_are_issuing = std::sync::Barrier::new(3);
        let last_ids = on_threads(3, |index| {
            let first = generator.next_id().unwrap();
            all_are_issuing.wait();
            if index == 2 {
                generator.close().unwrap();
            }
            vec![std::iter::from_fn(|| generator.next_id().ok()).last().unwrap_or(first)]
        });
        // The bound is just past the last tick that was opened, so it is neither too low nor left where it was.
        let last_time = generator.layout().decode(last_ids.into_iter().max().unwrap()).time();
        let past_last_ms = builder.survey().unwrap().nodes[0].until.unix_ms() - last_time.unix_ms();
        assert!((1..3000).contains(&past_last_ms), "{past_last_ms}");
    }
}

#[test]
fn an_outage_ends_issuing_with_the_window_and_recovery_needs_no_help() {
    let clock = TestClock::new();
    let (store, builder) = Fleet::initialised(Generator::builder());
    let generator = builder.clock(clock.clone()).max_wait(Duration::from_millis(50)).build().unwrap();
    let status = generator.status();
    assert!(status.ready && status.problem.is_none());
    assert_eq!((status.nodes.len(), status.window_left), (1, Duration::from_secs(6)));

    store.down.store(true, SeqCst);
    clock.step(5999);
    let last = generator.next_id().unwrap();
    eventually(|| generator.status().store_errors > 0);
    assert!(generator.status().ready);
    clock.step(1);
    assert!(assert_error(generator.next_id(), ErrorKind::Store, &["down"]).retry_after().is_some());
    assert!(!generator.status().ready);

    store.down.store(false, SeqCst);
    eventually(|| generator.status().ready);
    assert!(generator.next_id().unwrap() > last);
    store.down.store(true, SeqCst);
    assert_error(generator.close(), ErrorKind::Store, &["not released"]);
}
