//! Drives real generators through faults in simulated time, one seed per run.
//!
//! Only the host (clocks, random numbers, threads) and the network to the store are stand-ins.
//! `TICKFLAKE_SIM_SEED=N` replays one seed with a trace; `TICKFLAKE_SIM_SEEDS=N` sets how many run.

mod host;
mod ledger;
mod process;
mod scenarios;
mod store;
mod world;

use std::{env, panic::catch_unwind, thread};

use world::{Restore, World};

const SEEDS: u64 = 10_000;
const THREADS: u64 = 2;

fn number_from_env(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn run(seed: u64, restore: Restore, traced: bool) -> Result<u64, String> {
    let outcome = catch_unwind(|| World::new(seed, traced).run(restore));
    outcome.unwrap_or_else(|_| Err("panicked".to_owned()))
}

#[test]
fn ids_stay_unique_and_ordered_under_faults_and_flow_after_healing() {
    let replay = number_from_env("TICKFLAKE_SIM_SEED");
    let seeds = replay.map_or(0..number_from_env("TICKFLAKE_SIM_SEEDS").unwrap_or(SEEDS), |seed| seed..seed + 1);
    let run_share = |share: u64| {
        let run_one = |seed| {
            run(seed, Restore::ThenFence, replay.is_some())
                .unwrap_or_else(|fault| panic!("{fault}\nreplay with TICKFLAKE_SIM_SEED={seed}"))
        };
        seeds.clone().filter(|seed| seed % THREADS == share).map(run_one).sum::<u64>()
    };
    let ids: u64 = thread::scope(|scope| {
        let workers: Vec<_> = (0..THREADS).map(|share| scope.spawn(move || run_share(share))).collect();
        workers.into_iter().map(|worker| worker.join().expect("a seed failed")).sum()
    });
    println!("{} seeds, {ids} IDs", seeds.end - seeds.start);
    assert!(ids > 0);
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..20 {
        assert_eq!(run(seed, Restore::ThenFence, false), run(seed, Restore::ThenFence, false));
    }
}

#[test]
fn the_checker_finds_the_repeat_when_a_restored_store_is_not_fenced() {
    let repeats = |seed| run(seed, Restore::Unfenced, false).is_err_and(|fault| fault.contains("issued twice"));
    assert!((0..SEEDS).any(repeats));
}
