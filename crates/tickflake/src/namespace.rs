//! A namespace as a whole: creating, joining, surveying and fencing it.

use std::{
    ops::RangeInclusive,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use crate::{
    Builder, Directory, Entry, Error, ErrorKind, Key, Layout, Result, Scope, Store, Swap, Timestamp,
    config::{NodeSet, Plan},
    generator::Host,
    record::{self, Caps, NAMESPACE_RECORD, NamespaceRecord, NodeRecord, Nonce, Record},
    store::check_name,
    time::{friendly, nanos},
};

const DEFAULT_NAME: &str = "default";
/// For one whole operation, retries included.
const PATIENCE: Duration = Duration::from_secs(10);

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

pub(crate) struct Namespace {
    store: Arc<dyn Store>,
    name: String,
    in_default_directory: bool,
    deadline: Instant,
}

impl Namespace {
    pub fn open(settings: &Builder) -> Result<Self> {
        let name = check_name(settings.namespace.as_deref().unwrap_or(DEFAULT_NAME))?;
        let (store, name): (Arc<dyn Store>, _) = match &settings.store {
            Some(choice) => (choice.open()?, name.to_owned()),
            None if name == DEFAULT_NAME => {
                (Arc::new(Directory::for_this_user()?), settings.given_layout()?.unwrap_or_default().signature())
            }
            None => (Arc::new(Directory::for_this_user()?), name.to_owned()),
        };
        Ok(Self { store, name, in_default_directory: settings.store.is_none(), deadline: Instant::now() + PATIENCE })
    }

    pub fn into_store(self) -> Arc<dyn Store> {
        self.store
    }

    /// The stored record, unless it contradicts the layout in `settings`.
    pub fn read(&self, settings: &Builder) -> Result<Option<(Entry, NamespaceRecord)>> {
        let layout = settings.given_layout()?;
        let key = self.key(NAMESPACE_RECORD);
        let Some(entry) = self.store.get(key, self.deadline)? else { return Ok(None) };
        let record = NamespaceRecord::parse(&entry, || self.store.locate(key))?;
        layout.map_or(Ok(()), |layout| check_same_layout(&self.name, &record, &layout))?;
        Ok(Some((entry, record)))
    }

    pub fn join(&self, settings: &Builder, host: &dyn Host) -> Result<Plan> {
        let (scope, now) = (self.store.scope(), host.now());
        let (plan, created) = self.update(settings, host, |stored| {
            let mut record = self.stored_or_new(stored, settings, host)?;
            let layout = settings.given_layout()?.unwrap_or_else(|| record.layout.clone());
            layout.check_usable_at(now)?;
            let plan = Plan::new(settings, layout, scope, &self.name, &record)?;
            // `fence` relies on the caps. One host's generators may raise them; a fleet's may not.
            let caps = record.caps.widened_to(plan.caps);
            if scope == Scope::Network && caps != record.caps {
                return Err(self.contradiction(&record));
            }
            record.caps = caps;
            if scope == Scope::Process && stored.is_none() && !plan.clock_is_injected {
                // The previous process may have used this very tick, or borrowed past it.
                record.floor = plan.layout.tick_at(now.nanos() + nanos(caps.max_lead)) + 1;
            }
            Ok((record, (plan, stored.is_none())))
        })?;
        if created {
            self.warn_on_creation(&plan.layout, now);
        }
        if let Some(warning) = &plan.warning {
            tracing::warn!("{warning}");
        }
        Ok(plan)
    }

    pub fn init(&self, settings: &Builder, host: &dyn Host) -> Result<()> {
        let now = host.now();
        let created = self.update(settings, host, |stored| {
            let mut record = stored.cloned().map_or_else(|| self.new_record(settings, host), Ok)?;
            record.layout.check_usable_at(now)?;
            NodeSet::allowed_by(settings, &record.layout)?;
            record.nodes = settings.nodes.clone().unwrap_or(record.nodes);
            let asked = settings.caps(record.caps)?;
            let max_lead = if asked.max_lead.is_zero() { record.caps.max_lead } else { asked.max_lead };
            record.caps = Caps { max_lead, ..asked };
            match stored {
                Some(stored) if *stored != record => Err(self.contradiction(stored)),
                _ => Ok((record.clone(), stored.is_none().then_some(record.layout))),
            }
        })?;
        created.inspect(|layout| self.warn_on_creation(layout, now));
        Ok(())
    }

    pub fn fence(&self, settings: &Builder, host: &dyn Host) -> Result<Timestamp> {
        let (mut highest_bound, mut damaged) = (0, Vec::new());
        for (node, entry) in self.node_entries()? {
            match self.parse_node(node, &entry) {
                Ok(record) => highest_bound = record.bound.max(highest_bound),
                Err(newer) if record::is_from_newer_version(&entry) => return Err(newer),
                Err(_) => damaged.push((node, entry)),
            }
        }
        let record = self.update(settings, host, |stored| {
            let mut record = match stored {
                None if settings.given_layout()?.is_some() => self.new_record(settings, host)?,
                stored => self.stored_or_new(stored, settings, host)?,
            };
            // Always a write: a floor that is only read back may not be durable.
            record.nonce = Nonce::new(host.random());
            record.caps = record.caps.widened_to(settings.caps(record.caps)?);
            let (layout, caps) = (&record.layout, record.caps);
            layout.check_usable_at(host.now())?;
            let latest = host.wall().max(layout.start_of(highest_bound)) + nanos(caps.max_skew) + nanos(caps.max_lead);
            record.floor = record.floor.max(layout.tick_at(latest) + layout.window_ticks(caps.window) + 1);
            Ok((record.clone(), record))
        })?;
        for (node, entry) in damaged {
            let (holder, nonce) = (host.holder(), Nonce::new(host.random()));
            let value = NodeRecord { bound: record.floor, holder, written_ms: host.now().unix_ms(), nonce }.to_json();
            // A record that is still damaged afterwards is reported by its next reader.
            self.store.swap(self.key(&NodeRecord::name(node)), Some(&entry), &value, self.deadline)?;
        }
        Ok(record.layout.time_of(record.floor))
    }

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

    /// Reads the record, and swaps in what `change` makes of it unless that is the same.
    fn update<T>(
        &self,
        settings: &Builder,
        host: &dyn Host,
        change: impl Fn(Option<&NamespaceRecord>) -> Result<(NamespaceRecord, T)>,
    ) -> Result<T> {
        let key = self.key(NAMESPACE_RECORD);
        while Instant::now() < self.deadline {
            let (entry, stored) = self.read(settings)?.unzip();
            let (record, outcome) = change(stored.as_ref())?;
            if stored.as_ref() == Some(&record) {
                return Ok(outcome);
            }
            let value = NamespaceRecord { nonce: Nonce::new(host.random()), ..record }.to_json();
            if let Swap::Stored(_) = self.store.swap(key, entry.as_ref(), &value, self.deadline)? {
                return Ok(outcome);
            }
            thread::sleep(Duration::from_millis(1));
        }
        let place = self.store.locate(key);
        let message =
            format!("{place} stayed busy for {}; look for a stopped process that is writing it", friendly(PATIENCE));
        Err(Error::new(ErrorKind::Store, message).with_retry_after(Duration::from_secs(1)))
    }

    fn stored_or_new(
        &self,
        stored: Option<&NamespaceRecord>,
        settings: &Builder,
        host: &dyn Host,
    ) -> Result<NamespaceRecord> {
        match stored {
            Some(record) => Ok(record.clone()),
            None if self.store.scope() == Scope::Network => Err(missing(&self.name, &*self.store)),
            None => self.new_record(settings, host),
        }
    }

    fn new_record(&self, settings: &Builder, host: &dyn Host) -> Result<NamespaceRecord> {
        let layout = settings.given_layout()?.unwrap_or_default();
        Ok(NamespaceRecord {
            nodes: 0..=layout.node_count() - 1,
            caps: Caps::default_for(self.store.scope()),
            floor: 0,
            // Two hosts that were wrongly left on their defaults then seldom meet.
            first_node: if self.in_default_directory { host.random() % layout.node_count() } else { 0 },
            nonce: Nonce::new(0),
            layout,
        })
    }

    fn node_entries(&self) -> Result<Vec<(u64, Entry)>> {
        let listed = self.store.list(&self.name, self.deadline)?.into_iter();
        let mut entries: Vec<_> =
            listed.filter_map(|(name, entry)| Some((NodeRecord::node_named(&name)?, entry))).collect();
        entries.sort_by_key(|&(node, _)| node);
        Ok(entries)
    }

    fn parse_node(&self, node: u64, entry: &Entry) -> Result<NodeRecord> {
        NodeRecord::parse(entry, || self.store.locate(self.key(&NodeRecord::name(node))))
    }

    fn key<'a>(&'a self, name: &'a str) -> Key<'a> {
        Key { namespace: &self.name, name }
    }

    fn contradiction(&self, record: &NamespaceRecord) -> Error {
        let (nodes, caps) = (&record.nodes, record.caps);
        let message = format!(
            "namespace {} has nodes {}-{}, window {}, max_skew {} and max_lead {}; keep to those, or use another \
             namespace",
            self.name,
            nodes.start(),
            nodes.end(),
            friendly(caps.window),
            friendly(caps.max_skew),
            friendly(caps.max_lead)
        );
        Error::new(ErrorKind::Namespace, message)
    }

    fn warn_on_creation(&self, layout: &Layout, now: Timestamp) {
        if self.in_default_directory {
            tracing::warn!(
                "created namespace {} in {}: its IDs are unique only within it, so only for this layout and this user \
                 on this host",
                self.name,
                self.store
            );
        }
        if layout.tick_at(now.nanos()) >= layout.end_tick() / 2 {
            tracing::warn!(
                "over half of this layout's life is gone: it ends at {}; a later epoch would last longer",
                layout.end()
            );
        }
    }
}

pub(crate) fn check_same_layout(namespace: &str, record: &NamespaceRecord, layout: &Layout) -> Result<()> {
    if record.layout == *layout || record.layout.signature() == layout.signature() {
        return Ok(());
    }
    let message = format!(
        "namespace {namespace} has layout {}, and IDs of layout {layout} could collide with its own; use its layout, \
         or another namespace for IDs that are kept apart",
        record.layout
    );
    Err(Error::new(ErrorKind::Namespace, message))
}

pub(crate) fn missing(namespace: &str, store: &dyn Store) -> Error {
    let message = format!(
        "namespace {namespace} does not exist in {store}; if it is new, create it with init, and if its records were \
         lost, fence it with the layout, window, max_skew and max_lead that it had"
    );
    Error::new(ErrorKind::Namespace, message)
}
