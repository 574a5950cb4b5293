//! When callers count as busy, and so skip the clock.

use crate::{Generator, simulator::scene::Scene, time::NANOS_PER_MS};

/// Makes `calls` in the next tick. Returns whether the first was followed by a loan, which the ticker has to end.
fn lends_at_once(scene: &mut Scene, calls: usize) -> bool {
    scene.pass(NANOS_PER_MS);
    scene.process.run_ticker();
    scene.call().unwrap();
    let is_lent = scene.process.generator.instance().unwrap().lock().engine.loan_expiry.is_some();
    (1..calls).for_each(|_| _ = scene.call().unwrap());
    is_lent
}

#[test]
fn callers_stay_busy_into_the_next_tick_only_after_a_busy_one() {
    let mut scene = Scene::new(Generator::builder());
    let lent = [3000, 3000, 3000, 100, 100].map(|calls| lends_at_once(&mut scene, calls));
    assert_eq!(lent, [false, true, true, true, false]);

    lends_at_once(&mut scene, 3000);
    scene.pass(NANOS_PER_MS);
    assert!(!lends_at_once(&mut scene, 1));
}
