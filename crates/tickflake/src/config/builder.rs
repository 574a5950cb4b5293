use std::{fmt, ops::RangeInclusive, sync::Arc, time::Duration};

use super::NodeSource;
use crate::{
    Clock, Generator, Id, Layout, Result, Store, Survey, Timestamp,
    generator::{System, in_background},
    namespace::Namespace,
};

/// What a generator does while the wall clock is behind a time that it has already seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClockFault {
    /// Go on by the monotonic clock, at 7/8 speed until the wall clock catches up, and warn.
    #[default]
    Continue,
    /// Wait for the wall clock, up to `max_wait`.
    Wait,
    /// Fail at once.
    Fail,
}

/// Settings for a [`Generator`]. They are checked before anything is written to the store.
#[derive(Clone, Default)]
#[must_use]
pub struct Builder {
    pub(crate) layout: Option<Layout>,
    pub(crate) epoch: Option<Timestamp>,
    pub(crate) tick: Option<Duration>,
    pub(crate) store: Option<StoreChoice>,
    pub(crate) namespace: Option<String>,
    pub(crate) node: Option<u64>,
    pub(crate) node_fields: Vec<(String, u64)>,
    pub(crate) nodes: Option<RangeInclusive<u64>>,
    pub(crate) node_from: Option<NodeSource>,
    pub(crate) hold: Option<usize>,
    pub(crate) window: Option<Duration>,
    pub(crate) max_wait: Option<Duration>,
    pub(crate) claim_wait: Option<Duration>,
    pub(crate) max_lead: Duration,
    pub(crate) max_lag: Duration,
    pub(crate) max_skew: Option<Duration>,
    pub(crate) on_clock_fault: ClockFault,
    pub(crate) spread: bool,
    #[cfg_attr(not(feature = "wide"), allow(dead_code))]
    pub(crate) flake_worker: Option<u64>,
    #[cfg_attr(not(feature = "wide"), allow(dead_code))]
    pub(crate) max_downtime: Option<Duration>,
    pub(crate) above: Option<Id>,
    /// The environment names a file that was not read, and the store may be in it.
    pub(crate) has_unread_file: bool,
    pub(crate) clock: Option<Arc<dyn Clock>>,
}

#[derive(Clone)]
pub(crate) enum StoreChoice {
    Open(Arc<dyn Store>),
    /// Opened only when needed, so that a later setting can replace it.
    Url(String),
}

