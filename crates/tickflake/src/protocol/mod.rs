//! The window protocol, as a state machine with no I/O and no clock of its own.
//!
//! [`Protocol::poll`] names the next request, and [`Protocol::complete`] takes its outcome. One
//! request is out at a time. Uniqueness rests on four rules:
//!
//! 1. Only an acknowledged swap grants a window (`writes.rs`).
//! 2. A window starts at or above the bound that its swap replaces, unless that bound is our own
//!    unanswered write, which granted nothing.
//! 3. Windows join only end to start (`holding.rs`).
//! 4. A release swaps from our own last write, after issuing has stopped, and never goes below the
//!    newest window or a tick that was used.
//!
//! Time decides only what is asked for, and when.

mod backoff;
mod holding;
mod journal;
mod message;
mod search;
mod timeline;
mod writes;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use backoff::Backoff;
use holding::Holding;
use journal::{Journal, Trouble};
use message::Seen;
pub(crate) use message::{Reply, Request};
use search::{Probe, Search};
pub(crate) use timeline::{Reading, clocks_agree};
use timeline::{State, Timeline};
use writes::Write;

use crate::{
    ClockFault, Error, ErrorKind, Result, Scope,
    config::{NodeSet, Plan},
    namespace::{check_same_layout, skewed},
    record::{Holder, NamespaceRecord, Nonce},
    time::{NANOS_PER_MS, Nanos, YEAR, duration, friendly, nanos},
};

const SECOND: Nanos = 1000 * NANOS_PER_MS;
/// Sleeps end by then, so that a suspend or a clock jump is noticed without a caller.
const LONGEST_SLEEP: Nanos = 60 * SECOND;

/// How long a generator goes by one read of the namespace.
pub(crate) const NOTICE: Duration = Duration::from_secs(1);

pub(crate) enum Step {
    Send(Request),
    /// Poll again after this long, or once [`Protocol::needs_polling`].
    Sleep(Duration),
    /// Everything that could be released has been.
    Done,
}

#[derive(Clone, Debug)]
enum Awaiting {
    Clock {
        asked: Nanos,
    },
    /// `asked` is on the timeline.
    Namespace {
        asked: Nanos,
    },
    Node(u64),
    Nodes,
    Write(u64, Write),
}

/// The namespace's record as it bears on this generator.
#[derive(Clone, Copy, Debug)]
struct Rules {
    floor: u64,
    nodes: NodeSet,
    window: Duration,
    fresh_until: Nanos,
    /// No window is asked past this tick on the strength of this read, however long we are paused.
    reach: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Protocol {
    plan: Arc<Plan>,
    holder: Holder,
    random: fastrand::Rng,
    pub timeline: Timeline,
    pub journal: Journal,
    /// One past the highest tick that any ID has been taken from.
    pub first_unused: u64,

    holdings: BTreeMap<u64, Holding>,
    search: Search,
    rules: Option<Rules>,
    awaiting: Option<Awaiting>,
    /// A record that was just read, and is yet to be acted on.
    seen: Option<(u64, Option<Seen>)>,
    backoff: Backoff,
    next_clock_check: Nanos,
    /// The tick at which the present sleep has to end.
    wake_tick: u64,
    /// The floor at the time when the store was caught losing a write.
    halted_at_floor: Option<u64>,
    closing: bool,

    created_at: Nanos,
    /// When the first window was granted.
    pub started_at: Option<Nanos>,
    /// The most node numbers ever kept at once, and since when.
    most_kept: (usize, Nanos),
    behind_records_since: Option<Nanos>,
    next_end_warning: Nanos,
}

impl Protocol {
    pub fn new(plan: Arc<Plan>, holder: Holder, reading: Reading, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let scatter = (plan.scope == Scope::Network).then(|| (random.u64(..), random.u64(..)));
        Self {
            timeline: Timeline::new(&plan, reading),
            journal: Journal::default(),
            first_unused: 0,
            holdings: BTreeMap::new(),
            search: Search::new(plan.first_node, scatter),
            rules: None,
            awaiting: None,
            seen: None,
            backoff: Backoff::default(),
            next_clock_check: reading.monotonic,
            wake_tick: u64::MAX,
            halted_at_floor: None,
            closing: false,
            created_at: reading.monotonic,
            started_at: None,
            most_kept: (0, reading.monotonic),
            behind_records_since: None,
            next_end_warning: plan.layout.end().nanos() - nanos(YEAR),
            plan,
            holder,
            random,
        }
    }

