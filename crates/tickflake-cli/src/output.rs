//! JSON on stdout, and messages on stderr.

use std::{
    fmt,
    io::{self, Write},
};

use serde::{Serialize, Serializer};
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

/// A JSON number, or a string if JavaScript would round it.
pub struct Exact(pub u64);

impl Serialize for Exact {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0 < 1 << 53 { serializer.serialize_u64(self.0) } else { serializer.collect_str(&self.0) }
    }
}

pub fn error(message: impl fmt::Display) {
    note(format_args!("error: {message}"));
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
