//! `tickflake sequence`

use tickflake::{Sequence, SequenceBuilder};

use super::{Output, remote, whole_number};
use crate::{failure::Failure, output, settings::Settings, signals::guarded};

/// Large, since with `--block 1` each batch is a write to the store.
const BATCH: u64 = 1 << 16;

#[derive(clap::Args)]
pub struct Args {
    /// The sequence, which is created on first use. With -n 0, it is only created
    name: String,
    #[command(flatten)]
    output: Output,
    /// Issue nothing below this [default: 1]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = whole_number)]
    start: Option<u64>,
    /// The distance between values, fixed at creation [default: 1]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = whole_number)]
    step: Option<u64>,
    /// What each value leaves when divided by the step, fixed at creation [default: what the start leaves]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = whole_number)]
    offset: Option<u64>,
    /// How many to reserve at a time. 1 orders all users strictly. Kept as the default at creation [default: by demand]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = whole_number)]
    block: Option<u64>,
    /// Raise the sequence past this value, as after a restore. It then issues only with -n
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = whole_number)]
    above: Option<u64>,
    #[command(flatten)]
    remote: remote::Args,
}

pub fn run(args: &Args, settings: Settings) -> Result<(), Failure> {
    type Setter = fn(SequenceBuilder, u64) -> SequenceBuilder;
    let given: [(Option<u64>, Setter); 4] = [
        (args.start, SequenceBuilder::start),
        (args.step, SequenceBuilder::step),
        (args.offset, SequenceBuilder::offset),
        (args.block, SequenceBuilder::block),
    ];
    let needs_store =
        args.above.is_some() || args.output.count == Some(0) || given.iter().any(|(value, _)| value.is_some());
    let builder = match needs_store {
        true if args.remote.is_given() => {
            return Err(Failure::usage(
                "a server creates and changes no sequence; give its --store in place of --server",
            ));
        }
        true => Some(settings.builder()?),
        false => args.remote.issue_or_settle(remote::Order::Sequence(&args.name), &args.output, settings)?,
    };
    let Some(builder) = builder else { return Ok(()) };
    let sequence = given
        .into_iter()
        .fold(builder.sequence(&args.name), |builder, (value, set)| value.into_iter().fold(builder, set));

    if let Some(above) = args.above {
        output::note(format_args!("sequence {} goes on from {}", args.name, sequence.raise(above.into())?));
        if args.output.count.is_none() {
            return Ok(());
        }
    }
    guarded(|| sequence.build(), |sequence| args.output.print(BATCH, |ids| sequence.fill(ids)), Sequence::close)
}
