use std::{collections::VecDeque, iter, mem, time::Duration};

use crate::{
    id::Run,
    system::{COARSE_CLOCK_STEP, Host, coarse_wall_clock},
};

/// IDs that are ready for callers, oldest first.
#[derive(Default)]
pub(super) struct Stock {
    /// Kept out of the queue, so that most calls need not look into it.
    current: Run,
    freshness: Option<Freshness>,
    later: VecDeque<(Run, Option<Freshness>)>,
    len: u64,
}

/// For how long IDs may be kept. It goes by the wall clock, since the monotonic one stands still in a suspend.
#[derive(Clone, Copy, Debug)]
pub(super) struct Freshness {
    asked_at: u64,
    lasts: u64,
}

impl Freshness {
    pub fn from_now(max_age: Duration, host: &dyn Host) -> Self {
        Self { asked_at: host.coarse_wall(), lasts: max_age.saturating_sub(COARSE_CLOCK_STEP).as_nanos() as u64 }
    }

    /// False too if the clock has stepped back past the fetch.
    #[inline]
    pub fn holds(self, host: &dyn Host) -> bool {
        // Only the simulator needs the host here, and going through it would cost a tenth of the call.
        let now = if cfg!(test) { host.coarse_wall() } else { coarse_wall_clock() };
        now.wrapping_sub(self.asked_at) < self.lasts
    }
}

impl Stock {
    #[inline]
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn add(&mut self, run: Run, freshness: Option<Freshness>) {
        self.len += run.count;
        self.later.push_back((run, freshness));
    }

    /// From 1 to `most` IDs.
    #[inline]
    pub fn take(&mut self, most: u64, host: &dyn Host) -> Option<Run> {
        // The caller reads the clock: a timer would be late after a pause.
        while self.current.count == 0 || self.freshness.is_some_and(|freshness| !freshness.holds(host)) {
            self.begin_next_run()?;
        }
        let taken = self.current.split_off(most);
        self.len -= taken.count;
        Some(taken)
    }

    #[cold]
    fn begin_next_run(&mut self) -> Option<()> {
        self.len -= mem::take(&mut self.current).count;
        (self.current, self.freshness) = self.later.pop_front()?;
        Some(())
    }

    pub fn take_all(&mut self) -> Vec<Run> {
        let Self { current, later, .. } = mem::take(self);
        iter::once(current).chain(later.into_iter().map(|(run, _)| run)).filter(|run| run.count > 0).collect()
    }
}
