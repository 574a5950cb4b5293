//! JSON on stdout, and messages on stderr.

use std::{
    fmt,
    io::{self, Write},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use serde::Serialize;
use tickflake::Layout;
use tracing::{Event, Level};
use tracing_subscriber::{
    Registry,
    fmt::{
        FmtContext, FormatEvent, FormatFields,
        format::{DefaultFields, Writer},
    },
};

pub fn json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}

pub fn grouped(number: impl Into<u128>) -> String {
    let number = number.into();
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

pub fn layout_name(layout: &Layout) -> String {
    layout.preset_name().map_or_else(|| layout.to_string(), str::to_owned)
}

static ERRORS_ARE_LOGGED: AtomicBool = AtomicBool::new(false);

/// Makes errors events of the log, where a plain line would break its format.
#[cfg(feature = "server")]
pub fn log_errors() {
    ERRORS_ARE_LOGGED.store(true, Relaxed);
}

pub fn error(message: impl fmt::Display) {
    if ERRORS_ARE_LOGGED.load(Relaxed) { tracing::error!("{message}") } else { note(format_args!("error: {message}")) }
}

/// In one write, so that the messages of parallel runs do not mix.
pub fn note(message: impl fmt::Display) {
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}

/// Sends `tracing` warnings, the library's among them, to stderr.
pub fn show_warnings() {
    let subscriber = tracing_subscriber::fmt().log_internal_errors(false).event_format(Warning);
    subscriber.with_max_level(Level::WARN).with_writer(io::stderr).init();
}

struct Warning;

impl FormatEvent<Registry, DefaultFields> for Warning {
    fn format_event(
        &self,
        context: &FmtContext<'_, Registry, DefaultFields>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        write!(out, "warning: ")?;
        context.format_fields(out.by_ref(), event)?;
        writeln!(out)
    }
}
