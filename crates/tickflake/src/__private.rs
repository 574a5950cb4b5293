//! For the other tickflake crates. Not covered by any promise of compatibility.

use std::{sync::Arc, time::Duration};

use crate::{
    Builder, Error, Id, Layout, Result, Store, Survey, Timestamp,
    config::{NodeSet, StoreChoice},
    generator::System,
    namespace::{Namespace, floor_above},
};
pub use crate::{
    engine::Run,
    error::quoted,
    generator::{block_on, in_background, this_threads_waker},
    namespace::Outlook,
    platform::{PerProcess, spawn},
    report::*,
    supply::{Blocks, Policy, Source, Supply},
    time::{friendly, parse_duration},
};

/// The store setting, if it was given as text and is yet to be opened.
pub fn store_url(builder: &Builder) -> Option<&str> {
    match &builder.store {
        Some(StoreChoice::Url(url)) => Some(url),
        _ => None,
    }
}

/// [`Builder::with_env`], for a caller that has read `TICKFLAKE_CONFIG`.
pub fn with_variables(builder: Builder) -> Result<Builder> {
    builder.with_variables()
}

pub fn noting_unread_file(builder: Builder) -> Builder {
    builder.noting_unread_file()
}

/// Opens a `file:` or `memory:` URL.
pub fn open_local(url: &str) -> Result<Arc<dyn Store>> {
    StoreChoice::Url(url.to_owned()).open()
}

/// Whether someone has said what keeps this generator apart from those on other hosts.
pub fn names_store_or_node(builder: &Builder) -> Result<bool> {
    if builder.store.is_some() || builder.node.is_some() || builder.node_from.is_some() {
        return Ok(true);
    }
    let allowed = NodeSet::allowed_by(builder, &builder.resolve_layout()?)?;
    Ok(builder.leaves_no_choice_among(&allowed))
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

pub fn check_usable_at(layout: &Layout, now: Timestamp) -> Result<()> {
    layout.check_usable_at(now)
}

/// Fails unless `shard` is given exactly if the layout has that field, and fits it.
pub fn check_shard(layout: &Layout, shard: Option<u64>) -> Result<()> {
    layout.shard_bits(shard).map(drop)
}

pub fn invalid(message: impl Into<String>) -> Error {
    Error::invalid(message)
}
