//! Values in a line of JSON, as they are written: a parser would round a large number.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

const DEEPEST: usize = 3;

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

fn for_each_member<'a>(object: &'a str, visit: impl FnMut(&str, &'a str)) -> serde_json::Result<()> {
    struct Members<F>(F);

    impl<'a, F: FnMut(&str, &'a str)> Visitor<'a> for Members<F> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(mut self, mut members: A) -> Result<(), A::Error> {
            while let Some((key, value)) = members.next_entry::<Text<'_>, &RawValue>()? {
                self.0(&key.0, value.get());
            }
            Ok(())
        }
    }

    let mut parser = serde_json::Deserializer::from_str(object);
    parser.deserialize_map(Members(visit)).and_then(|()| parser.end())
}

/// A string's contents, nothing for null, and any other value as it is written.
fn plain(value: &str) -> Cow<'_, str> {
    match value {
        "null" => "".into(),
        _ if value.starts_with('"') => serde_json::from_str(value).map_or(value.into(), |Text(text)| text),
        _ => value.into(),
    }
}

pub fn has_key(line: &[u8], key: &str) -> bool {
    let mut is_found = false;
    if memchr::memmem::find(line, key.as_bytes()).is_some() {
        let _ = for_each_member(&String::from_utf8_lossy(line), |name, _| is_found |= name == key);
    }
    is_found
}

/// Empty if the line has no such member.
pub fn find<'a>(line: &'a [u8], path: &[String]) -> Result<Cow<'a, str>, String> {
    let mut value = str::from_utf8(line).map_err(|_| "it is not UTF-8".to_owned())?;
    for (depth, key) in path.iter().enumerate() {
        let mut found = "null";
        if depth == 0 || value.starts_with('{') {
            for_each_member(value, |name, member| found = if name == key { member } else { found })
                .map_err(|cause| format!("it is not a JSON object, from column {}", cause.column()))?;
        }
        value = found;
    }
    Ok(plain(value))
}

/// Each member that is no object, with the keys that lead to it.
pub fn leaves(object: &str, path: &[String], found: &mut Vec<(Vec<String>, String)>) {
    let _ = for_each_member(object, |key, value| {
        let path = [path, &[key.to_owned()]].concat();
        if value.starts_with('{') && path.len() < DEEPEST {
            leaves(value, &path, found);
        } else {
            found.push((path, plain(value).into_owned()));
        }
    });
}
