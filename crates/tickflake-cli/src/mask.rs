//! `tickflake mask` and `tickflake unmask`

use std::io::Write;

use tickflake::{Format, Id, Mask};

use crate::{
    failure::Failure,
    given,
    settings::{Settings, read_text},
};

#[derive(clap::Args)]
pub struct Args {
    /// IDs. With none, or with -, one per line from stdin
    #[arg(value_name = "ID", allow_negative_numbers = true)]
    ids: Vec<String>,
    /// A file of 64 hex digits, as from `openssl rand -hex 32`
    #[arg(long, value_name = "FILE")]
    key_file: Option<String>,
    /// Read and write decimal, hex, base32 or base62 [default: decimal if all digits, otherwise by width]
    #[arg(long)]
    format: Option<Format>,
}

pub fn run(args: &Args, settings: Settings, apply: fn(&Mask, Id) -> tickflake::Result<Id>) -> Result<(), Failure> {
    let path = settings.load()?.1.get("key_file", &args.key_file);
    let mask = read_key(&path.ok_or_else(|| {
        Failure::usage("a key is needed; make one with `openssl rand -hex 32`, and give --key-file")
    })?)?;
    let read = |text: &str| {
        let format = args.format.unwrap_or_else(|| Format::detect(text));
        Ok(apply(&mask, Id::parse(text, format)?)?.encode(format))
    };
    given::for_each(&args.ids, read, |id, out| writeln!(out, "{id}"))
}

pub fn read_key(path: &str) -> Result<Mask, Failure> {
    // Someone may have given the key itself.
    let shown = if path.len() >= 32 && path.bytes().all(|byte| byte.is_ascii_hexdigit()) { "--key-file" } else { path };
    let key =
        read_text(path.as_ref()).and_then(|text| text.parse().map_err(|error: tickflake::Error| error.to_string()));
    key.map_err(|problem| Failure::usage(format!("{shown}: {problem}")))
}
