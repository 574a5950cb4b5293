//! `tickflake init` and `tickflake fence`

use std::io::{self, Write};

use tickflake::{Builder, Format, Id, Timestamp};
use tickflake_stores::Dialect;

use crate::failure::Failure;

#[derive(clap::Args)]
pub struct Args {
    /// Make sure that every new ID exceeds this one, such as another generator's largest
    #[arg(long, value_name = "ID", value_parser = |text: &str| Id::parse(text, Format::detect(text)))]
    above: Option<Id>,
    /// Change --nodes or --window of an existing namespace, or raise --max-skew or --max-lead
    #[arg(long, group = "mode")]
    update: bool,
    /// After the store was wiped: create the namespace with the settings that it had, and fence it
    #[arg(long, group = "mode")]
    recover: bool,
    /// Print the SQL for a migration, and connect to nothing
    #[arg(long, group = "mode", value_name = "DIALECT")]
    print_sql: Option<Database>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Database {
    Postgres,
    Mysql,
}

pub fn run(args: &Args, builder: Builder) -> Result<(), Failure> {
    let builder = args.above.into_iter().fold(builder, Builder::above);
    let mut out = io::stdout();
    if let Some(database) = args.print_sql {
        let dialect = if matches!(database, Database::Postgres) { Dialect::Postgres } else { Dialect::MySql };
        return Ok(out.write_all(tickflake_stores::init_sql(&builder, dialect)?.as_bytes())?);
    }
    if args.recover {
        return report_fence(builder.recover()?);
    }
    let removed_until = if args.update { builder.update()? } else { builder.init().map(|()| None)? };
    let survey = builder.survey()?;
    let (first, last) = survey.allowed.into_inner();
    writeln!(
        out,
        "namespace {} in {} has layout {} and nodes {first}-{last}",
        survey.namespace, survey.store, survey.layout
    )?;
    if let Some(time) = removed_until {
        writeln!(out, "the removed node numbers are safe to use elsewhere from {time}")?;
    }
    Ok(())
}

pub fn report_fence(resumes: Timestamp) -> Result<(), Failure> {
    Ok(writeln!(io::stdout(), "issuing resumes at {resumes}")?)
}
