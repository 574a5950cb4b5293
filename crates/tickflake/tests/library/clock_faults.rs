use std::{
    thread,
    time::{Duration, Instant, SystemTime},
};

use tickflake::{Builder, ClockFault, ErrorKind, Generator, Id, Memory};

use crate::fixtures::*;

const POLICIES: [ClockFault; 3] = [ClockFault::Continue, ClockFault::Wait, ClockFault::Fail];
const SHORT_WAIT: Duration = Duration::from_millis(30);
const DAY_MS: i64 = 86_400_000;

fn in_memory(clock: &TestClock) -> Builder {
    Generator::builder().store(Memory::new()).node(1).clock(clock.clone()).max_wait(SHORT_WAIT)
}

#[test]
fn a_stuttering_clock_gives_increasing_ids_under_every_policy() {
    for (policy, expected) in POLICIES.into_iter().zip([7, 6, 6]) {
        let clock = TestClock::new();
        let generator = in_memory(&clock)
            .on_clock_fault(policy)
            .max_wait(if expected == 7 { PATIENT } else { SHORT_WAIT })
            .build()
            .unwrap();
        // It reads 100, 100, 100, 99, 100, 100, 101.
        let call = |step| {
            clock.step(step);
            generator.next_id().ok()
        };
        let ids: Vec<Id> = [100, 0, 0, -1, 1, 0, 1].into_iter().filter_map(call).collect();
        assert_increasing(&ids);
        assert_eq!((ids.len(), generator.status().clock_faults), (expected, 1));
    }
}

#[test]
fn a_step_back_with_the_sequence_nearly_spent_repeats_nothing() {
    for (policy, step) in POLICIES.into_iter().flat_map(|policy| [5, 2000, 8 * 3_600_000].map(|step| (policy, step))) {
        let clock = TestClock::new();
        let max_wait = if policy == ClockFault::Wait { SHORT_WAIT } else { PATIENT };
        let generator = in_memory(&clock).on_clock_fault(policy).max_wait(max_wait).build().unwrap();
        let mut ids = take(&generator, 4090);
        clock.step(-step);
        if policy == ClockFault::Continue {
            ids.extend(take(&generator, 20_000));
            assert!(generator.status().clock_lead >= Duration::from_millis(step as u64));
        } else {
            let error = assert_error(generator.next_id(), ErrorKind::Clock, &["stepped back"]);
            assert_eq!(error.retry_after(), Some(Duration::from_millis(step as u64)));
            let status = generator.status();
            assert_eq!((status.ready, status.waits), (false, u64::from(policy == ClockFault::Wait)));
            clock.step(step + 1);
            ids.extend(take(&generator, 4096));
        }
        assert_increasing(&ids);
    }
}

#[test]
fn wait_goes_on_as_soon_as_the_clock_is_back() {
    let clock = TestClock::new();
    let generator = in_memory(&clock).on_clock_fault(ClockFault::Wait).max_wait(PATIENT).build().unwrap();
    let before = generator.next_id().unwrap();
    clock.step(-DAY_MS);
    thread::scope(|scope| {
        let call = scope.spawn(|| generator.next_id().unwrap());
        eventually(|| generator.status().waits == 1);
        clock.step(DAY_MS);
        assert!(call.join().unwrap() > before);
    });
}

#[test]
fn a_slewing_clock_is_followed_and_is_no_fault() {
    for rate in [0.92, 1.08] {
        let (origin, start) = (SystemTime::now(), Instant::now());
        let (_folder, builder) = on_directory();
        let builder = builder.clock(move || origin + start.elapsed().mul_f64(rate)).on_clock_fault(ClockFault::Fail);
        let generator = builder.window(Duration::from_millis(100)).build().unwrap();
        assert_increasing(&take(&generator, 800_000));
        let status = generator.status();
        assert_eq!((status.clock_faults, status.clock_lead), (0, Duration::ZERO));
    }
}

