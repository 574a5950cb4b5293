//! Settings as text: one parser for flags, the environment and files.

use std::{env, ops::RangeInclusive, sync::Arc};

use super::{Builder, ClockFault, NodeSource, builder::StoreChoice};
use crate::{
    Directory, Error, Layout, Memory, Result, Store, error::quoted, platform::path_in_url, store::check_name,
    time::parse_duration,
};

pub(crate) const MAX_WORKER: u64 = (1 << 48) - 1;

impl Builder {
    /// The names that [`Builder::set`] takes, in the order in which to apply one source's values.
    pub const SETTINGS: &[&str] = &[
        "layout",
        "epoch",
        "tick",
        "store",
        "namespace",
        "node",
        "nodes",
        "node_from",
        "hold",
        "window",
        "max_wait",
        "claim_wait",
        "max_lead",
        "max_lag",
        "max_skew",
        "on_clock_fault",
        "spread",
        "flake_worker",
        "max_downtime",
    ];

    /// Sets one of [`Builder::SETTINGS`] from text, replacing its earlier value.
    ///
    /// ```
    /// let builder = tickflake::Generator::builder().set("layout", "twitter")?.set("node", "datacenter=3")?;
    /// assert!(builder.set("window", "6").unwrap_err().to_string().contains("with a unit"));
    /// # Ok::<(), tickflake::Error>(())
    /// ```
    pub fn set(self, name: &str, value: &str) -> Result<Self> {
        let value = value.trim();
        Ok(match name {
            "layout" => Self {
                epoch: self.epoch.filter(|_| !has_option(value, "epoch")),
                tick: self.tick.filter(|_| !has_option(value, "tick")),
                ..self.layout(value.parse()?)
            },
            "epoch" => Self { epoch: Some(Layout::parse_epoch(value)?), ..self },
            "tick" => Self { tick: Some(parse_duration(value)?), ..self },
            "store" => Self { store: Some(StoreChoice::Url(value.to_owned())), ..self },
            "namespace" => self.namespace(check_name(value)?),
            "node" => self.set_node(value)?,
            "nodes" => self.nodes(parse_range(value)?),
            "node_from" => self.node_from(choose(
                value,
                &[("ordinal", NodeSource::Ordinal), ("ip", NodeSource::Ip), ("hostname", NodeSource::Hostname)],
            )?),
            "hold" => self.hold(value.parse().map_err(|_| {
                Error::invalid(format!("{} is not a count of node numbers; give a whole number from 1", quoted(value)))
            })?),
            "window" => self.window(parse_duration(value)?),
            "max_wait" => self.max_wait(parse_duration(value)?),
            "claim_wait" => self.claim_wait(parse_duration(value)?),
            "max_lead" => self.max_lead(parse_duration(value)?),
            "max_lag" => self.max_lag(parse_duration(value)?),
            "max_skew" => self.max_skew(parse_duration(value)?),
            "on_clock_fault" => self.on_clock_fault(choose(
                value,
                &[("continue", ClockFault::Continue), ("wait", ClockFault::Wait), ("fail", ClockFault::Fail)],
            )?),
            "spread" => self.spread(choose(value, &[("true", true), ("false", false), ("1", true), ("0", false)])?),
            "flake_worker" => self.flake_worker(parse_worker(value)?),
            "max_downtime" => self.max_downtime(parse_duration(value)?),
            _ => {
                let known = Self::SETTINGS.join(", ");
                return Err(Error::invalid(format!("{} is not a setting; use one of {known}", quoted(name))));
            }
        })
    }

    /// Applies each setting that has a variable, such as `TICKFLAKE_MAX_WAIT` for `max_wait`.
    /// Empty and unknown variables are ignored.
    ///
    /// Only the command line reads the file in `TICKFLAKE_CONFIG`. While that is set, a store has to be given.
    pub fn with_env(self) -> Result<Self> {
        self.noting_unread_file().with_variables()
    }

    pub(crate) fn noting_unread_file(self) -> Self {
        Self { has_unread_file: env::var_os("TICKFLAKE_CONFIG").is_some_and(|path| !path.is_empty()), ..self }
    }

