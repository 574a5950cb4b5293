use std::{error::Error as StdError, fmt::Display, io, iter, time::Duration};

use tickflake::{Error, ErrorKind};

pub type Outcome<T> = Result<T, Fault>;

/// Why a call to a store failed. The text must hold no secret.
#[derive(Debug)]
pub struct Fault {
    pub message: String,
    /// Whether trying again, unchanged, could help.
    pub passing: bool,
}

impl Fault {
    pub fn passing(cause: impl Display) -> Self {
        Self { message: format!("{cause}; check that it is up and reachable"), passing: true }
    }

    /// `message` ends with the fix.
    pub fn lasting(message: impl Display) -> Self {
        Self { message: message.to_string(), passing: false }
    }

    pub fn timed_out() -> Self {
        Self::passing("timed out")
    }

    /// The store refused the credentials, or what they were used for.
    pub fn denied(cause: impl Display) -> Self {
        Self::lasting(format_args!("{cause}; check the credentials and their privileges"))
    }

    /// A failure of the connection itself, with all its causes.
    pub fn transport(error: &(dyn StdError + 'static)) -> Self {
        let causes = iter::successors(Some(error), |&error| {
            match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
                Some(inner) => Some(inner),
                None => error.source(),
            }
        });
        if let Some(tls) = causes.clone().find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
            return Self::lasting(format_args!(
                "TLS failed: {tls}; check that the port speaks TLS, and the CA and certificates"
            ));
        }
        let mut message = error.to_string();
        for cause in causes.map(ToString::to_string) {
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self::passing(message)
    }

    pub fn into_error(self, store: &str) -> Error {
        let error = Error::new(ErrorKind::Store, format!("{store}: {}", self.message));
        if self.passing { error.with_retry_after(Duration::from_secs(1)) } else { error }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::transport(&error)
    }
}
