//! The status page, and the data that it asks for.

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use hyper::header::HeaderValue;
use serde::Serialize;
use utoipa::ToSchema;

use crate::service::{Census, Service};

const STYLE: &str = include_str!("status.css");
const SCRIPT: &str = include_str!("status.js");
const MAX_HOLDERS: usize = 4096;

pub(crate) struct Page {
    pub html: Bytes,
    /// Nothing runs or loads but this page's own script and style.
    pub policy: HeaderValue,
}

impl Page {
    pub fn new() -> Self {
        let html = include_str!("status.html").replace("/*style*/", STYLE).replace("/*script*/", SCRIPT);
        let [style, script] = [STYLE, SCRIPT].map(|text| STANDARD.encode(digest(&SHA256, text.as_bytes())));
        let policy = format!(
            "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; connect-src 'self'; img-src data:; \
             frame-ancestors 'none'"
        );
        Self { html: html.into(), policy: policy.parse().expect("the policy is ASCII") }
    }
}

/// Node numbers and counts are strings, since they may pass 2^53.
#[derive(Serialize, ToSchema)]
pub(crate) struct Overview {
    version: &'static str,
    ready: bool,
    /// Why it is not ready, or why its last renewal failed
    problem: Option<String>,
    /// The node numbers of this replica
    nodes: Vec<String>,
    window_left_ms: u64,
    clock_lead_ms: u64,
    clock_lag_ms: u64,
    clock_faults: u64,
    store_errors: u64,
    ids_issued: String,
    /// Null if the store fails or is slow
    namespace: Option<Namespace>,
}

#[derive(Serialize, ToSchema)]
struct Namespace {
    name: String,
    store: String,
    first_node: String,
    last_node: String,
    free_nodes: String,
    /// Up to 4,096 of the node numbers that are held
    holders: Vec<Holder>,
}

#[derive(Serialize, ToSchema)]
struct Holder {
    node: String,
    until: String,
    host: String,
    pid: u32,
}

impl Overview {
    pub async fn of(service: &Service) -> Self {
        let namespace = service.census.survey().await.map(|survey| {
            let held = survey.nodes.iter().filter(|status| status.held).take(MAX_HOLDERS);
            Namespace {
                name: survey.namespace.clone(),
                store: survey.store.clone(),
                first_node: survey.allowed.start().to_string(),
                last_node: survey.allowed.end().to_string(),
                free_nodes: Census::free_nodes(&survey).to_string(),
                holders: held
                    .map(|held| Holder {
                        node: held.node.to_string(),
                        until: held.until.to_string(),
                        host: held.host.clone(),
                        pid: held.pid,
                    })
                    .collect(),
            }
        });
        let (status, readiness) = (service.generator.status(), service.readiness());
        Self {
            version: env!("CARGO_PKG_VERSION"),
            ready: readiness.is_ok(),
            problem: readiness.err().map(|refusal| refusal.detail).or(status.problem.map(|error| error.to_string())),
            nodes: status.nodes.iter().map(u64::to_string).collect(),
            window_left_ms: status.window_left.as_millis() as u64,
            clock_lead_ms: status.clock_lead.as_millis() as u64,
            clock_lag_ms: status.clock_lag.as_millis() as u64,
            clock_faults: status.clock_faults,
            store_errors: status.store_errors,
            ids_issued: service.issued().map(|(_, count)| count).sum::<u64>().to_string(),
            namespace,
        }
    }
}
