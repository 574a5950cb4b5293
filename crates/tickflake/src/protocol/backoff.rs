use crate::time::{NANOS_PER_MS, Nanos};

const FIRST_DELAY: Nanos = 2 * NANOS_PER_MS;

/// Spaces out retries, on the monotonic clock.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Backoff {
    delay: Nanos,
    pub resume_at: Nanos,
}

impl Backoff {
    /// Doubles the delay, up to `longest`. Jitter keeps a fleet from retrying in step.
    pub fn pause(&mut self, monotonic: Nanos, longest: Nanos, random: &mut fastrand::Rng) {
        self.delay = (self.delay * 2).min(longest).max(FIRST_DELAY);
        self.resume_at = monotonic + random.i128(self.delay / 2..=self.delay);
    }

    pub fn resume_by(&mut self, monotonic: Nanos) {
        self.resume_at = self.resume_at.min(monotonic);
    }
}