    /// Takes in the time. Everything else goes by the last reading given here.
    pub fn observe(&mut self, reading: Reading) {
        let (state_before, time_before) = (self.timeline.state, self.timeline.time);
        self.timeline.observe(reading);
        let (state, time) = (self.timeline.state, self.timeline.time);
        if state != state_before && state != State::Following {
            self.journal.clock_faults += 1;
            self.journal.warn(match state {
                State::SteppedBack => format!(
                    "the wall clock stepped back by at least {}",
                    friendly(duration(time_before - reading.wall))
                ),
                _ => format!(
                    "the wall clock jumped ahead by {}; following it only if the store's agrees",
                    friendly(duration(reading.wall - time))
                ),
            });
        }
        if time >= self.next_end_warning {
            self.next_end_warning = time + 24 * 3600 * SECOND;
            let end = self.plan.layout.end();
            self.journal.warn(format!("this layout ends at {end}, and issues nothing from then; move to a longer one"));
        }
    }

    /// `random` becomes the nonce, should the step be a write.
    pub fn poll(&mut self, random: u64) -> Step {
        self.wake_tick = u64::MAX;
        let nonce = Nonce::new(random);
        if self.closing {
            return self.next_release(nonce).map_or(Step::Done, Step::Send);
        }
        if let Some((node, seen)) = self.seen.take()
            && let Some(request) = self.act_on(node, seen, nonce.clone())
        {
            return Step::Send(request);
        }
        match self.next_request(nonce) {
            Ok(request) => Step::Send(request),
            Err(resume_at) => Step::Sleep(duration((resume_at - self.monotonic()).min(LONGEST_SLEEP))),
        }
    }

    /// The next request, or the monotonic time before which there is none.
    fn next_request(&mut self, nonce: Nonce) -> Result<Request, Nanos> {
        let now = self.monotonic();
        if now < self.backoff.resume_at {
            return Err(self.backoff.resume_at);
        }
        let clock_check_at = self.clock_check_at();
        if clock_check_at <= now {
            return Ok(self.send(Awaiting::Clock { asked: now }, Request::ReadClock));
        }

        let renewal = self.next_renewal();
        let renewal_at = renewal.map_or(Nanos::MAX, |(at, _)| at);
        let searches = self.kept_count() < self.plan.hold && self.now_tick() < self.plan.layout.end_tick();
        let search_at = if searches { self.search.backoff.resume_at } else { Nanos::MAX };
        if renewal_at.min(search_at) > now {
            return Err(renewal_at.min(search_at).min(clock_check_at));
        }

        let Some(rules) = self.rules.filter(|rules| now <= rules.fresh_until) else {
            return Ok(self.read_namespace());
        };
        if let Some((_, node)) = renewal.filter(|_| renewal_at <= now) {
            return Ok(self.renew(node, rules, nonce));
        }
        let holdings = &self.holdings;
        match self.search.next(&rules.nodes, |node| holdings.get(&node).is_some_and(|holding| holding.kept)) {
            Probe::Read(node) => Ok(self.send(Awaiting::Node(node), Request::ReadNode(node))),
            Probe::List => Ok(self.send(Awaiting::Nodes, Request::ListNodes)),
            Probe::NoneLeft => {
                self.rest_from_search(&rules.nodes);
                Err(self.search.backoff.resume_at.min(renewal_at))
            }
        }
    }

