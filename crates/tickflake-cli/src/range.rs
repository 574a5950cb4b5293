//! `tickflake range`

use std::io::{self, Write};

use serde_json::json;
use tickflake::{Layout, Timestamp};

use crate::{failure::Failure, output};

#[derive(clap::Args)]
pub struct Args {
    /// The start: a date (UTC) or RFC 3339
    from: Timestamp,
    /// The end, which is not included
    to: Timestamp,
    /// One JSON object in place of two lines
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, layout: &Layout) -> Result<(), Failure> {
    let ids = layout.id_range(args.from..args.to)?;
    let mut out = io::stdout().lock();
    if args.json {
        output::json_line(&mut out, &json!({ "from": ids.start, "to": ids.end }))?;
    } else {
        writeln!(out, "{}\n{}", ids.start, ids.end)?;
    }
    Ok(())
}
