//! Every ID issued in a run. It knows nothing of windows.

use std::collections::HashMap;

use crate::Id;

#[derive(Default)]
pub struct Ledger {
    issuers: HashMap<Id, u64>,
}

impl Ledger {
    /// `previous` is the last ID that this one has to exceed, and becomes this one.
    pub fn record(&mut self, issuer: u64, id: Id, previous: &mut Option<Id>) -> Result<(), String> {
        if let Some(first) = self.issuers.insert(id, issuer) {
            return Err(format!("ID {id} was issued twice, by processes {first} and {issuer}"));
        }
        match previous.replace(id) {
            Some(previous) if previous >= id => Err(format!("process {issuer} issued {id} after {previous}")),
            _ => Ok(()),
        }
    }

    pub fn len(&self) -> u64 {
        self.issuers.len() as u64
    }
}
