//! Calls that are waiting for IDs, served in order.
//!
//! Whoever finds new IDs sets some aside for each waiting call before taking its own. No call is
//! starved, and none has to wait for a sleeping thread to take its turn.

use std::collections::BTreeMap;

use super::Run;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(u64);

#[derive(Clone, Debug, Default)]
pub(crate) struct Queue {
    /// The most IDs that each call can use, and the tick in which it began to wait.
    waiting: BTreeMap<Ticket, (u64, u64)>,
    served: BTreeMap<Ticket, Run>,
    tickets: u64,
}

impl Queue {
    pub fn join(&mut self, most: u64, tick: u64) -> Ticket {
        self.tickets += 1;
        self.waiting.insert(Ticket(self.tickets), (most, tick));
        Ticket(self.tickets)
    }

    /// IDs that were set aside for this call are skipped.
    pub fn leave(&mut self, ticket: Ticket) {
        self.waiting.remove(&ticket);
        self.served.remove(&ticket);
    }

    pub(super) fn first_wants(&self) -> Option<(u64, u64)> {
        self.waiting.first_key_value().map(|(_, &wish)| wish)
    }

    pub(super) fn serve_first(&mut self, run: Run) {
        self.served.extend(self.waiting.pop_first().map(|(ticket, _)| (ticket, run)));
    }

    pub(super) fn collect(&mut self, ticket: Ticket) -> Option<Run> {
        self.served.remove(&ticket)
    }

    pub(super) fn waits(&self) -> u64 {
        self.tickets
    }
}