    /// A whole pass found no free node number.
    fn rest_from_search(&mut self, allowed: &NodeSet) {
        let (now, time) = (self.monotonic(), self.timeline.time);
        let longest = if self.plan.scope == Scope::Network { SECOND } else { SECOND / 10 };
        self.search.backoff.pause(now, longest, &mut self.random);
        let first_free = self.search.first_free(allowed).map(|tick| self.plan.layout.start_of(tick) - time);
        if let Some(delay) = first_free {
            self.search.backoff.resume_by(now + delay.max(NANOS_PER_MS / 10));
        }
        // If nobody holds them, an earlier error says more about why they could not be had.
        if first_free.is_some() || self.journal.trouble.is_none() {
            self.report(self.search.failure(allowed, &self.plan.layout, time));
        }
        self.search.start_over();
    }

    /// The monotonic time at which the first renewal is due, and its node.
    fn next_renewal(&mut self) -> Option<(Nanos, u64)> {
        let (layout, position, now) = (&self.plan.layout, self.position(), self.monotonic());
        if self.now_tick() >= layout.end_tick() {
            return None;
        }
        let renewable =
            || self.holdings.iter().filter(|(_, holding)| holding.kept && holding.end() < layout.end_tick());
        let ticks_ahead = renewable().map(|(_, holding)| holding.renewal_tick()).filter(|&tick| tick > position);
        self.wake_tick = ticks_ahead.min().unwrap_or(u64::MAX);
        let due_at = |holding: &Holding| match holding.renewal_tick() {
            tick if tick <= position => holding.backoff.resume_at,
            // At least a millisecond, in case the clock stands still just short of the tick.
            tick => now + (layout.start_of(tick) - self.timeline.time).max(NANOS_PER_MS),
        };
        // Among those due, the oldest first: a slow store must not starve the higher numbers.
        let first = renewable().min_by_key(|(_, holding)| (due_at(holding).max(now), holding.end()));
        first.map(|(&node, holding)| (due_at(holding), node))
    }

    fn clock_check_at(&self) -> Nanos {
        let wanted = !self.timeline.is_checked() || self.timeline.state == State::JumpedAhead;
        if wanted { self.next_clock_check } else { Nanos::MAX }
    }

    fn read_namespace(&mut self) -> Request {
        self.send(Awaiting::Namespace { asked: self.timeline.time }, Request::ReadNamespace)
    }

    fn send(&mut self, awaiting: Awaiting, request: Request) -> Request {
        self.awaiting = Some(awaiting);
        request
    }

    /// Takes the outcome of the request from the last poll. An error means "unknown".
    pub fn complete(&mut self, outcome: Result<Reply>) {
        let Some(awaiting) = self.awaiting.take() else { return };
        match (awaiting, outcome) {
            (Awaiting::Clock { asked }, Ok(Reply::Clock(time))) => self.on_store_clock(time, asked),
            (Awaiting::Namespace { asked }, Ok(Reply::Namespace(record))) => self.on_namespace(&record, asked),
            (Awaiting::Node(node), Ok(Reply::Node(seen))) => self.seen = Some((node, seen)),
            (Awaiting::Nodes, Ok(Reply::Nodes(records))) => {
                let now_tick = self.now_tick();
                let may_be_ours = |node: &u64| self.holdings.get(node).is_some_and(Holding::may_be_ours);
                let held = records.into_iter().filter(|(node, record)| record.bound > now_tick && !may_be_ours(node));
                self.search.note_listing(held);
            }
            (Awaiting::Write(node, write), Ok(Reply::Swap(swap))) => self.on_swap(node, write, swap),
            (awaiting, Ok(reply)) => unreachable!("{reply:?} does not answer {awaiting:?}"),
            (awaiting, Err(error)) => {
                self.journal.store_errors += 1;
                match awaiting {
                    Awaiting::Write(node, Write::Repair) => self.retry_later(node, true),
                    Awaiting::Node(node) | Awaiting::Write(node, _) => {
                        // A damaged record or an unwritable file is one node's trouble, so the search moves on.
                        let is_the_stores = self.plan.scope == Scope::Network && error.kind() == ErrorKind::Store;
                        self.retry_later(node, is_the_stores || error.retry_after().is_some())
                    }
                    // The search can do without a listing, and renewals without a second opinion on a jump.
                    Awaiting::Nodes => self.search.note_listing(std::iter::empty()),
                    Awaiting::Clock { .. } if self.timeline.is_checked() => {
                        self.next_clock_check = self.monotonic() + SECOND
                    }
                    _ => self.pause(),
                }
                self.report(error);
            }
        }
    }

