//! `tickflake serve`

use crate::{failure::Failure, settings::Settings};

#[derive(clap::Args)]
pub struct Args {
    /// HOST:PORT, or unix:PATH. Repeat it for several [default: 127.0.0.1:7610]
    #[arg(long, value_name = "ADDRESS")]
    listen: Vec<String>,
    /// Threads that serve requests [default: one per core, up to 4]
    #[arg(long, value_name = "COUNT", allow_negative_numbers = true)]
    threads: Option<String>,
    /// Require one of the bearer tokens in this file, one a line. Changes apply within a second
    #[arg(long, value_name = "FILE")]
    token_file: Option<String>,
    /// Serve beyond loopback with no token
    #[arg(long)]
    no_auth: bool,
    /// Serve TLS with this certificate chain (PEM). Changes apply within a second
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<String>,
    /// The certificate's key (PEM)
    #[arg(long, value_name = "FILE")]
    tls_key: Option<String>,
    /// Turn away connections past this many [default: 4096]
    #[arg(long, value_name = "COUNT", allow_negative_numbers = true)]
    max_connections: Option<String>,
    /// Close a connection that sends no request and reads no reply for this long [default: 75s]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    idle_timeout: Option<String>,
    /// After SIGTERM, go on serving while unready for this long [default: 5s beyond loopback, else 0]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    drain_delay: Option<String>,
    /// text or json, on stderr [default: text]
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<String>,
    /// Offer kind=masked, /v1/mask and /v1/unmask with this key: a file of 64 hex digits
    #[arg(long, value_name = "FILE")]
    key_file: Option<String>,
    /// Offer kind=ticket from these MySQL servers
    #[arg(long, value_name = "URL,URL")]
    ticket_servers: Option<String>,
}

#[cfg(feature = "server")]
pub fn run(args: &Args, settings: Settings) -> Result<(), Failure> {
    let (builder, extras) = settings.load()?;
    let mut options = tickflake_server::Options::default();
    for (name, flag) in [
        ("listen", &(!args.listen.is_empty()).then(|| args.listen.join(","))),
        ("threads", &args.threads),
        ("token_file", &args.token_file),
        ("no_auth", &args.no_auth.then(|| "true".to_owned())),
        ("tls_cert", &args.tls_cert),
        ("tls_key", &args.tls_key),
        ("max_connections", &args.max_connections),
        ("idle_timeout", &args.idle_timeout),
        ("drain_delay", &args.drain_delay),
        ("ticket_servers", &args.ticket_servers),
    ] {
        let outcome = extras.get(name, flag).map_or(Ok(()), |value| options.set(name, &value));
        outcome.map_err(|error| Failure::usage(format!("--{}: {error}", name.replace('_', "-"))))?;
    }
    options.mask = extras.get("key_file", &args.key_file).map(|path| crate::mask::read_key(&path)).transpose()?;

    let log = tracing_subscriber::fmt()
        .log_internal_errors(false)
        .with_writer(std::io::stderr)
        .with_target(false)
        .with_ansi(false);
    match extras.get("log_format", &args.log_format).as_deref() {
        None | Some("text") => log.init(),
        Some("json") => {
            log.json().flatten_event(true).init();
            crate::output::log_errors();
        }
        Some(other) => return Err(Failure::usage(format!("--log-format: {other:?} is not allowed; use text or json"))),
    }
    Ok(tickflake_server::serve(&tickflake_stores::resolve(builder)?, &options)?)
}

#[cfg(not(feature = "server"))]
pub fn run(_: &Args, _: Settings) -> Result<(), Failure> {
    Err(Failure::left_out("the service", "server"))
}
