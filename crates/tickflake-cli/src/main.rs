//! The `tickflake` command.

mod audit;
mod doctor;
mod failure;
mod given;
mod init;
mod inspect;
mod issue;
mod kind;
mod layout;
mod mask;
mod nodes;
mod output;
mod plan;
mod range;
mod serve;
mod settings;
mod signals;
mod sql;
mod table;

use std::{
    env,
    io::{self, Write},
    process::ExitCode,
};

use clap::{CommandFactory, Parser, Subcommand};
use failure::Failure;
use tickflake::Mask;

/// Unique, time-ordered 64-bit IDs that never repeat
#[derive(Parser)]
#[command(name = "tickflake", version, max_term_width = 100)]
#[command(after_help = "A flag beats TICKFLAKE_* in the environment (TICKFLAKE_MAX_WAIT for --max-wait), which beats \
                        --config.\nExit status: 0 done, 1 failure, 2 usage, 75 try again.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    settings: settings::Settings,
}

#[derive(Subcommand)]
enum Command {
    /// Issue IDs, one per line
    New(issue::new::Args),
    /// Issue values of a named counter
    Sequence(issue::sequence::Args),
    /// Issue IDs from MySQL ticket servers
    Ticket(issue::ticket::Args),
    /// Issue IDs over HTTP and gRPC
    Serve(serve::Args),
    /// Show the time and fields of IDs
    Inspect(inspect::Args),
    /// Show the IDs that bound a time range: FROM <= id < TO
    Range(range::Args),
    /// Show a layout's bits, capacity and end date
    Layout(layout::Args),
    /// Propose layouts for a fleet's size, rate and lifetime
    Plan(plan::Args),
    /// Check files of IDs for duplicates, order and skew. Exits 1 on a duplicate, and 2 if a row is unreadable
    Audit(audit::Args),
    /// Print SQL that turns an ID into its time, and a time into an ID bound
    Sql(sql::Args),
    /// Hide the time and order of IDs, for public URLs
    Mask(mask::Args),
    /// Undo mask
    Unmask(mask::Args),
    /// Create a namespace, so that generators need only the store's URL
    Init(init::Args),
    /// Show who holds which node number, and until when
    Nodes(nodes::Args),
    /// Make a namespace safe again after its records were lost, restored or damaged
    Fence,
    /// Check this host, the store and the layout. Exits 1 if a check fails
    Doctor(doctor::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// `new` alone. Setting up every command's flags takes a sixth of its running time.
#[derive(Parser)]
struct OnlyNew {
    #[command(subcommand)]
    command: New,
    #[command(flatten)]
    settings: settings::Settings,
}

#[derive(Subcommand)]
enum New {
    New(issue::new::Args),
}

fn parse() -> Cli {
    // Help and errors always come from the full parser.
    match env::args_os().nth(1).filter(|first| first == "new").and_then(|_| OnlyNew::try_parse().ok()) {
        Some(OnlyNew { command: New::New(args), settings }) => Cli { command: Command::New(args), settings },
        None => Cli::parse(),
    }
}

fn main() -> ExitCode {
    let cli = parse();
    // The service keeps a log of its own.
    if !matches!(cli.command, Command::Serve(_)) {
        output::show_warnings();
    }
    run(cli).map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn run(Cli { command, settings }: Cli) -> Result<(), Failure> {
    match command {
        Command::New(args) => issue::new::run(&args, settings),
        Command::Sequence(args) => issue::sequence::run(&args, settings),
        Command::Ticket(args) => issue::ticket::run(&args),
        Command::Serve(args) => serve::run(&args, settings),
        Command::Plan(args) => plan::run(&args, settings),
        Command::Audit(args) => audit::run(&args, &settings.builder()?.resolve_layout()?),
        Command::Sql(args) => sql::run(&args, &settings.builder()?.resolve_layout()?),
        Command::Mask(args) => mask::run(&args, settings, Mask::mask),
        Command::Unmask(args) => mask::run(&args, settings, Mask::unmask),
        Command::Doctor(args) => doctor::run(&args, settings),
        Command::Inspect(args) => inspect::run(&args, &settings.builder()?.resolve_layout()?),
        Command::Range(args) => range::run(&args, settings),
        Command::Layout(args) => layout::run(&args, settings),
        Command::Nodes(args) => nodes::run(&args, &settings.builder()?),
        Command::Init(args) => init::run(&args, settings.builder()?),
        Command::Fence => init::report_fence(settings.builder()?.fence()?),
        Command::Completions { shell } => {
            // Written to memory first, because the generator panics on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tickflake", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}