    fn on_store_clock(&mut self, store_time: Option<Nanos>, asked: Nanos) {
        let was_checked = self.timeline.is_checked();
        if self.timeline.check_against(store_time, asked) {
            return;
        }
        self.next_clock_check = self.monotonic() + SECOND;
        if !was_checked {
            self.report(skewed(self.timeline.last.wall, store_time.unwrap_or_default(), self.plan.caps.max_skew));
            self.backoff.resume_at = self.next_clock_check;
        }
    }

    fn on_namespace(&mut self, record: &NamespaceRecord, asked: Nanos) {
        self.rules = None;
        match self.rules_from(record, asked) {
            Ok(rules) => {
                (self.rules, self.halted_at_floor, self.backoff) = (Some(rules), None, Backoff::default());
                for (_, holding) in self.holdings.iter_mut().filter(|&(&node, _)| !rules.nodes.contains(node)) {
                    holding.kept = false;
                }
            }
            Err(error) => {
                self.pause();
                let Some(until_floor) = error.retry_after().map(nanos) else { return self.report(error) };
                let floor_at = self.monotonic() + until_floor.max(NANOS_PER_MS / 10);
                self.backoff.resume_by(floor_at);
                // A memory store's floor is this generator's own doing, and no reason to give up.
                let from = if self.plan.scope == Scope::Process { floor_at + SECOND } else { self.created_at };
                self.report_until(error, from + nanos(self.plan.claim_wait));
            }
        }
    }

    /// Fails if nothing may be claimed under this record for now.
    fn rules_from(&self, record: &NamespaceRecord, asked: Nanos) -> Result<Rules> {
        let (layout, namespace) = (&self.plan.layout, &self.plan.namespace);
        check_same_layout(namespace, record, layout)?;
        if self.halted_at_floor.is_some_and(|floor| record.floor <= floor) {
            return Err(self.lost_write());
        }
        if record.floor > self.now_tick() {
            let message = format!(
                "namespace {namespace} issues nothing before {}; wait until then",
                layout.time_of(record.floor)
            );
            let delay = duration(layout.start_of(record.floor) - self.timeline.time);
            return Err(Error::new(ErrorKind::NotReady, message).with_retry_after(delay));
        }
        let nodes = self.plan.nodes.within(&record.nodes).ok_or_else(|| {
            let message =
                format!("namespace {namespace} no longer allows {}; choose other node numbers", self.plan.nodes);
            Error::new(ErrorKind::Namespace, message)
        })?;
        let longest = record.caps.window;
        let window = if self.plan.follows_namespace_window { longest } else { self.plan.caps.window.min(longest) };
        // Long enough for one round of renewals to share a read, and too short for the next round.
        let fresh_until = self.monotonic() + (nanos(window) / 6).min(nanos(NOTICE));
        let reach =
            layout.tick_at(asked + nanos(NOTICE) + nanos(self.plan.caps.max_lead)) + layout.window_ticks(window);
        Ok(Rules { floor: record.floor, nodes, window, fresh_until, reach })
    }

    fn pause(&mut self) {
        let (now, longest) = (self.monotonic(), self.longest_backoff());
        self.backoff.pause(now, longest, &mut self.random);
    }

    /// Comes back to `node` by way of a fresh read. One that is not ours yet only if `worth_it`.
    fn retry_later(&mut self, node: u64, worth_it: bool) {
        let (now, longest) = (self.monotonic(), self.longest_backoff());
        match self.holdings.get_mut(&node).filter(|holding| holding.kept) {
            Some(holding) if worth_it => {
                holding.must_read = true;
                holding.backoff.pause(now, longest, &mut self.random);
            }
            kept => {
                kept.into_iter().for_each(|holding| holding.kept = false);
                // A generator that is starting reports a lasting fault, and does not step around it.
                self.search.try_again = (worth_it || self.started_at.is_none()).then_some(node);
                self.search.backoff.pause(now, longest, &mut self.random);
            }
        }
    }

