//! For the other tickflake crates. Not covered by any promise of compatibility.

use std::sync::Arc;

pub use crate::platform::{PerProcess, spawn};
use crate::{Builder, Result, Store, config::StoreChoice};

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
