use std::ops::RangeInclusive;

use super::Namespace;
use crate::{
    Builder, Layout, Result, Timestamp,
    generator::Host,
    record::{NamespaceRecord, NodeRecord},
};

/// A namespace and the node numbers that have ever been used in it. See [`Builder::survey`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Survey {
    /// The store, without its password.
    pub store: String,
    /// The namespace's name.
    pub namespace: String,
    /// The namespace's layout.
    pub layout: Layout,
    /// The node numbers that the namespace allows.
    pub allowed: RangeInclusive<u64>,
    /// Each node number that has a record, in order.
    pub nodes: Vec<NodeStatus>,
}

/// One node number in a [`Survey`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeStatus {
    /// The node number.
    pub node: u64,
    /// Whether `until` is in the future.
    pub held: bool,
    /// The end of the last window reserved.
    pub until: Timestamp,
    /// The host name of the last holder.
    pub host: String,
    /// The process ID of the last holder.
    pub pid: u32,
}

impl Namespace {
    pub fn survey(&self, settings: &Builder, host: &dyn Host) -> Result<Survey> {
        let stored = self.read(settings)?.map(|(_, record)| record);
        let NamespaceRecord { layout, nodes: allowed, .. } = self.stored_or_new(stored.as_ref(), settings, host)?;
        let entries = self.node_entries()?;
        let now = host.now();
        let describe = |(node, entry)| {
            let NodeRecord { bound, holder, .. } = self.parse_node(node, &entry)?;
            let until = layout.time_of(bound);
            Ok(NodeStatus { node, held: until > now, until, host: holder.host, pid: holder.pid })
        };
        let nodes = entries.into_iter().map(describe).collect::<Result<_>>()?;
        Ok(Survey { store: self.store.to_string(), namespace: self.name.clone(), layout, allowed, nodes })
    }
}