    fn longest_backoff(&self) -> Nanos {
        (nanos(self.plan.caps.window) / 12).min(SECOND)
    }

    pub fn report(&mut self, error: Error) {
        let patience = if error.retry_after().is_some() { nanos(self.plan.claim_wait) } else { 0 };
        self.report_until(error, self.created_at + patience);
    }

    fn report_until(&mut self, error: Error, give_up_at: Nanos) {
        // While starting, the caller hears of it as an error.
        let is_new = self.journal.trouble.as_ref().is_none_or(|trouble| trouble.error.kind() != error.kind());
        if is_new && self.journal.windows_granted >= self.plan.hold as u64 && !self.closing {
            self.journal.warn(error.to_string());
        }
        (self.journal.trouble, self.journal.has_news) = (Some(Trouble { error, give_up_at }), true);
    }

    /// From here on, polls release. Call it only once no more IDs can be taken.
    pub fn close(&mut self) {
        (self.closing, self.journal.trouble) = (true, None);
    }

    /// Whether time has brought something forward since the last poll.
    pub fn needs_polling(&mut self) -> bool {
        let due = self.position() >= self.wake_tick;
        if due {
            self.wake_tick = u64::MAX;
        }
        let idle = self.awaiting.is_none() && self.monotonic() >= self.backoff.resume_at;
        due || idle && (!self.journal.warnings.is_empty() || self.clock_check_at() <= self.monotonic())
    }

    /// The node numbers whose windows hold `tick`, in order.
    pub fn nodes_at(&self, tick: u64) -> impl Iterator<Item = u64> {
        self.holdings
            .iter()
            .filter(move |(_, holding)| holding.covers(tick))
            .map(|(&node, _)| node)
            .take(self.plan.hold)
    }

    pub fn kept_count(&self) -> usize {
        self.holdings.values().filter(|holding| holding.kept).count()
    }

    /// The end of the window that reaches furthest.
    pub fn last_bound(&self) -> u64 {
        self.holdings.values().map(Holding::end).max().unwrap_or(0)
    }

    /// The oldest tick that may be used now. With `max_lag`, that stops following the clock where
    /// the last quarter of the window starts.
    pub fn oldest_tick(&self) -> u64 {
        let now_tick = self.now_tick();
        if self.plan.max_lag.is_zero() {
            return now_tick;
        }
        let reserve = self.holdings.values().map(Holding::reserve_tick).max().unwrap_or(now_tick);
        reserve.clamp(self.plan.layout.tick_at(self.timeline.time - nanos(self.plan.max_lag)), now_tick)
    }

    /// How long until the wall clock is back in the present tick, if the policy stops for that.
    pub fn clock_stall(&self) -> Option<Nanos> {
        if self.timeline.state != State::SteppedBack || self.plan.on_clock_fault == ClockFault::Continue {
            return None;
        }
        Some(self.plan.layout.start_of(self.now_tick()) - self.timeline.last.wall).filter(|&behind| behind > 0)
    }

    /// When to stop waiting for a generator to start, on the monotonic clock.
    pub fn start_deadline(&self) -> Nanos {
        // With no word from the store, leave time for one slow call since the last claim.
        let silent = self.most_kept.1 + nanos(self.plan.claim_wait).max(6 * SECOND);
        self.journal.trouble.as_ref().map_or(silent, |trouble| trouble.give_up_at)
    }

    /// A call that hangs must leave time for another before the window ends.
    pub fn request_timeout(&self) -> Duration {
        let left = self.plan.layout.start_of(self.last_bound()) - self.timeline.time;
        duration(if left > 0 { (left / 3).clamp(SECOND, 5 * SECOND) } else { 5 * SECOND })
    }

    pub fn now_tick(&self) -> u64 {
        self.plan.layout.tick_at(self.timeline.time)
    }

    pub fn monotonic(&self) -> Nanos {
        self.timeline.last.monotonic
    }

    /// The clock's tick, or the one in use if that is borrowed from ahead.
    fn position(&self) -> u64 {
        self.now_tick().max(self.first_unused.saturating_sub(1))
    }
}
