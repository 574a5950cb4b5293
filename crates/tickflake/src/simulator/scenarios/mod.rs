//! Set pieces in simulated time, for behaviour that takes minutes or needs a store with a clock.

mod batches;
mod clocks;
mod lanes;
mod losses;
mod pauses;
mod windows;
