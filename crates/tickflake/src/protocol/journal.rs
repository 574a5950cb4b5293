use std::time::Duration;

use crate::{Error, time::Nanos};

/// Warnings wait here for the keeper. Should it be stuck, later ones are dropped.
const WARNINGS_KEPT: usize = 16;

/// What the protocol has to tell callers and operators.
#[derive(Clone, Debug, Default)]
pub(crate) struct Journal {
    /// Why a window could not be had, until one is.
    pub trouble: Option<Trouble>,
    /// A window or new trouble has come, which waiting callers should hear of.
    pub has_news: bool,
    pub warnings: Vec<String>,
    pub windows_granted: u64,
    pub store_calls: u64,
    pub store_time: Duration,
    pub store_errors: u64,
    pub clock_faults: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Trouble {
    pub error: Error,
    /// When a generator that is still starting gives up, on the monotonic clock.
    pub give_up_at: Nanos,
}

impl Journal {
    pub fn warn(&mut self, warning: String) {
        if self.warnings.len() < WARNINGS_KEPT {
            self.warnings.push(warning);
        }
    }
}
