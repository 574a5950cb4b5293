//! The `tickflake` command.

mod admin;
mod arguments;
mod audit;
mod backfill;
mod doctor;
mod failure;
mod files;
mod flags;
mod given;
mod help;
mod inspect;
mod issue;
mod kind;
mod layout;
mod log;
mod mask;
mod output;
mod plan;
mod range;
mod serve;
mod signals;
mod spelling;
mod sql;

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    process::ExitCode,
};

use admin::{fence, init, namespaces, nodes, reserve};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use failure::Failure;
use flags::GlobalFlags;
use tickflake::Mask;
use tickflake_open::Options;

/// musl's own allocator has one lock, for which the service's threads would queue.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Unique, time-ordered 64-bit IDs that never repeat
#[derive(Parser)]
#[command(name = "tickflake", version, max_term_width = 100)]
#[command(after_help = "Every command accepts these settings, and its own --help shows those that it uses.\nA flag \
                        beats TICKFLAKE_* in the environment (TICKFLAKE_MAX_WAIT for --max-wait), which beats \
                        --config.\nExit status: 0 done, 1 failure, 2 usage, 75 try again.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: GlobalFlags,
}

#[derive(Subcommand)]
enum Command {
    /// Issue IDs, one per line
    New(issue::new::Args),
    /// Issue values of a named counter
    Sequence(issue::sequence::Args),
    /// Issue IDs from MySQL ticket servers
    Ticket(issue::ticket::Args),
    /// Issue an ID for each old row, carrying the row's own time
    Backfill(backfill::Args),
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
    /// Print SQL that reads IDs and bounds times. With --reserved or --node, PostgreSQL also issues IDs
    Sql(sql::Args),
    /// Hide the time and order of IDs, for public URLs
    Mask(mask::Args),
    /// Undo mask
    Unmask(mask::Args),
    /// Create a namespace, so that generators need only the store's URL
    Init(init::Args),
    /// Show who holds which node number, and until when
    Nodes(nodes::Args),
    /// List sequences, change one's block, or import Leaf's
    Sequences(admin::sequences::Args),
    /// Take node numbers away from generators for good, for a database or for backfills
    Reserve(reserve::Args),
    /// Make a namespace safe again after its records were lost, restored or damaged
    Fence(fence::Args),
    /// Replace damaged node records, and touch nothing else
    Mend(fence::MendArgs),
    /// List the store's namespaces, or remove one that never issued
    Namespaces(namespaces::Args),
    /// Move the namespace to another store, with no downtime
    Move(admin::moving::Args),
    /// Check this host, the store and the layout. Exits 1 if a check fails
    Doctor(doctor::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// `new` alone. Setting up every command's flags takes a sixth of its running time.
#[derive(Parser)]
struct OnlyNew {
    #[command(flatten)]
    args: issue::new::Args,
    #[command(flatten)]
    flags: GlobalFlags,
}

fn parse() -> Cli {
    let given: Vec<OsString> = env::args_os().collect();
    let arguments = arguments::hide_misplaced_passwords(&given);
    if arguments.get(1).is_some_and(|first| first == "new")
        && let Ok(OnlyNew { args, flags }) = OnlyNew::try_parse_from(&arguments[1..])
    {
        return Cli { command: Command::New(args), flags };
    }
    // Help and errors always come from the full parser. An error may quote any argument.
    parse_any_command(&arguments)
        .unwrap_or_else(|error| parse_any_command(&arguments::hide_all_passwords(&given)).err().unwrap_or(error).exit())
}

fn parse_any_command(arguments: &[OsString]) -> Result<Cli, clap::Error> {
    let mut command = help::tailor(Cli::command());
    let mut matches = command.try_get_matches_from_mut(arguments)?;
    Cli::from_arg_matches_mut(&mut matches).map_err(|error| error.format(&mut command))
}

fn main() -> ExitCode {
    run(parse()).map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn run(Cli { command, mut flags }: Cli) -> Result<(), Failure> {
    let node_count = if matches!(command, Command::Plan(_)) { flags.generator.take("nodes") } else { None };
    let database_node = if matches!(command, Command::Sql(_)) { flags.generator.take("node") } else { None };
    let options = match flags.options() {
        // These need no setting, so a bad file must not stop them.
        Err(_) if matches!(command, Command::Ticket(_) | Command::Completions { .. }) => Options::default(),
        options => options?,
    };
    // The service keeps a log of its own.
    if !matches!(command, Command::Serve(_)) {
        log::start_for_command(&options)?;
    }
    let layout = || options.builder()?.resolve_layout();
    match command {
        // Its output is flushed and its source closed. The libraries' exit handlers would only free memory, slowly.
        Command::New(args) => issue::new::run(&args, options).map(|()| signal_hook::low_level::exit(0)),
        Command::Sequence(args) => issue::sequence::run(&args, options),
        Command::Ticket(args) => issue::ticket::run(&args),
        Command::Serve(args) => serve::run(&args, options),
        Command::Plan(args) => plan::run(&args, node_count, &options),
        Command::Audit(args) => audit::run(&args, &layout()?),
        Command::Sql(args) => sql::run(&args, database_node.as_deref(), &options),
        Command::Mask(args) => mask::run(&args, options, Mask::mask),
        Command::Unmask(args) => mask::run(&args, options, Mask::unmask),
        Command::Doctor(args) => doctor::run(&args, &options),
        Command::Inspect(args) => inspect::run(&args, &layout()?),
        Command::Range(args) => range::run(&args, &options),
        Command::Layout(args) => layout::run(&args, options),
        Command::Nodes(args) => nodes::run(&args, &options.builder()?),
        Command::Sequences(args) => admin::sequences::run(&args, &options.builder()?),
        Command::Init(args) => init::run(&args, options.builder()?),
        Command::Reserve(args) => reserve::run(&args, &options.builder()?),
        Command::Backfill(args) => backfill::run(&args, &options.builder()?),
        Command::Fence(args) => fence::run(&args, &options.builder()?),
        Command::Mend(args) => fence::mend(&args, &options.builder()?),
        Command::Namespaces(args) => namespaces::run(&args, options.builder()?),
        Command::Move(args) => admin::moving::run(&args, &options.builder()?),
        Command::Completions { shell } => print_completions(shell),
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    // Written to memory first, because the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tickflake", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
