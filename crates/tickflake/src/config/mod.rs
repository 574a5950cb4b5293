//! From what the user asks for to a checked [`Plan`].

mod builder;
mod node_set;
mod node_source;
mod plan;
mod settings;

pub(crate) use builder::StoreChoice;
pub use builder::{Builder, ClockFault};
pub(crate) use node_set::NodeSet;
pub use node_source::NodeSource;
pub(crate) use node_source::host_name;
pub(crate) use plan::{Plan, refuse_default_directory, within};
#[cfg(feature = "wide")]
pub(crate) use {node_source::replicated_platform, settings::MAX_WORKER};
