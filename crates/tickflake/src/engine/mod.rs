//! Turns owned windows into IDs. Like the protocol, it has no I/O, threads or clock of its own.
//!
//! [`Engine::next_run`] opens a tick only for the node numbers whose windows hold it, and only above
//! every tick opened before. Most calls take no lock (`loans.rs`). While callers are busy, part of the
//! tick is lent to the [`Lane`]. Otherwise a stretch of one window is lent to its clock lane.

mod clock_lane;
mod lane;
mod loans;
#[cfg(test)]
mod loom_tests;
mod queue;
mod status;
mod tick;
mod word;

use std::sync::Arc;

pub(crate) use clock_lane::IdShape;
pub(crate) use lane::{EMPTY_LANE, Lane, STAMP_GAP};
use loans::{BUSY_CALLS, ClockLoan};
use queue::Queue;
pub(crate) use queue::WaiterId;
pub use status::Status;
use tick::{TickIds, spread_room};
use word::Word;

use crate::{
    ClockFault,
    id::Run,
    protocol::{FirstUnused, Protocol},
    record::Holder,
    settings::Plan,
    system::Reading,
    time::{NANOS_PER_MS, Nanos, nanos},
};

/// A waiting call that wakes late may still use ticks that passed while it waited, up to this old.
const CATCH_UP: Nanos = 8 * NANOS_PER_MS;

/// Why there is no ID for a call, with how long that should last where it is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stall {
    Closed,
    Ended,
    ClockBehind(Nanos),
    /// The wall clock jumped this far, and the store has yet to say whether that is true.
    ClockUnconfirmed(Nanos),
    TickUsedUp(Nanos),
    NoWindow,
}

#[derive(Clone, Debug)]
pub(crate) struct Engine {
    plan: Arc<Plan>,
    pub protocol: Protocol,
    pub queue: Queue,
    ids: TickIds,
    random: fastrand::Rng,
    /// When whatever the lane and cursors hold goes stale, on the monotonic clock.
    pub loan_expiry: Option<Nanos>,
    lane_is_open: bool,
    clock_loan: Option<ClockLoan>,
    /// How many of the clock lane's IDs are in `issued`.
    drawn_by_clock: u64,
    /// The sum, over the clock lane's ended loans, of the last sequence value less the first. It wraps.
    clock_lane_rise: u64,
    recent_calls: u32,
    counting_since: Nanos,
    issued: u64,
    issued_before_this_tick: u64,
    /// How many IDs the last tick issued, if its callers still count as busy. Otherwise zero.
    busy_demand: u64,
    closed: bool,
}

impl Engine {
    pub fn new(plan: Arc<Plan>, holder: Holder, first_unused: FirstUnused, reading: Reading, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self {
            protocol: Protocol::new(plan.clone(), holder, first_unused, reading, random.u64(..)),
            queue: Queue::default(),
            ids: TickIds::new(plan.layout.masks()),
            loan_expiry: None,
            lane_is_open: false,
            clock_loan: None,
            drawn_by_clock: 0,
            clock_lane_rise: 0,
            recent_calls: 0,
            counting_since: 0,
            issued: 0,
            issued_before_this_tick: 0,
            busy_demand: 0,
            closed: false,
            random,
            plan,
        }
    }

    /// From 1 to `most` IDs, for a new call or for the waiting one that has `waiter`.
    pub fn draw<W: Word>(
        &mut self,
        lane: &Lane<W>,
        most: u64,
        waiter: Option<WaiterId>,
        read_clocks: impl FnOnce() -> Reading,
    ) -> Result<Run, Stall> {
        // Another caller may have done the work while this one waited for the lock or the tick.
        let ready = match waiter {
            Some(waiter) => self.queue.collect(waiter),
            None => lane.draw_run(self.step(), most),
        };
        if let Some(run) = ready {
            return Ok(run);
        }
        self.observe_for_call(lane, read_clocks);

        let served = self.serve_queue(lane);
        let collected = waiter.and_then(|waiter| self.queue.collect(waiter));
        let run = match collected {
            Some(run) => run,
            None => served.and_then(|()| self.next_run(lane, most, self.protocol.oldest_tick()))?,
        };
        self.count_call();
        if served.is_ok() && self.protocol.first_unused() > self.protocol.oldest_tick() {
            if self.recent_calls >= BUSY_CALLS {
                self.lend(lane);
            }
            // A waiting call's ID may be older than those that were set aside for others.
            if most == 1 && collected.is_none() {
                self.open_clock_lane(lane, run.first, 0);
            }
        }
        Ok(run)
    }

