use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use super::{KSUID_EPOCH_MS, WideId, WideKind, flake::Flake, random};
use crate::{Clock, Error, ErrorKind, Result, Timestamp, settings::Settings, system, time::format_duration};

const COUNTER_BITS: u32 = 20;
/// Milliseconds and a counter share one word, with room above for any run of carries. The year 2248.
const LAST_MS: i64 = 1 << (63 - COUNTER_BITS);
/// A batch reads the clock once for this many IDs.
const BATCH: usize = 1024;
const NOTABLE_LEAD_MS: u64 = 1000;

/// Issues IDs of one [`WideKind`], with no coordinator.
///
/// UUIDv7s, ULIDs and flakes strictly increase within a generator and its clones, also when the
/// clock steps back. A forked child shares no random state with its parent.
///
/// ```
/// use tickflake::{WideGenerator, WideKind};
///
/// let generator = WideGenerator::new(WideKind::Uuid7)?;
/// assert!(generator.next_id()? < generator.next_id()?);
/// # Ok::<(), tickflake::Error>(())
/// ```
#[derive(Clone)]
pub struct WideGenerator(Arc<Inner>);

struct Inner {
    kind: WideKind,
    clock: Option<Arc<dyn Clock>>,
    /// The milliseconds and the counter of the last UUIDv7 or ULID.
    last: AtomicU64,
    warned_in_minute: AtomicU64,
    flake: Option<Flake>,
}

impl WideGenerator {
    pub(crate) fn start(kind: WideKind, settings: &Settings) -> Result<Self> {
        let flake = (kind == WideKind::Flake128).then(|| Flake::start(settings)).transpose()?;
        Ok(Self(Arc::new(Inner {
            kind,
            clock: settings.clock.clone(),
            last: AtomicU64::new(0),
            warned_in_minute: AtomicU64::new(0),
            flake,
        })))
    }

    /// [`Builder::build_wide`](crate::Builder::build_wide) with the default settings.
    ///
    /// # Errors
    ///
    /// As [`Builder::build_wide`](crate::Builder::build_wide).
    pub fn new(kind: WideKind) -> Result<Self> {
        Self::start(kind, &Settings::default())
    }

    /// The kind of its IDs.
    pub fn kind(&self) -> WideKind {
        self.0.kind
    }

    /// The next ID. Only a flake ever waits, as [`Generator::next_id`](crate::Generator::next_id) does.
    ///
    /// # Errors
    ///
    /// `Clock` if the time is outside the years that the kind can hold, and `System` if the operating system gives no
    /// random bytes. A flake fails as [`Generator::next_id`](crate::Generator::next_id) does.
    #[inline(always)]
    pub fn next_id(&self) -> Result<WideId> {
        // Only numbers cross the call, since the bytes of an ID are slow to copy just after they are written.
        let (high, low) = self.0.next_parts()?;
        Ok(WideId::from_parts(self.0.kind, high, low))
    }

    /// [`WideGenerator::next_id`] for any async runtime.
    ///
    /// # Errors
    ///
    /// As [`WideGenerator::next_id`].
    pub async fn next_id_async(&self) -> Result<WideId> {
        let mut id = [WideId::default()];
        self.fill_async(&mut id).await.map(|()| id[0])
    }

    /// Fills all of `ids`.
    ///
    /// # Errors
    ///
    /// As [`WideGenerator::next_id`]. After an error, use none of `ids`.
    pub fn fill(&self, ids: &mut [WideId]) -> Result<()> {
        system::block_on(self.fill_async(ids))
    }

    /// [`WideGenerator::fill`] for any async runtime.
    ///
    /// # Errors
    ///
    /// As [`WideGenerator::fill`].
    pub async fn fill_async(&self, ids: &mut [WideId]) -> Result<()> {
        let inner = &*self.0;
        for batch in ids.chunks_mut(BATCH) {
            if let Some(flake) = &inner.flake {
                flake.fill(batch).await?;
            } else if matches!(inner.kind, WideKind::Uuid7 | WideKind::Ulid) {
                for (stamp, id) in (inner.reserve(batch.len() as u64)?..).zip(batch) {
                    *id = WideId::new(inner.kind, inner.ordered(stamp)?);
                }
            } else {
                batch.iter_mut().try_for_each(|id| self.next_id().map(|next| *id = next))?;
            }
        }
        Ok(())
    }

