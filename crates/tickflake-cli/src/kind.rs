use tickflake::WideKind;

/// The value of `--kind`.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    Snowflake,
    Uuid7,
    Uuid4,
    Ulid,
    Ksuid,
    Flake128,
}

impl Kind {
    pub fn wide(self) -> Option<WideKind> {
        Some(match self {
            Self::Snowflake => return None,
            Self::Uuid7 => WideKind::Uuid7,
            Self::Uuid4 => WideKind::Uuid4,
            Self::Ulid => WideKind::Ulid,
            Self::Ksuid => WideKind::Ksuid,
            Self::Flake128 => WideKind::Flake128,
        })
    }
}
