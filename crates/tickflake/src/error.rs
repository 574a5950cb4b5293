use std::{fmt, sync::Arc, time::Duration};

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, what is allowed and what to do next.
#[derive(Clone)]
pub struct Error(Arc<Details>);

struct Details {
    kind: ErrorKind,
    message: String,
    retry_after: Option<Duration>,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A value or a setting is not allowed.
    InvalidInput,
    /// The namespace does not exist, or its record contradicts the settings.
    Namespace,
    /// The store could not be read or written.
    Store,
    /// A stored record is damaged, has a newer format, or has lost an acknowledged write.
    Corrupt,
    /// Every allowed node number is held by another generator.
    NoFreeNode,
    /// The generator does not own the current tick yet.
    NotReady,
    /// The current tick has no IDs left.
    TickExhausted,
    /// The clock stepped back, or disagrees with the store's.
    Clock,
    /// The layout has no ticks left.
    LayoutEnded,
    /// The generator was closed.
    Closed,
    /// There is no sequence of that name.
    NotFound,
    /// A sequence or a ticket server has reached the largest value that it can issue.
    Overflow,
    /// No tickflake server gave an answer.
    Service,
    /// The operating system refused a thread, memory or random bytes.
    System,
}

impl Error {
    /// An error that retrying will not cure. For implementations of [`Store`](crate::Store).
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Details { kind, message: message.into(), retry_after: None }))
    }

    /// Marks the error as one that may pass after `delay`.
    #[must_use]
    pub fn with_retry_after(self, delay: Duration) -> Self {
        let message = self.0.message.clone();
        Self(Arc::new(Details { kind: self.0.kind, message, retry_after: Some(delay) }))
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// When the same call is worth making again, or `None` if something must be changed first.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn context(self, what: impl fmt::Display) -> Self {
        Self(Arc::new(Details { message: format!("{what}: {self}"), ..*self.0 }))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

impl std::error::Error for Error {}

/// A caller's text for a message: escaped, and cut short so that it cannot flood a log.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(100) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}