    /// Stops a flake generator and releases its worker, as the last drop does. Other kinds hold nothing.
    ///
    /// # Errors
    ///
    /// Only for a flake: as [`Generator::close`](crate::Generator::close).
    pub fn close(&self) -> Result<()> {
        self.0.flake.as_ref().map_or(Ok(()), Flake::close)
    }
}

impl Inner {
    #[inline]
    fn next_parts(&self) -> Result<(u32, u128)> {
        match self.kind {
            WideKind::Uuid7 | WideKind::Ulid => Ok((0, self.ordered(self.reserve(1)?)?)),
            _ => self.next_other_parts(),
        }
    }

    #[inline(never)]
    fn next_other_parts(&self) -> Result<(u32, u128)> {
        Ok(match &self.flake {
            Some(flake) => (0, flake.next_id()?.low()),
            None if self.kind == WideKind::Ksuid => (self.ksuid_seconds()?, random::bits()?),
            None => (0, self.kind.with_version(random::bits()?)),
        })
    }
    #[inline]
    fn now_ms(&self) -> i64 {
        self.clock.as_ref().map_or_else(system::unix_ms, |clock| Timestamp::from(clock.now()).unix_ms())
    }

    /// The first of `count` stamps, each milliseconds and a counter, above all earlier ones.
    ///
    /// This is method 1 of RFC 9562, section 6.2: a new millisecond starts the counter at random in
    /// its lower half, and an overflow carries into the time.
    #[inline(always)]
    fn reserve(&self, count: u64) -> Result<u64> {
        let now = self.now_ms();
        if !(0..LAST_MS).contains(&now) {
            return Err(self.out_of_range(now));
        }
        let start = (now as u64) << COUNTER_BITS;
        let last = self.last.load(Relaxed);
        if last < start {
            random::reseed_if_stale();
            let [seed] = random::words()?;
            self.last.fetch_max(start | seed >> (65 - COUNTER_BITS), Relaxed);
        } else if last - start > NOTABLE_LEAD_MS << COUNTER_BITS {
            self.warn_of_lead(last);
        }
        Ok(self.last.fetch_add(count, Relaxed) + 1)
    }

    /// IDs must go on increasing, so after a step back, or a jump ahead that passed, their time is wrong.
    #[cold]
    fn warn_of_lead(&self, stamp: u64) {
        // Read again, in case this thread was only paused.
        let now = self.now_ms();
        let lead = (stamp >> COUNTER_BITS).saturating_sub(now.max(0) as u64);
        let minute = now as u64 / 60_000 + 1;
        if lead > NOTABLE_LEAD_MS && self.warned_in_minute.swap(minute, Relaxed) != minute {
            tracing::warn!(
                "the clock is {} behind the last {}, so new ones carry a time that is that far ahead; they stay unique, and \
                 a new generator starts from the clock",
                format_duration(Duration::from_millis(lead)),
                self.kind
            );
        }
    }

    #[inline(always)]
    fn ordered(&self, stamp: u64) -> Result<u128> {
        let [random] = random::words()?;
        Ok(if self.kind == WideKind::Ulid {
            u128::from(stamp) << 60 | u128::from(random >> 4)
        } else {
            // The counter goes round the version and the variant.
            let high = stamp >> COUNTER_BITS << 16 | stamp >> 8 & 0xfff;
            WideKind::Uuid7.with_version(u128::from(high) << 64 | u128::from((stamp & 0xff) << 54 | random >> 10))
        })
    }

    fn ksuid_seconds(&self) -> Result<u32> {
        let now = self.now_ms();
        u32::try_from(now.saturating_sub(KSUID_EPOCH_MS).div_euclid(1000)).map_err(|_| self.out_of_range(now))
    }

    #[cold]
    fn out_of_range(&self, now: i64) -> Error {
        let years = if self.kind == WideKind::Ksuid { "2014 to 2150" } else { "1970 to 2248" };
        let time = Timestamp::from_unix_ms(now);
        Error::new(ErrorKind::Clock, format!("the clock reads {time}, and a {} can be made from {years}", self.kind))
            .with_hint("correct the clock")
    }
}

impl fmt::Debug for WideGenerator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WideGenerator").field(&self.0.kind).finish()
    }
}