#[test]
fn on_a_frozen_clock_the_4097th_id_fails_by_its_deadline_or_is_borrowed() {
    let generator = in_memory(&TestClock::new()).build().unwrap();
    take(&generator, 4096);
    let error = assert_error(generator.try_next_id(), ErrorKind::TickExhausted, &["4096"]);
    assert_eq!(error.retry_after(), Some(Duration::from_millis(1)));
    let start = Instant::now();
    assert_error(generator.next_id(), ErrorKind::TickExhausted, &["max_lead"]);
    assert!((SHORT_WAIT..PATIENT).contains(&start.elapsed()));
    assert!(generator.status().ready);

    let borrower = in_memory(&TestClock::new()).max_lead(Duration::from_millis(2)).build().unwrap();
    assert_increasing(&take(&borrower, 3 * 4096));
    assert_eq!(borrower.status().clock_lead, Duration::from_millis(2));
    assert_error(borrower.next_id(), ErrorKind::TickExhausted, &[]);
}

#[test]
fn borrowing_past_the_window_renews_it_first() {
    let (_folder, builder) = on_directory();
    let builder = builder.layout(layout("time:41,node:1,sequence:2")).clock(TestClock::new());
    let builder = builder.window(Duration::from_millis(100)).max_lead(Duration::from_secs(1));
    let generator = builder.build().unwrap();
    for _ in 0..4000 {
        let time = generator.layout().decode(generator.next_id().unwrap()).time();
        assert!(time < builder.survey().unwrap().nodes[0].until);
    }
}

#[test]
fn a_restart_with_the_clock_behind_follows_the_policy() {
    let (clock, (_folder, builder)) = (TestClock::new(), on_directory());
    let builder = builder.clock(clock.clone()).max_wait(SHORT_WAIT).claim_wait(SHORT_WAIT);
    let before = builder.build().unwrap().next_id().unwrap();
    clock.step(-5000);

    for policy in [ClockFault::Wait, ClockFault::Fail] {
        assert_error(builder.clone().on_clock_fault(policy).build(), ErrorKind::Clock, &["5s behind", "node 0"]);
    }
    assert_error(builder.clone().node(0).build(), ErrorKind::NoFreeNode, &["2026-01-01T00:00:00.001Z"]);
    let status = builder.build().unwrap().status();
    assert_eq!((status.nodes, status.clock_faults), (vec![1], 1));

    let patient = builder.node(0).on_clock_fault(ClockFault::Wait).max_wait(PATIENT).claim_wait(PATIENT);
    let restarted = thread::spawn(move || patient.build().unwrap().next_id().unwrap());
    thread::sleep(SHORT_WAIT);
    clock.step(5001);
    assert!(restarted.join().unwrap() > before);
}

#[test]
fn a_jump_of_a_day_that_is_corrected_blocks_nothing_and_repeats_nothing_tomorrow() {
    let (clock, (_folder, builder)) = (TestClock::new(), on_directory());
    let builder = builder.clock(clock.clone());
    let generator = builder.build().unwrap();
    clock.step(DAY_MS);
    let mut ids = take(&generator, 1000);
    clock.step(-DAY_MS);
    ids.extend(take(&generator, 1000));
    drop(generator);

    let restarted = builder.clone().claim_wait(Duration::ZERO).build().unwrap();
    ids.extend(take(&restarted, 1000));
    clock.step(DAY_MS);
    ids.extend(take(&restarted, 1000));
    ids.extend(take(&builder.build().unwrap(), 1000));
    assert_distinct(ids);
}

#[test]
fn a_layout_ends_with_a_hard_error_and_never_passes_its_limit() {
    for (text, end, limit) in [
        ("time:28,node:22,sequence:13,tick=1s,epoch=2016-05-20T00:00:00+08:00", "2024-11-20T13:24:16.000Z", 1 << 63),
        ("discord", "2084-09-06T15:47:35.552Z", 1 << 63),
        ("js53", "2107-02-08T13:44:29.440Z", 1 << 53),
    ] {
        let (layout, clock) = (layout(text), TestClock::at(end));
        assert_eq!(layout.end().to_string(), end);
        clock.step(-1);
        let builder = in_memory(&clock).layout(layout.clone()).node(layout.node_count() - 1).max_lead(PATIENT);
        let generator = builder.build().unwrap();
        assert_eq!(take(&generator, layout.ids_per_tick() as usize).last().unwrap().as_u64(), limit - 1);
        assert_error(generator.next_id(), ErrorKind::LayoutEnded, &[end]);
        clock.step(1);
        assert_eq!(assert_error(generator.next_id(), ErrorKind::LayoutEnded, &[end]).retry_after(), None);
        assert_error(builder.build(), ErrorKind::LayoutEnded, &[end]);
    }
}
