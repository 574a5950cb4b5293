//! For the other tickflake crates. Not covered by any promise of compatibility.

use std::{sync::Arc, time::Duration};

use crate::{
    Builder, Id, Layout, Result, Store, Survey, Timestamp,
    config::StoreChoice,
    generator::System,
    namespace::{Namespace, floor_above},
};
pub use crate::{
    engine::Run,
    generator::{block_on, in_background},
    namespace::Outlook,
    platform::{PerProcess, spawn},
    report::*,
    supply::{Blocks, Policy, Source, Supply},
};

/// The store setting, if it was given as text and is yet to be opened.
pub fn store_url(builder: &Builder) -> Option<&str> {
    match &builder.store {
        Some(StoreChoice::Url(url)) => Some(url),
        _ => None,
    }
}

/// Opens a `file:` or `memory:` URL.
pub fn open_local(url: &str) -> Result<Arc<dyn Store>> {
    StoreChoice::Url(url.to_owned()).open()
}

/// Whether someone has said what keeps this generator apart from those on other hosts.
pub fn names_store_or_node(builder: &Builder) -> bool {
    builder.store.is_some() || builder.node.is_some() || builder.node_from.is_some()
}

/// The builder's store, or the default directory.
pub fn open_store(builder: &Builder) -> Result<Arc<dyn Store>> {
    Ok(Namespace::open(builder)?.store())
}

/// Checks the settings as building would, and writes nothing.
pub fn outlook(builder: &Builder, survey: &Survey) -> Result<Outlook> {
    Namespace::open(builder)?.outlook(builder, survey, &System::new(None)?)
}

pub fn given_window(builder: &Builder) -> Option<Duration> {
    builder.window
}

pub fn given_layout(builder: &Builder) -> Result<Option<Layout>> {
    builder.given_layout()
}

/// Fails unless IDs made from `now` on exceed `id`.
pub fn check_above(layout: &Layout, id: Option<Id>, now: Timestamp) -> Result<()> {
    floor_above(layout, id, now, Duration::ZERO).map(drop)
}

pub fn make_the_same_ids(first: &Layout, second: &Layout) -> bool {
    first.makes_the_same_ids(second)
}

pub fn parse_duration(text: &str) -> Result<Duration> {
    crate::time::parse_duration(text)
}

pub fn friendly(duration: Duration) -> String {
    crate::time::friendly(duration)
}

pub fn quoted(text: &str) -> String {
    crate::error::quoted(text)
}
