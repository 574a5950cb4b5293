use std::{
    collections::BTreeMap,
    fmt, fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicI64, Ordering::SeqCst},
    },
    time::{Duration, Instant, SystemTime},
};

use tempfile::TempDir;
use tickflake::{
    Builder, Clock, Directory, Entry, Error, ErrorKind, Generator, Id, Key, Layout, Memory, Result, Scope, Store, Swap,
    Timestamp,
};

/// Far longer than anything should take, so that a loaded machine fails no test.
pub const PATIENT: Duration = Duration::from_secs(60);

pub fn layout(text: &str) -> Layout {
    text.parse().unwrap()
}

pub fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

pub fn on_directory() -> (TempDir, Builder) {
    let folder = tempfile::tempdir().unwrap();
    let builder = Generator::builder().store(Directory::open(folder.path()).unwrap());
    (folder, builder.max_wait(PATIENT))
}

pub fn take(generator: &Generator, count: usize) -> Vec<Id> {
    (0..count).map(|_| generator.next_id().unwrap()).collect()
}

pub fn assert_increasing(ids: &[Id]) {
    assert_eq!(ids.windows(2).find(|pair| pair[0] >= pair[1]), None);
}

pub fn assert_distinct(mut ids: Vec<Id>) {
    ids.sort_unstable();
    assert_increasing(&ids);
}

#[track_caller]
pub fn assert_error<T: fmt::Debug>(outcome: Result<T>, kind: ErrorKind, parts: &[&str]) -> Error {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for part in parts {
        assert!(error.to_string().contains(part), "{part:?} is not in: {error}");
    }
    error
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENT);
        std::thread::sleep(Duration::from_millis(2));
    }
}

pub fn files_under(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(
            |path| if path.is_dir() { files_under(&path) } else { [(path.clone(), fs::read(path).unwrap())].into() },
        )
        .collect()
}

/// A wall clock that moves only when told to.
#[derive(Clone)]
pub struct TestClock(Arc<AtomicI64>);

impl TestClock {
    pub fn new() -> Self {
        Self::at("2026-01-01")
    }

    pub fn at(text: &str) -> Self {
        Self(Arc::new(time(text).unix_ms().into()))
    }

    pub fn step(&self, ms: i64) {
        self.0.fetch_add(ms, SeqCst);
    }
}

impl Clock for TestClock {
    fn now(&self) -> SystemTime {
        Timestamp::from_unix_ms(self.0.load(SeqCst)).to_system_time().unwrap()
    }
}

/// A memory store that stands for one that many hosts share, and that can go down.
#[derive(Default)]
pub struct Fleet {
    records: Memory,
    pub down: AtomicBool,
}

impl Fleet {
    pub fn initialised(settings: Builder) -> (Arc<Self>, Builder) {
        let store = Arc::new(Self::default());
        settings.store(store.clone()).init().unwrap();
        (store.clone(), Generator::builder().store(store))
    }

    fn reach(&self) -> Result<&Memory> {
        if self.down.load(SeqCst) {
            return Err(
                Error::new(ErrorKind::Store, "the fleet store is down").with_retry_after(Duration::from_secs(1))
            );
        }
        Ok(&self.records)
    }
}

impl fmt::Display for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("fleet:")
    }
}

impl Store for Fleet {
    fn scope(&self) -> Scope {
        Scope::Network
    }

    fn get(&self, key: Key<'_>, deadline: Instant) -> Result<Option<Entry>> {
        self.reach()?.get(key, deadline)
    }

    fn list(&self, namespace: &str, deadline: Instant) -> Result<Vec<(String, Entry)>> {
        self.reach()?.list(namespace, deadline)
    }

    fn swap(&self, key: Key<'_>, expected: Option<&Entry>, value: &str, deadline: Instant) -> Result<Swap> {
        self.reach()?.swap(key, expected, value, deadline)
    }
}
