//! `tickflake ticket`

use super::Output;
use crate::failure::Failure;

#[derive(clap::Args)]
pub struct Args {
    /// Each server, as mysql://USER@HOST/DATABASE, with ?table=NAME if that is not Tickets64
    #[arg(value_name = "URL", required = true)]
    urls: Vec<String>,
    #[command(flatten)]
    output: Output,
    /// Create the table where it is missing
    #[arg(long)]
    create: bool,
}

#[cfg(feature = "mysql")]
pub fn run(args: &Args) -> Result<(), Failure> {
    use tickflake_stores::Tickets;

    /// Each ticket is a write to a server's disk.
    const BATCH: u64 = 16;

    let tickets = if args.create { Tickets::create(&args.urls) } else { Tickets::open(&args.urls) }?;
    args.output.print(BATCH, |ids| tickets.fill(ids))
}

#[cfg(not(feature = "mysql"))]
pub fn run(_: &Args) -> Result<(), Failure> {
    Err(Failure::left_out("ticket servers", "mysql"))
}