    pub(crate) fn with_variables(self) -> Result<Self> {
        Self::SETTINGS.iter().try_fold(self, |builder, name| {
            let variable = format!("TICKFLAKE_{}", name.to_ascii_uppercase());
            match env::var(&variable) {
                Ok(value) if !value.trim().is_empty() => builder.set(name, &value).map_err(|e| e.context(variable)),
                Err(env::VarError::NotUnicode(_)) => Err(Error::invalid(format!("{variable} must be UTF-8 text"))),
                _ => Ok(builder),
            }
        })
    }

    fn set_node(self, value: &str) -> Result<Self> {
        let mut builder = Self { node: None, node_fields: Vec::new(), ..self };
        for item in value.split(',') {
            builder = match item.split_once('=').map(|(field, number)| (field.trim(), number)) {
                Some((field, number)) if builder.node_fields.iter().all(|(earlier, _)| earlier != field) => {
                    builder.node_field(field, parse_node(number)?)
                }
                None if builder.node.is_none() => builder.node(parse_node(item)?),
                _ => {
                    return Err(Error::invalid(format!(
                        "{} pins the same thing twice; give one number, or FIELD=N once per field, or use nodes \
                         for a range",
                        quoted(value)
                    )));
                }
            };
        }
        Ok(builder)
    }
}

fn has_option(layout: &str, option: &str) -> bool {
    layout.split(',').filter_map(|item| item.split_once('=')).any(|(name, _)| name.trim() == option)
}

fn parse_node(text: &str) -> Result<u64> {
    text.trim().parse().map_err(|_| {
        Error::invalid(format!(
            "{} is not a node number; give a whole number from 0 to the layout's largest (0 to 1023 on the default \
             layout)",
            quoted(text)
        ))
    })
}

/// Twelve digits are hex, as in a MAC address and as `inspect` shows them.
fn parse_worker(text: &str) -> Result<u64> {
    let bare = text.replace([':', '-'], "");
    let is_address = bare.len() == 12 && matches!(text.len(), 12 | 17);
    let number = match text.strip_prefix("0x").or(is_address.then_some(&bare)) {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => text.parse(),
    };
    number.ok().filter(|&worker| worker <= MAX_WORKER).ok_or_else(|| {
        Error::invalid(format!(
            "{} is not a worker; give a MAC address, 12 hex digits, or 0 to {MAX_WORKER}",
            quoted(text)
        ))
    })
}

fn parse_range(text: &str) -> Result<RangeInclusive<u64>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (parse_node(first), parse_node(last)) {
        (Ok(first), Ok(last)) => Ok(first..=last),
        _ => Err(Error::invalid(format!("{} is not a range; give FIRST-LAST from 0 up, such as 0-511", quoted(text)))),
    }
}

fn choose<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
        Error::invalid(format!("{} is not allowed; use one of {}", quoted(text), names.join(", ")))
    })
}

impl StoreChoice {
    pub(crate) fn open(&self) -> Result<Arc<dyn Store>> {
        let url = match self {
            Self::Open(store) => return Ok(store.clone()),
            Self::Url(url) => url,
        };
        // Beyond its scheme, a URL that is not understood may hold a password.
        let refuse = |problem: &str| Err(Error::invalid(format!("{problem}; use file:///DIR or memory:")));
        match url.split_once(':') {
            Some(("memory", "" | "//")) => Ok(Arc::new(Memory::new())),
            Some(("memory", _)) => refuse("a memory store takes no path and no options"),
            Some(("file", rest)) if rest.contains('?') => refuse("a directory store takes no options after `?`"),
            Some(("file", rest)) => {
                Ok(Arc::new(Directory::open(path_in_url(rest.strip_prefix("//").unwrap_or(rest))?)?))
            }
            Some((scheme, rest)) if rest.starts_with("//") => {
                refuse(&format!("a {} store has to be opened with the tickflake-stores crate", quoted(scheme)))
            }
            _ if url.contains([':', '@', '=']) => refuse("the store is not a URL"),
            _ => refuse(&format!("store {} is not a URL", quoted(url))),
        }
    }
}
