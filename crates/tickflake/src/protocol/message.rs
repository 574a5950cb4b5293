//! What the protocol asks of a store, and the one function that carries it out.

use std::time::Instant;

use crate::{
    Entry, Key, Result, Store, Swap, namespace,
    record::{NAMESPACE_RECORD, NamespaceRecord, NodeRecord, Record},
    time::{Nanos, unix_nanos},
};

#[derive(Clone, Debug)]
pub(crate) enum Request {
    ReadClock,
    ReadNamespace,
    ReadNode(u64),
    ListNodes,
    Swap { node: u64, expected: Option<Entry>, value: String },
}

#[derive(Clone, Debug)]
pub(crate) enum Reply {
    Clock(Option<Nanos>),
    Namespace(NamespaceRecord),
    Node(Option<Seen>),
    Nodes(Vec<(u64, NodeRecord)>),
    Swap(Swap),
}

/// A node's record, both as stored and as parsed.
#[derive(Clone, Debug)]
pub(crate) struct Seen {
    pub entry: Entry,
    pub record: NodeRecord,
}

impl Request {
    pub fn perform(&self, store: &dyn Store, namespace: &str, deadline: Instant) -> Result<Reply> {
        let locate = |name: &str| store.locate(Key { namespace, name });
        Ok(match self {
            Self::ReadClock => Reply::Clock(store.clock(deadline)?.map(unix_nanos)),
            Self::ReadNamespace => {
                let entry = store.get(Key { namespace, name: NAMESPACE_RECORD }, deadline)?;
                let entry = entry.ok_or_else(|| namespace::missing(namespace, store))?;
                Reply::Namespace(NamespaceRecord::parse(&entry, || locate(NAMESPACE_RECORD))?)
            }
            Self::ReadNode(node) => {
                let name = &NodeRecord::name(*node);
                let parse = |entry| Ok(Seen { record: NodeRecord::parse(&entry, || locate(name))?, entry });
                Reply::Node(store.get(Key { namespace, name }, deadline)?.map(parse).transpose()?)
            }
            Self::ListNodes => {
                // The list only saves reads. A damaged record is reported if its turn comes.
                let parse = |(name, entry): (String, Entry)| {
                    Some((NodeRecord::node_named(&name)?, NodeRecord::parse(&entry, String::new).ok()?))
                };
                Reply::Nodes(store.list(namespace, deadline)?.into_iter().filter_map(parse).collect())
            }
            Self::Swap { node, expected, value } => {
                let name = &NodeRecord::name(*node);
                Reply::Swap(store.swap(Key { namespace, name }, expected.as_ref(), value, deadline)?)
            }
        })
    }
}