    fn serve_queue<W: Word>(&mut self, lane: &Lane<W>) -> Result<(), Stall> {
        while let Some((most, since_tick)) = self.queue.first_wants() {
            let oldest = self.protocol.oldest_tick();
            let missed = since_tick.max(self.plan.layout.tick_at(self.protocol.time() - CATCH_UP) + 1);
            let run = self.next_run(lane, most, missed.min(oldest)).or_else(|_| self.next_run(lane, most, oldest))?;
            self.queue.serve_first(run);
        }
        Ok(())
    }

    /// IDs of tick `oldest` or later.
    fn next_run<W: Word>(&mut self, lane: &Lane<W>, most: u64, oldest: u64) -> Result<Run, Stall> {
        self.standing_stall().map_or(Ok(()), Err)?;
        loop {
            if self.protocol.first_unused() > oldest
                && let Some(run) = self.ids.run()
            {
                let run = run.split_off(most);
                self.issued += run.count;
                return Ok(run);
            }
            self.open_tick(oldest.max(self.protocol.first_unused()), most)?;
            self.expire_loan(lane);
        }
    }

    /// What stops every call, whatever windows and IDs there are.
    fn standing_stall(&self) -> Option<Stall> {
        if self.closed {
            Some(Stall::Closed)
        } else if self.protocol.time() >= self.plan.layout.start_of(self.plan.layout.end_tick()) {
            Some(Stall::Ended)
        } else {
            let behind = self.protocol.clock_stall().map(Stall::ClockBehind);
            behind.or_else(|| self.protocol.unconfirmed_jump().map(Stall::ClockUnconfirmed))
        }
    }

    fn open_tick(&mut self, tick: u64, wanted: u64) -> Result<(), Stall> {
        let layout = &self.plan.layout;
        if tick >= layout.end_tick() {
            return Err(Stall::Ended);
        }
        let too_early = layout.start_of(tick) - nanos(self.plan.caps.max_lead) - self.protocol.time();
        if too_early > 0 {
            return Err(Stall::TickUsedUp(too_early));
        }
        let first_sequence = if self.plan.spread { self.spread_offset(tick, wanted) } else { 0 };
        let follows_last = tick == self.protocol.first_unused();
        let nodes = self.protocol.use_tick(tick).ok_or(Stall::NoWindow)?;
        self.ids.open(tick, nodes, first_sequence);
        self.begin_counting(follows_last);
        Ok(())
    }

    fn spread_offset(&mut self, tick: u64, wanted: u64) -> u64 {
        if tick == self.protocol.first_unused() && self.ids.run().is_none() {
            return 0;
        }
        let demand = wanted.max(self.issued_in_tick());
        self.random.u64(..spread_room(self.plan.layout.ids_per_tick(), demand))
    }

    /// Stops issuing for good, and only then lets the protocol release.
    pub fn close<W: Word>(&mut self, lane: &Lane<W>) {
        self.closed = true;
        self.release(lane);
    }

    /// Stops issuing from the present windows, and only then lets the protocol release them.
    pub fn release<W: Word>(&mut self, lane: &Lane<W>) {
        self.expire_loan(lane);
        self.ids = TickIds::new(self.plan.layout.masks());
        self.protocol.close();
    }

    /// Whether it has let go of its windows, and is to claim afresh when next used.
    #[inline]
    pub fn is_released(&self) -> bool {
        self.protocol.is_closing() && !self.closed
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn status<W: Word>(&mut self, lane: &Lane<W>, read_clocks: impl FnOnce() -> Reading) -> Status {
        self.observe(lane, read_clocks);
        self.count_drawn_by_clock(lane);
        self.describe()
    }

    /// How long a call that has waited since `since` should sleep, or `None` if it should fail.
    pub fn patience(&self, stall: Stall, since: Nanos) -> Option<Nanos> {
        // A new window wakes waiting calls. A corrected clock does not, so check again.
        const RECHECK: Nanos = 20 * NANOS_PER_MS;
        let expected = match stall {
            Stall::Closed | Stall::Ended => return None,
            Stall::ClockBehind(_) if self.plan.on_clock_fault == ClockFault::Fail => return None,
            Stall::ClockBehind(wait) | Stall::TickUsedUp(wait) => wait,
            Stall::NoWindow | Stall::ClockUnconfirmed(_) => RECHECK,
        };
        let needs_store = matches!(stall, Stall::NoWindow | Stall::ClockUnconfirmed(_));
        let left = self.protocol.call_deadline(since, needs_store) - self.protocol.monotonic();
        (left > 0).then(|| expected.min(RECHECK).min(left))
    }

    fn issued_in_tick(&self) -> u64 {
        self.issued - self.issued_before_this_tick
    }

    fn step(&self) -> u64 {
        self.plan.layout.masks().step()
    }
}
