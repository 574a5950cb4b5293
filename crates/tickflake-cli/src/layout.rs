//! `tickflake layout`

use std::io::{self, Write};

use serde_json::{Value, json};
use tickflake::{Layout, Timestamp};

use crate::{
    failure::Failure,
    output::{self, Exact},
    settings::Settings,
};

const YEAR_MS: f64 = 365.2425 * 86_400_000.0;

#[derive(clap::Args)]
pub struct Args {
    /// A preset or a list of fields, as for --layout
    #[arg(value_name = "LAYOUT")]
    described: Option<String>,
    /// One JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, mut settings: Settings) -> Result<(), Failure> {
    settings.layout = args.described.clone().or(settings.layout);
    let layout = settings.builder()?.resolve_layout()?;
    let now = Timestamp::now();
    let years_left = (layout.end().unix_ms() as f64 - now.unix_ms() as f64) / YEAR_MS;
    match layout.check_usable_at(now) {
        Err(error) => tracing::warn!("{error}"),
        Ok(()) if years_left < 1.0 => tracing::warn!("this layout ends within a year, at {}", layout.end()),
        Ok(()) => {}
    }
    let mut out = io::stdout().lock();
    if args.json {
        return Ok(output::json_line(&mut out, &as_json(&layout))?);
    }

    let name = layout.preset_name().map(|name| format!("{name}: ")).unwrap_or_default();
    writeln!(out, "{name}{layout}\n\n{}\n", diagram(&layout))?;
    let rate = ids_per_second(&layout);
    let rate = if rate < 100.0 { format!("{rate:.2}") } else { grouped(rate as u128) };
    writeln!(out, "IDs per second  {rate} per node ({} per tick)", grouped(layout.ids_per_tick().into()))?;
    writeln!(out, "nodes           {}", grouped(layout.node_count().into()))?;
    if let Some(shard) = layout.field("shard") {
        writeln!(out, "shards          {}", grouped(u128::from(shard.max()) + 1))?;
    }
    writeln!(out, "tick            {:?}\nepoch           {}", layout.tick(), layout.epoch())?;
    let left = if years_left > 0.0 { format!("in {years_left:.1} years") } else { "ended".to_owned() };
    Ok(writeln!(out, "end             {} ({left})", layout.end())?)
}

fn ids_per_second(layout: &Layout) -> f64 {
    layout.ids_per_tick() as f64 * 1000.0 / layout.tick().as_millis() as f64
}

fn as_json(layout: &Layout) -> Value {
    let fields = layout
        .fields()
        .iter()
        .map(|field| json!({ "name": field.name(), "bits": field.bits(), "shift": field.shift() }));
    let rate = ids_per_second(layout);
    json!({
        "layout": layout.to_string(),
        "preset": layout.preset_name(),
        "fields": fields.collect::<Vec<_>>(),
        "epoch": layout.epoch().to_string(),
        "tick_ms": layout.tick().as_millis() as u64,
        "ids_per_second": if rate.fract() == 0.0 && rate < 1e15 { json!(rate as u64) } else { json!(rate) },
        "nodes": Exact(layout.node_count()),
        "end": layout.end().to_string(),
    })
}

/// A box per field, about as wide as its bits, under its highest and lowest bit numbers.
fn diagram(layout: &Layout) -> String {
    let unused = (layout.bits() < 64).then(|| ("0".to_owned(), 64 - layout.bits(), layout.bits()));
    let fields =
        layout.fields().iter().map(|field| (format!("{}:{}", field.name(), field.bits()), field.bits(), field.shift()));
    let (mut numbers, mut rule, mut labels) = (String::new(), String::new(), String::new());
    for (label, bits, low) in unused.into_iter().chain(fields) {
        let width = (label.len() + 2).max(bits as usize * 3 / 4).max(if bits > 1 { 7 } else { 4 });
        let high = (low + bits - 1).to_string();
        let low = if bits > 1 { low.to_string() } else { String::new() };
        numbers += &format!("  {high}{low:>rest$} ", rest = width - 2 - high.len());
        rule += &format!("+{}", "-".repeat(width));
        labels += &format!("|{label:^width$}");
    }
    format!("{}\n{rule}+\n{labels}|\n{rule}+", numbers.trim_end())
}

fn grouped(number: u128) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}
