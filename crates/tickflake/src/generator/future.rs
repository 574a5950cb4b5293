//! Async forms that work on any runtime.

use std::{
    future::poll_fn,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::{Pin, pin},
    ptr,
    sync::{Arc, Mutex, PoisonError},
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
};

use super::{
    Home,
    host::refused,
    instance::{Attempt, Instance, Place},
};
use crate::{Error, ErrorKind, Result, engine::Run, platform};

/// [`Instance::draw`] as a future. Dropping it gives up its place in the queue.
pub(super) struct Draw<'a> {
    home: &'a Home,
    most: u64,
    queued: Option<Queued<'a>>,
}

struct Queued<'a> {
    instance: &'a Instance,
    place: Place,
    /// The ticker's round in which `waker` was left with it.
    round: u64,
    waker: Waker,
}

impl<'a> Draw<'a> {
    pub fn new(home: &'a Home, most: u64) -> Self {
        Self { home, most, queued: None }
    }

    /// After a fork, the place and any IDs set aside for it are the parent's.
    fn take_place(&mut self) -> Option<Queued<'a>> {
        self.queued.take().filter(|queued| self.home.existing().is_some_and(|ours| ptr::eq(ours, queued.instance)))
    }
}

impl Future for Draw<'_> {
    type Output = Result<Run>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let (instance, before) = (self.home.instance(), self.take_place());
        let waker = context.waker();
        let mut state = instance.lock();
        let (place, sleep) = match instance.attempt(&mut state, self.most, before.as_ref().map(|queued| queued.place)) {
            Attempt::Done(outcome) => return Poll::Ready(outcome),
            Attempt::Wait(place, sleep) => (place, sleep),
        };
        let round = state.ticker.round;
        self.queued = Some(Queued { instance, place, round, waker: waker.clone() });
        if !before.as_ref().is_some_and(|queued| queued.round == round && queued.waker.will_wake(waker)) {
            let until = state.engine.protocol.monotonic() + sleep;
            instance.ring_ticker_by(&mut state, until)?;
            state.ticker.add_sleeper(waker.clone(), until);
        }
        Poll::Pending
    }
}

impl Drop for Draw<'_> {
    fn drop(&mut self) {
        if let Some(queued) = self.take_place() {
            queued.instance.lock().engine.queue.leave(queued.place.ticket);
        }
    }
}

/// Runs blocking work on a thread of its own. If the future is dropped, so is the result.
pub async fn in_background<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let slot = Arc::new(Mutex::new((None, Waker::noop().clone())));
    let sender = slot.clone();
    let job = move || {
        let outcome = catch_unwind(AssertUnwindSafe(work))
            .unwrap_or_else(|_| Err(Error::new(ErrorKind::Store, "the store or the clock panicked while starting")));
        let filled = (Some(outcome), Waker::noop().clone());
        let (_, waker) = std::mem::replace(&mut *sender.lock().unwrap_or_else(PoisonError::into_inner), filled);
        drop(sender);
        waker.wake();
    };
    platform::spawn(c"tickflake-build", Box::new(job)).map_err(|cause| refused("a thread", cause))?;
    let generation = platform::fork_generation();
    poll_fn(|context| {
        if platform::fork_generation() != generation {
            return Poll::Ready(Err(Error::new(ErrorKind::System, "this call began before a fork; make it again")));
        }
        let (outcome, waker) = &mut *slot.lock().unwrap_or_else(PoisonError::into_inner);
        waker.clone_from(context.waker());
        outcome.take().map_or(Poll::Pending, Poll::Ready)
    })
    .await
}

/// Drives a future that needs no runtime, and that ends by a deadline of its own.
#[inline]
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    if let Poll::Ready(outcome) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        return outcome;
    }
    let waker = this_threads_waker();
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(outcome) => return outcome,
            Poll::Pending => thread::park(),
        }
    }
}

/// Unparks the thread that made it.
pub fn this_threads_waker() -> Waker {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    Arc::new(Unpark(thread::current())).into()
}
