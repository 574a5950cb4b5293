//! Letting callers draw without the lock, and taking stock of what they drew.

use super::{Engine, Lane, clock_lane::MOST_PER_TICK, lane::MAX_STEP, word::Word};
use crate::{
    bits::gather,
    protocol::Protocol,
    system::Reading,
    time::{NANOS_PER_MS, Nanos},
};

/// Callers are busy when calls come this often. Below that, reading the clock for each is cheaper than waking the ticker.
const BUSY_INTERVAL: Nanos = 4000;
/// How many calls under the lock it takes to tell.
pub(super) const BUSY_CALLS: u32 = 32;
/// Busy callers that came back for this many loans are busy from the start of the next tick. One large batch is not.
const BUSY_LOANS: u32 = 3;
/// A loan is half as many IDs as the tick has issued so far, or an eighth of a busy last tick's, within these bounds.
/// So steady callers are back at the clock within half a tick, even if the ticker is kept off the CPU.
const SMALLEST_LOAN: u64 = 16;
const LARGEST_LOAN: u64 = 1 << 17;
/// However long a tick is, the clock is read this often.
const LONGEST_LOAN_TIME: Nanos = 10 * NANOS_PER_MS;

/// What the clock lane was opened with.
#[derive(Clone, Copy, Debug)]
pub(super) struct ClockLoan {
    last: u64,
    /// The end of the window that holds `last`.
    window_end: u64,
    since: Nanos,
}

impl Engine {
    /// Takes in the time. The clocks are read after the lanes are shut, so that no ID is ahead of the reading.
    pub fn observe<W: Word>(&mut self, lane: &Lane<W>, read_clocks: impl FnOnce() -> Reading) {
        self.take_back(lane);
        self.protocol.observe(read_clocks());
    }

    /// Lets the keeper work on the protocol, with the time taken in. Callers then go on without the lock, if they may.
    pub fn attend<W: Word, T>(
        &mut self,
        lane: &Lane<W>,
        read_clocks: impl FnOnce() -> Reading,
        work: impl FnOnce(&mut Protocol) -> T,
    ) -> T {
        let loan = self.take_back_clock_lane(lane);
        self.protocol.observe(read_clocks());
        let outcome = work(&mut self.protocol);
        if let Some(loan) = loan {
            self.open_clock_lane(lane, loan.last, loan.window_end);
        }
        outcome
    }

    /// Takes in the time for a call, and notes whether the clock lane's callers have turned out to be busy.
    pub(super) fn observe_for_call<W: Word>(&mut self, lane: &Lane<W>, read_clocks: impl FnOnce() -> Reading) {
        let loan = self.take_back_clock_lane(lane);
        let used_up = loan.filter(|loan| lane.by_clock.drawn_in_tick(self.sequence_of(loan.last)) >= MOST_PER_TICK);
        self.take_back(lane);
        self.protocol.observe_for_call(read_clocks());
        if let Some(loan) = used_up {
            let since = loan.since.max(self.plan.layout.start_of(self.tick_of(loan.last)));
            if self.protocol.time() - since <= BUSY_INTERVAL * Nanos::from(MOST_PER_TICK) {
                self.recent_calls = BUSY_CALLS;
            }
        }
    }

    pub(super) fn count_call(&mut self) {
        let now = self.protocol.monotonic();
        let is_too_slow = now - self.counting_since > BUSY_INTERVAL * Nanos::from(BUSY_CALLS);
        if self.recent_calls == 0 || self.recent_calls < BUSY_CALLS && is_too_slow {
            self.recent_calls = 0;
            self.counting_since = now;
        }
        self.recent_calls = self.recent_calls.saturating_add(1);
    }

    /// For a tick that has just been opened.
    pub(super) fn begin_counting(&mut self, follows_last: bool) {
        let demand = self.issued_in_tick();
        let is_still_busy = follows_last
            && self.recent_calls > BUSY_CALLS + BUSY_LOANS
            && Nanos::from(demand) * BUSY_INTERVAL >= self.plan.layout.tick_nanos();
        (self.recent_calls, self.busy_demand) = if is_still_busy { (BUSY_CALLS, demand) } else { (0, 0) };
        self.issued_before_this_tick = self.issued;
    }

