//! The memory store behind an unreliable network, with replication that lags.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Mutex, MutexGuard},
    time::{Instant, SystemTime, UNIX_EPOCH},
};

use crate::{
    Entry, Key, Memory, Result, Scope, Store, Swap,
    record::NAMESPACE_RECORD,
    time::{Nanos, duration},
};

const NAMESPACE: &str = "default";

pub type Snapshot = BTreeMap<String, Entry>;

#[derive(Default)]
pub struct SimStore {
    live: Memory,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub clock: Option<Nanos>,
    /// How many writes old the answer to a read of a node is.
    pub staleness: usize,
    /// Whether the writer will not hear the answer, so that the write need not be durable.
    pub reply_is_lost: bool,
    /// Set by every change to a record.
    pub changed: bool,
    /// Every value that each record has had, those that a failover dropped included.
    history: BTreeMap<String, Vec<Entry>>,
    durable: Snapshot,
}

impl SimStore {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn snapshot(&self) -> Snapshot {
        self.live.list(NAMESPACE, Instant::now()).unwrap().into_iter().collect()
    }

    pub fn replicate(&self) {
        self.state().durable = self.snapshot();
    }

    /// Drops the writes that were visible but never acknowledged.
    pub fn fail_over(&self) {
        let durable = self.state().durable.clone();
        self.restore(&durable);
    }

    pub fn restore(&self, backup: &Snapshot) {
        let mut state = self.state();
        for name in state.history.keys() {
            self.live.overwrite(Key { namespace: NAMESPACE, name }, backup.get(name).cloned());
        }
        (state.durable, state.changed) = (backup.clone(), true);
    }
}

impl fmt::Display for SimStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("sim:")
    }
}

impl Store for SimStore {
    fn scope(&self) -> Scope {
        Scope::Network
    }

    fn get(&self, key: Key<'_>, deadline: Instant) -> Result<Option<Entry>> {
        let state = self.state();
        // `fence` needs its floor to be seen, so the namespace is always read fresh.
        if state.staleness == 0 || key.name == NAMESPACE_RECORD {
            return self.live.get(key, deadline);
        }
        Ok(state.history.get(key.name).and_then(|values| values.iter().rev().nth(state.staleness - 1)).cloned())
    }

    fn list(&self, namespace: &str, deadline: Instant) -> Result<Vec<(String, Entry)>> {
        self.live.list(namespace, deadline)
    }

    fn swap(&self, key: Key<'_>, expected: Option<&Entry>, value: &str, deadline: Instant) -> Result<Swap> {
        let swap = self.live.swap(key, expected, value, deadline)?;
        if let Swap::Stored(entry) = &swap {
            let mut state = self.state();
            state.history.entry(key.name.to_owned()).or_default().push(entry.clone());
            state.changed = true;
            if !state.reply_is_lost {
                state.durable.insert(key.name.to_owned(), entry.clone());
            }
        }
        Ok(swap)
    }

    fn clock(&self, _: Instant) -> Result<Option<SystemTime>> {
        Ok(self.state().clock.map(|now| UNIX_EPOCH + duration(now)))
    }
}
