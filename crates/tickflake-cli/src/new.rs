//! `tickflake new`

use std::io::{self, Write};

use tickflake::{Builder, Format, Generator, Id};

use crate::{failure::Failure, signals};

const BATCH: u64 = 4096;
/// PIPE_BUF on Linux. A pipe takes a write of this size whole or not at all.
const ATOMIC_WRITE: usize = 4096;

#[derive(clap::Args)]
pub struct Args {
    /// How many IDs
    #[arg(short = 'n', long, default_value = "1", allow_negative_numbers = true, value_parser = whole_number)]
    count: u64,
    /// How to write them. Hex, base32 and base62 have a fixed width, and sort as the numbers do
    #[arg(long, default_value = "decimal")]
    format: Style,
    /// The value of the layout's shard field
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = whole_number)]
    shard: Option<u64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Style {
    Decimal,
    Hex,
    Base32,
    Base62,
    Json,
}

fn whole_number(text: &str) -> Result<u64, String> {
    text.parse().map_err(|_| format!("give a whole number from 0 to {}", u64::MAX))
}

pub fn run(args: &Args, builder: &Builder) -> Result<(), Failure> {
    builder.resolve_layout()?.check_shard(args.shard)?;
    let guard = signals::Guard::new().map_err(|cause| Failure::new(format!("cannot listen for signals: {cause}")))?;
    let outcome = builder.build().map_err(Failure::from).and_then(|generator| {
        guard.watch(&generator);
        let outcome = issue(args, &generator);
        // The IDs are good whether or not the store hears of the release.
        if let Err(error) = generator.close() {
            tracing::warn!("{error}");
        }
        outcome
    });
    guard.exit_if_caught();
    outcome
}

fn issue(args: &Args, generator: &Generator) -> Result<(), Failure> {
    let generator = args.shard.map_or_else(|| Ok(generator.clone()), |shard| generator.shard(shard))?;
    // No more than a tick's worth, so that a slow layout still streams.
    let batch = args.count.min(BATCH).min(generator.layout().ids_per_tick());
    let (mut ids, mut text) = (vec![Id::default(); batch as usize], Vec::new());
    let (mut stdout, to_pipe) = (io::stdout().lock(), stdout_is_pipe());
    let mut left = args.count;
    while left > 0 {
        let ids = &mut ids[..left.min(batch) as usize];
        generator.fill(ids)?;
        left -= ids.len() as u64;
        text.clear();
        encode(ids, args.format, &mut text);
        if to_pipe { write_whole_lines(&mut stdout, &text)? } else { stdout.write_all(&text)? }
    }
    Ok(stdout.flush()?)
}

fn encode(ids: &[Id], style: Style, text: &mut Vec<u8>) {
    let mut lines = |before: &[u8], format: Format, after: &[u8]| {
        for id in ids {
            text.extend_from_slice(before);
            text.extend_from_slice(id.encode(format).as_bytes());
            text.extend_from_slice(after);
        }
    };
    match style {
        Style::Decimal => decimal_lines(ids, text),
        Style::Hex => lines(b"", Format::Hex, b"\n"),
        Style::Base32 => lines(b"", Format::Base32, b"\n"),
        Style::Base62 => lines(b"", Format::Base62, b"\n"),
        Style::Json => lines(b"{\"id\":\"", Format::Decimal, b"\"}\n"),
    }
}

/// Neighbouring IDs differ only in their last digits, so most of each line is copied.
fn decimal_lines(ids: &[Id], text: &mut Vec<u8>) {
    const LONGEST_LINE: usize = 24;
    let (mut line, mut len, mut hundreds) = ([0; LONGEST_LINE], 0, 0);
    for id in ids {
        let start = text.len();
        let (head, tail) = (id.as_u64() / 100, (id.as_u64() % 100) as u8);
        if head != hundreds || head == 0 {
            let digits = id.encode(Format::Decimal);
            (len, hundreds) = (digits.as_bytes().len() + 1, head);
            line[..len - 1].copy_from_slice(digits.as_bytes());
            line[len - 1] = b'\n';
            text.extend_from_slice(&line[..len]);
        } else {
            // A copy of fixed size needs no call to memcpy.
            text.extend_from_slice(&line);
            text.truncate(start + len);
            text[start + len - 3..][..2].copy_from_slice(&[b'0' + tail / 10, b'0' + tail % 10]);
        }
    }
}

/// Half a line would read as another ID, if this process were killed or shared its pipe.
fn write_whole_lines(out: &mut impl Write, mut text: &[u8]) -> io::Result<()> {
    while let Some(last_newline) = text[..text.len().min(ATOMIC_WRITE)].iter().rposition(|&byte| byte == b'\n') {
        out.write_all(&text[..=last_newline])?;
        text = &text[last_newline + 1..];
    }
    Ok(())
}

#[cfg(unix)]
fn stdout_is_pipe() -> bool {
    use std::os::{fd::AsFd, unix::fs::FileTypeExt};
    let metadata = io::stdout().as_fd().try_clone_to_owned().and_then(|fd| std::fs::File::from(fd).metadata());
    metadata.map_or(true, |metadata| metadata.file_type().is_fifo() || metadata.file_type().is_socket())
}

#[cfg(not(unix))]
fn stdout_is_pipe() -> bool {
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimal_lines_match_display() {
        let ranges = [0..=1100, 99_999_999_999_999_900..=100_000_000_000_000_200, u64::MAX - 300..=u64::MAX];
        let ids: Vec<Id> = ranges.into_iter().flatten().map(Id::from).collect();
        let mut text = Vec::new();
        decimal_lines(&ids, &mut text);
        assert_eq!(String::from_utf8(text).unwrap(), ids.iter().map(|id| format!("{id}\n")).collect::<String>());
    }
}
