//! `tickflake inspect`

use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, StdoutLock, Write};

use encoding_rs_io::DecodeReaderBytes;
use serde::{Serialize, Serializer};
use tickflake::{Decoded, Format, Id, Layout, Timestamp};

use crate::{
    failure::Failure,
    output::{self, Exact},
};

const MAX_LINE_BYTES: usize = 4096;
/// An ID from a host whose clock is this far ahead of ours is no surprise.
const CLOCK_DIFFERENCE_MS: i64 = 10_000;

#[derive(clap::Args)]
pub struct Args {
    /// IDs in any text form. With none, or with -, one per line from stdin
    #[arg(value_name = "ID", allow_negative_numbers = true)]
    ids: Vec<String>,
    /// Read them as decimal, hex, base32 or base62 [default: decimal if all digits, otherwise by width]
    #[arg(long)]
    format: Option<Format>,
    /// One JSON object per ID
    #[arg(long)]
    json: bool,
}

impl Args {
    fn parse(&self, text: &str) -> tickflake::Result<Id> {
        let text = text.trim();
        Id::parse(text, self.format.unwrap_or_else(|| Format::detect(text)))
    }
}

pub fn run(args: &Args, layout: &Layout) -> Result<(), Failure> {
    let name = layout.preset_name().map_or_else(|| layout.to_string(), str::to_owned);
    let mut printer =
        Printer { layout, name, json: args.json, warned: false, out: BufWriter::new(io::stdout().lock()) };
    if args.ids.is_empty() && io::stdin().is_terminal() {
        return Err(Failure::usage("no IDs were given; pass them as arguments, or as lines on stdin"));
    }
    if args.ids.is_empty() || args.ids == ["-"] {
        return print_lines(args, &mut printer);
    }
    let ids: Vec<Id> = args.ids.iter().map(|text| args.parse(text)).collect::<Result<_, _>>()?;
    ids.into_iter().try_for_each(|id| printer.print(id))?;
    Ok(printer.out.flush()?)
}

/// A bad line is reported, and does not stop the rest.
fn print_lines(args: &Args, printer: &mut Printer<'_>) -> Result<(), Failure> {
    let unreadable = |cause| Failure::new(format!("cannot read stdin: {cause}"));
    let mut input = BufReader::new(DecodeReaderBytes::new(io::stdin().lock()));
    let (mut line, mut bad_lines) = (Vec::new(), 0_u64);
    for number in 1_u64.. {
        // The writer of the next line may be waiting for this answer.
        if input.buffer().is_empty() {
            printer.out.flush()?;
        }
        line.clear();
        if input.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line).map_err(unreadable)? == 0 {
            break;
        }
        if line.len() == MAX_LINE_BYTES && !line.ends_with(b"\n") {
            return Err(Failure::new(format!("line {number} is over {MAX_LINE_BYTES} bytes; give one ID per line")));
        }
        // Some programs end lines with a carriage return alone.
        for text in String::from_utf8_lossy(&line).split('\r').filter(|text| !text.trim().is_empty()) {
            match args.parse(text) {
                Ok(id) => printer.print(id)?,
                Err(error) => {
                    output::error(format_args!("line {number}: {error}"));
                    bad_lines += 1;
                }
            }
        }
    }
    if bad_lines > 0 { Err(Failure::new(format!("lines that held no ID: {bad_lines}"))) } else { Ok(()) }
}

struct Printer<'a> {
    layout: &'a Layout,
    name: String,
    json: bool,
    warned: bool,
    out: BufWriter<StdoutLock<'static>>,
}

impl Printer<'_> {
    fn print(&mut self, id: Id) -> io::Result<()> {
        let parts = self.layout.decode(id);
        let time = parts.time();
        let doubt = if !parts.fits_layout() {
            Some("wider than the layout")
        } else {
            (time.unix_ms() > Timestamp::now().unix_ms() + CLOCK_DIFFERENCE_MS).then_some("in the future")
        };
        if let Some(doubt) = doubt
            && !std::mem::replace(&mut self.warned, true)
        {
            tracing::warn!("{id} is {doubt} when read as {}; it may need another --layout", self.name);
        }

        if self.json {
            return output::json_line(
                &mut self.out,
                &Row { id, time: time.to_string(), unix_ms: time.unix_ms(), fields: parts },
            );
        }
        write!(self.out, "{id}  {time} ")?;
        parts.fields().try_for_each(|(name, value)| write!(self.out, " {name}={value}"))?;
        match doubt {
            Some(doubt) => writeln!(self.out, "  ({}: {doubt})", self.name),
            None => writeln!(self.out, "  ({})", self.name),
        }
    }
}

#[derive(Serialize)]
struct Row<'a> {
    id: Id,
    time: String,
    unix_ms: i64,
    #[serde(serialize_with = "fields_in_order")]
    fields: Decoded<'a>,
}

fn fields_in_order<S: Serializer>(parts: &Decoded<'_>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(parts.fields().map(|(name, value)| (name, Exact(value))))
}