    /// Lends part of the present tick to the lane.
    pub(super) fn lend<W: Word>(&mut self, lane: &Lane<W>) {
        let step = self.step();
        if self.plan.clock_is_injected || step > MAX_STEP {
            return;
        }
        let size = (self.issued_in_tick() / 2).max(self.busy_demand / 8);
        let Some(rest) = self.ids.run().filter(|rest| rest.step == step) else { return };
        // Neither the start nor the size is less than at this run's last loan, so the limit never falls.
        let run = rest.split_off(size.clamp(SMALLEST_LOAN, LARGEST_LOAN));
        lane.lend(run);
        self.issued += run.count;
        self.lane_is_open = true;
        let protocol = &self.protocol;
        let tick_left = self.plan.layout.start_of(protocol.now_tick() + 1) - protocol.time();
        self.loan_expiry.get_or_insert(protocol.monotonic() + tick_left.min(LONGEST_LOAN_TIME));
    }

    /// Lets callers go on from `last`, the last ID issued, if its window reaches `least_end`.
    pub(super) fn open_clock_lane<W: Word>(&mut self, lane: &Lane<W>, last: u64, least_end: u64) {
        if self.plan.clock_is_injected || self.loan_expiry.is_some() || !self.ids.may_go_on_alone_from(last) {
            return;
        }
        let (layout, tick, since) = (&self.plan.layout, self.tick_of(last), self.protocol.time());
        let window_end = self.protocol.window_end(gather(last, layout.masks().node), tick);
        let Some(window_end) = window_end.filter(|&end| end >= least_end) else { return };
        // The lane spreads a new tick by the demand that it saw, which would leave out this tick's earlier IDs.
        let misses_demand = self.plan.spread && self.issued_in_tick() > 1;
        let until = self.protocol.unwatched_until(if misses_demand { tick + 1 } else { window_end });
        let since_epoch = |time: Nanos| u64::try_from(time - layout.start_of(0));
        if let (Ok(from), Ok(until)) = (since_epoch(since), since_epoch(until))
            && from < until
            && layout.start_of(tick) <= since
            && lane.by_clock.open(last, self.sequence_of(last), from..until)
        {
            self.clock_loan = Some(ClockLoan { last, window_end, since });
        }
    }

    /// Shuts the clock lane, and goes on above what it issued. Returns its loan, with `last` up to date.
    fn take_back_clock_lane<W: Word>(&mut self, lane: &Lane<W>) -> Option<ClockLoan> {
        let loan = self.clock_loan.take()?;
        let last = lane.by_clock.shut();
        let sequence = self.sequence_of(last);
        self.clock_lane_rise = self.clock_lane_rise.wrapping_add(sequence).wrapping_sub(self.sequence_of(loan.last));
        self.count_drawn_by_clock(lane);
        if last != loan.last {
            let tick = self.tick_of(last);
            if tick >= self.protocol.first_unused() {
                self.protocol.note_used_tick(tick);
                (self.recent_calls, self.busy_demand) = (0, 0);
                self.issued_before_this_tick = self.issued.saturating_sub(lane.by_clock.drawn_in_tick(sequence));
            }
            self.ids.resume_after(last, self.protocol.nodes_at(tick));
        }
        Some(ClockLoan { last, ..loan })
    }

    /// A caller carries the count over just after it begins a tick, so for a moment the sum can be too low.
    pub(super) fn count_drawn_by_clock<W: Word>(&mut self, lane: &Lane<W>) {
        let drawn = self.clock_lane_rise.wrapping_add(lane.by_clock.carried());
        let more = drawn.wrapping_sub(self.drawn_by_clock).cast_signed().max(0).cast_unsigned();
        self.drawn_by_clock += more;
        self.issued += more;
    }

    /// Shuts both lanes.
    fn take_back<W: Word>(&mut self, lane: &Lane<W>) {
        self.take_back_clock_lane(lane);
        let left = lane.shut(self.step());
        if std::mem::take(&mut self.lane_is_open) {
            self.ids.put_back(left);
            self.issued -= left;
        }
    }

    /// Sends the next call of every caller and cursor to the engine.
    pub fn expire_loan<W: Word>(&mut self, lane: &Lane<W>) {
        self.take_back(lane);
        if self.loan_expiry.take().is_some() {
            lane.clear_stamp();
        }
    }

    fn sequence_of(&self, id: u64) -> u64 {
        gather(id, self.plan.layout.masks().sequence)
    }

    fn tick_of(&self, id: u64) -> u64 {
        id >> self.plan.layout.masks().time_shift
    }
}
