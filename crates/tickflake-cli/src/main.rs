//! The `tickflake` command.

mod failure;
mod init;
mod inspect;
mod layout;
mod new;
mod nodes;
mod output;
mod range;
mod settings;
mod signals;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::{CommandFactory, Parser, Subcommand};
use failure::Failure;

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
    New(new::Args),
    /// Show the time and fields of IDs
    Inspect(inspect::Args),
    /// Show the IDs that bound a time range: FROM <= id < TO
    Range(range::Args),
    /// Show a layout's bits, capacity and end date
    Layout(layout::Args),
    /// Create a namespace, so that generators need only the store's URL
    Init(init::Args),
    /// Show who holds which node number, and until when
    Nodes(nodes::Args),
    /// Make a namespace safe again after its records were lost, restored or damaged
    Fence,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    output::show_warnings();
    run(cli).map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn run(Cli { command, settings }: Cli) -> Result<(), Failure> {
    match command {
        Command::New(args) => new::run(&args, &settings.builder()?),
        Command::Inspect(args) => inspect::run(&args, &settings.builder()?.resolve_layout()?),
        Command::Range(args) => range::run(&args, &settings.builder()?.resolve_layout()?),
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
