//! Prometheus metrics, read from the service at each scrape.

use prometheus::{Counter, CounterVec, Gauge, Opts, Registry, Result, TextEncoder};
use tickflake::Timestamp;

use crate::service::{Census, Service};

pub(crate) async fn render(service: &Service) -> Result<String> {
    let survey = service.census.survey().await;
    let (status, registry) = (service.generator.status(), Registry::new_custom(Some("tickflake".into()), None)?);

    let issued = CounterVec::new(Opts::new("ids_issued_total", "IDs issued."), &["kind"])?;
    service.issued().for_each(|(kind, count)| issued.with_label_values(&[kind.name()]).inc_by(count as f64));
    registry.register(Box::new(issued))?;

    for (name, help, value) in [
        ("waits_total", "Draws that had to wait for a tick or a window.", status.waits as f64),
        ("windows_granted_total", "Claims and renewals that the store acknowledged.", status.windows_granted as f64),
        ("store_calls_total", "Calls to the store for windows.", status.store_calls as f64),
        ("store_latency_seconds_total", "Time that those calls took.", status.store_time.as_secs_f64()),
        ("store_errors_total", "Those calls that failed.", status.store_errors as f64),
        (
            "clock_faults_total",
            "Times that the wall clock stepped back or jumped far ahead.",
            status.clock_faults as f64,
        ),
    ] {
        let counter = Counter::new(name, help)?;
        counter.inc_by(value);
        registry.register(Box::new(counter))?;
    }

    let layout_left = (service.generator.layout().end().unix_ms() as f64 - Timestamp::now().unix_ms() as f64) / 1000.0;
    let free_nodes = survey
        .map(|survey| ("free_nodes", "Allowed node numbers that nobody holds.", Census::free_nodes(&survey) as f64));
    let gauges = [
        ("ready", "1 while IDs can be issued.", f64::from(service.readiness().is_ok())),
        ("nodes_held", "Node numbers that this replica holds.", status.nodes.len() as f64),
        ("window_left_seconds", "How long IDs can be issued without the store.", status.window_left.as_secs_f64()),
        ("clock_lead_seconds", "How far new timestamps are ahead of the wall clock.", status.clock_lead.as_secs_f64()),
        ("clock_lag_seconds", "How far new timestamps are behind the wall clock.", status.clock_lag.as_secs_f64()),
        ("layout_left_seconds", "Time until the layout ends.", layout_left),
        ("reply_bytes", "Memory held by replies that are unfinished or unread.", service.budget.in_use() as f64),
    ];
    for (name, help, value) in gauges.into_iter().chain(free_nodes) {
        let gauge = Gauge::new(name, help)?;
        gauge.set(value);
        registry.register(Box::new(gauge))?;
    }
    TextEncoder::new().encode_to_string(&registry.gather())
}
