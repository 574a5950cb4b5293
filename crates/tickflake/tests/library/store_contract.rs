use std::{thread, time::Instant};

use tickflake::{Directory, Entry, Key, Memory, Store, Swap};

use crate::fixtures::PATIENT;

const KEY: Key = Key { namespace: "contract", name: "counter" };

fn check(store: &dyn Store) {
    let deadline = Instant::now() + PATIENT;
    let swap = |expected: Option<&Entry>, value: &str| store.swap(KEY, expected, value, deadline).unwrap();
    assert_eq!(store.get(KEY, deadline).unwrap(), None);
    assert_eq!(store.list(KEY.namespace, deadline).unwrap(), []);
    assert_eq!(swap(Some(&Entry::unversioned("0")), "1"), Swap::Conflict);

    let Swap::Stored(first) = swap(None, "0") else { panic!("the record was not created") };
    assert_eq!(swap(None, "1"), Swap::Conflict);
    assert_eq!(store.list(KEY.namespace, deadline).unwrap(), [(KEY.name.to_owned(), first.clone())]);
    assert_eq!(store.list("other", deadline).unwrap(), []);

    let increment = || loop {
        let seen = store.get(KEY, deadline).unwrap().unwrap();
        if let Swap::Stored(_) = swap(Some(&seen), &(seen.value.parse::<u32>().unwrap() + 1).to_string()) {
            return;
        }
    };
    thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(|| (0..25).for_each(|_| increment()))));
    assert_eq!(store.get(KEY, deadline).unwrap().unwrap().value, "200");
    assert_eq!(swap(Some(&first), "1"), Swap::Conflict);
}

#[test]
fn directory_swaps_atomically_under_racing_writers() {
    let folder = tempfile::tempdir().unwrap();
    check(&Directory::open(folder.path().join("not/yet/there")).unwrap());
}

#[test]
fn memory_swaps_atomically_under_racing_writers() {
    check(&Memory::new());
}
