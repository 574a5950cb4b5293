//! Why a request gets no result, in the terms of HTTP and of gRPC.

use std::time::Duration;

use hyper::StatusCode;
use tickflake::{Error, ErrorKind};
use tonic::{Code, Status};

pub(crate) type Outcome<T> = Result<T, Refusal>;

#[derive(Debug)]
pub(crate) struct Refusal {
    pub status: StatusCode,
    code: Code,
    pub detail: String,
    pub retry_after: Option<Duration>,
}

impl Refusal {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let code = match status {
            StatusCode::UNAUTHORIZED => Code::Unauthenticated,
            StatusCode::NOT_FOUND => Code::NotFound,
            StatusCode::REQUEST_TIMEOUT => Code::DeadlineExceeded,
            StatusCode::PAYLOAD_TOO_LARGE => Code::ResourceExhausted,
            StatusCode::SERVICE_UNAVAILABLE => Code::Unavailable,
            _ => Code::InvalidArgument,
        };
        Self { status, code, detail: detail.into(), retry_after: None }
    }

    pub fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn unavailable(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    /// For an error that is no fault of the caller's, whatever its kind.
    pub fn ours(error: Error) -> Self {
        Self { retry_after: error.retry_after(), ..Self::unavailable(error.to_string()) }
    }

    pub fn stopping() -> Self {
        Self::unavailable("this replica is shutting down; use another")
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidInput => Self::bad_request(error.to_string()),
            ErrorKind::NotFound => Self::new(StatusCode::NOT_FOUND, error.to_string()),
            ErrorKind::Overflow => Self { code: Code::OutOfRange, ..Self::ours(error) },
            _ => Self::ours(error),
        }
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal.code, refusal.detail)
    }
}
