use serde::{Serialize, Serializer};

use super::Exact;
use crate::Layout;

#[derive(Debug, Serialize)]
pub struct LayoutReport {
    pub layout: String,
    pub preset: Option<&'static str>,
    pub fields: Vec<FieldReport>,
    pub epoch: String,
    pub tick_ms: u64,
    #[serde(serialize_with = "whole_if_it_is")]
    pub ids_per_second: f64,
    pub node_count: Exact,
    pub end: String,
}

#[derive(Debug, Serialize)]
pub struct FieldReport {
    pub name: String,
    pub bits: u32,
    pub shift: u32,
}

impl LayoutReport {
    pub fn of(layout: &Layout) -> Self {
        let (fields, tick_ms) = (layout.fields().iter(), layout.tick().as_millis() as u64);
        Self {
            layout: layout.to_string(),
            preset: layout.preset_name(),
            fields: fields
                .map(|field| FieldReport { name: field.name().to_owned(), bits: field.bits(), shift: field.shift() })
                .collect(),
            epoch: layout.epoch().to_string(),
            tick_ms,
            ids_per_second: layout.ids_per_tick() as f64 * 1000.0 / tick_ms as f64,
            node_count: Exact(layout.node_count()),
            end: layout.end().to_string(),
        }
    }
}

fn whole_if_it_is<S: Serializer>(&rate: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if rate.fract() == 0.0 && rate < 1e15 {
        serializer.serialize_u64(rate as u64)
    } else {
        serializer.serialize_f64(rate)
    }
}