impl Builder {
    /// The layout. Default: the namespace's, or `snowflake` for a new namespace.
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout: Some(layout), ..self }
    }

    /// The store. Default: a directory under this user's state folder, which covers one host.
    pub fn store(self, store: impl Store) -> Self {
        Self { store: Some(StoreChoice::Open(Arc::new(store))), ..self }
    }

    /// The namespace within the store. Default: `default`.
    pub fn namespace(self, name: impl Into<String>) -> Self {
        Self { namespace: Some(name.into()), ..self }
    }

    /// Uses this node number and no other. Default: any free one.
    pub fn node(self, node: u64) -> Self {
        Self { node: Some(node), ..self }
    }

    /// Uses only node numbers in which this field has this value, such as datacenter 3.
    pub fn node_field(mut self, name: impl Into<String>, value: u64) -> Self {
        let name = name.into();
        self.node_fields.retain(|(earlier, _)| *earlier != name);
        self.node_fields.push((name, value));
        self
    }

    /// Uses only node numbers in this range.
    pub fn nodes(self, nodes: RangeInclusive<u64>) -> Self {
        Self { nodes: Some(nodes), ..self }
    }

    /// Derives the node number from this host. On a store that many hosts share, it is only the
    /// first one tried; on any other, it is pinned.
    pub fn node_from(self, source: NodeSource) -> Self {
        Self { node_from: Some(source), ..self }
    }

    /// Holds this many node numbers, which multiplies the IDs per tick. Default: 1.
    pub fn hold(self, count: usize) -> Self {
        Self { hold: Some(count), ..self }
    }

    /// How far ahead ticks are reserved. An outage of two thirds of this goes unnoticed, and a
    /// killed process keeps its node number for up to this long. Default: 6 seconds on a
    /// directory, and the namespace's on a network store.
    pub fn window(self, window: Duration) -> Self {
        Self { window: Some(window), ..self }
    }

    /// How long a call may wait without getting an ID. Default: 1 second, or two ticks if longer.
    pub fn max_wait(self, max_wait: Duration) -> Self {
        Self { max_wait: Some(max_wait), ..self }
    }

    /// How long to wait for a free node number when starting. Default: 10 seconds.
    pub fn claim_wait(self, claim_wait: Duration) -> Self {
        Self { claim_wait: Some(claim_wait), ..self }
    }

    /// How far ahead of the clock to borrow ticks when one is used up. Default: 0.
    pub fn max_lead(self, max_lead: Duration) -> Self {
        Self { max_lead, ..self }
    }

    /// How old timestamps may grow while the store is unreachable. If above the default of 0, the
    /// last quarter of the window is spent only as its ticks fill.
    pub fn max_lag(self, max_lag: Duration) -> Self {
        Self { max_lag, ..self }
    }

    /// How far this host's clock may be from the store's. Default: 10 seconds.
    pub fn max_skew(self, max_skew: Duration) -> Self {
        Self { max_skew: Some(max_skew), ..self }
    }

    /// What to do when the wall clock steps back.
    pub fn on_clock_fault(self, on_clock_fault: ClockFault) -> Self {
        Self { on_clock_fault, ..self }
    }

    /// Starts a quiet tick's sequence at a random offset, so that `id % N` is even.
    pub fn spread(self, spread: bool) -> Self {
        Self { spread, ..self }
    }

    /// The 48-bit worker of a Boundary flake. Default: this host's MAC address.
    pub fn flake_worker(self, worker: u64) -> Self {
        Self { flake_worker: Some(worker), ..self }
    }

    /// Refuses to issue Boundary flakes if the clock is this far past the worker's last run.
    /// Default: no limit.
    pub fn max_downtime(self, max_downtime: Duration) -> Self {
        Self { max_downtime: Some(max_downtime), ..self }
    }

    /// Has [`Builder::init`], [`Builder::update`] or [`Builder::recover`] make sure that every ID
    /// from then on exceeds `id`, such as the largest that another generator issued.
    pub fn above(self, id: Id) -> Self {
        Self { above: Some(id), ..self }
    }

    /// Replaces the wall clock. Every call then reads it, under a lock. Waits stay in real time.
    pub fn clock(self, clock: impl Clock) -> Self {
        Self { clock: Some(Arc::new(clock)), ..self }
    }

    /// Joins the namespace and claims the node numbers, waiting up to `claim_wait` for them.
    pub fn build(&self) -> Result<Generator> {
        let host = Arc::new(System::new(self.clock.clone())?);
        let namespace = Namespace::open(self)?;
        let plan = namespace.join(self, &*host)?;
        let generator = Generator::assemble(plan, namespace.store(), host)?;
        generator.wait_until_started()?;
        Ok(generator)
    }

    /// [`Builder::build`] on a thread of its own, for any async runtime.
    pub async fn build_async(&self) -> Result<Generator> {
        let builder = self.clone();
        in_background(move || builder.build()).await
    }

    /// The layout that a generator would use. Reads the store only if the settings leave it open.
    pub fn resolve_layout(&self) -> Result<Layout> {
        match self.given_layout()? {
            Some(layout) => Ok(layout),
            None if self.store.is_none() && self.namespace.is_none() => Ok(Layout::default()),
            None => Ok(Namespace::open(self)?.read(self)?.map(|(_, record)| record.layout).unwrap_or_default()),
        }
    }

    /// Who holds which node number. Writes nothing.
    pub fn survey(&self) -> Result<Survey> {
        Namespace::open(self)?.survey(self, &System::new(self.clock.clone())?)
    }

    /// Creates the namespace with this layout, node range, window, `max_skew` and `max_lead`.
    /// Repeating it is harmless, and contradicting it is an error.
    pub fn init(&self) -> Result<()> {
        Namespace::open(self)?.init(self, &System::new(self.clock.clone())?)
    }

    /// Changes the namespace's node range or window, or raises its `max_skew` or `max_lead`.
    /// Running generators follow within a window.
    ///
    /// If node numbers were removed, returns when they are safe to use elsewhere.
    pub fn update(&self) -> Result<Option<Timestamp>> {
        Namespace::open(self)?.update(self, &System::new(self.clock.clone())?)
    }

    /// Makes a namespace safe again after its store lost or damaged records, and returns when
    /// issuing resumes: past every window that a generator could still own.
    ///
    /// Call it before new generators start, on a host whose clock is right.
    pub fn fence(&self) -> Result<Timestamp> {
        Namespace::open(self)?.fence(self, &System::new(self.clock.clone())?)
    }

    /// [`Builder::init`] and [`Builder::fence`] in one write, for a store that was wiped. Give the
    /// settings that the namespace had.
    pub fn recover(&self) -> Result<Timestamp> {
        Namespace::open(self)?.recover(self, &System::new(self.clock.clone())?)
    }

    pub(crate) fn given_layout(&self) -> Result<Option<Layout>> {
        if self.layout.is_none() && self.epoch.is_none() && self.tick.is_none() {
            return Ok(None);
        }
        let layout = self.layout.clone().unwrap_or_default();
        let (epoch, tick) = (self.epoch.unwrap_or(layout.epoch()), self.tick.unwrap_or(layout.tick()));
        layout.with_epoch(epoch)?.with_tick(tick).map(Some)
    }
}

impl fmt::Debug for Builder {
    // The store's URL may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("layout", &self.layout)
            .field("namespace", &self.namespace)
            .finish_non_exhaustive()
    }
}
