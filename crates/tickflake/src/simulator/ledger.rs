//! Every ID issued in a run. It knows nothing of windows.

use std::collections::{BTreeMap, HashMap};

use super::store::Snapshot;
use crate::{
    Id, Layout,
    record::{NAMESPACE_RECORD, NamespaceRecord, NodeRecord, Record},
};

#[derive(Default)]
pub struct Ledger {
    issuers: HashMap<Id, u64>,
    unchecked: Vec<Id>,
    highest_ticks: BTreeMap<u64, u64>,
}

impl Ledger {
    /// `previous` is the last ID that this one has to exceed, and becomes this one.
    pub fn record(&mut self, issuer: u64, id: Id, previous: &mut Option<Id>) -> Result<(), String> {
        if let Some(first) = self.issuers.insert(id, issuer) {
            return Err(format!("ID {id} was issued twice, by processes {first} and {issuer}"));
        }
        self.unchecked.push(id);
        match previous.replace(id) {
            Some(previous) if previous >= id => Err(format!("process {issuer} issued {id} after {previous}")),
            _ => Ok(()),
        }
    }

    /// A used tick that the store would grant again is a repeat that only lacks a slow clock.
    pub fn check_covered_by(&mut self, records: &Snapshot, layout: &Layout) -> Result<(), String> {
        for parts in self.unchecked.drain(..).map(|id| layout.decode(id)) {
            let highest = self.highest_ticks.entry(parts.node()).or_default();
            *highest = parts.tick().max(*highest);
        }
        for (&node, &tick) in &self.highest_ticks {
            let bound = records
                .get(&NodeRecord::name(node))
                .map_or(0, |entry| NodeRecord::parse(entry, String::new).unwrap().bound);
            if tick >= bound && tick >= NamespaceRecord::parse(&records[NAMESPACE_RECORD], String::new).unwrap().floor {
                return Err(format!("tick {tick} of node {node} was used, yet its bound is {bound}"));
            }
        }
        Ok(())
    }

    pub fn len(&self) -> u64 {
        self.issuers.len() as u64
    }
}
