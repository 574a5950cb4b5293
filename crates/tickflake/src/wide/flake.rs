//! Boundary's flake. Its time and sequence come from an ordinary generator with one node number,
//! in a namespace for each worker. That guards restarts, and admits one process at a time.

use std::time::Duration;

use super::{WideId, WideKind};
use crate::{
    Builder, Directory, Error, ErrorKind, Generator, Id, Result, Scope, Timestamp,
    config::{MAX_WORKER, replicated_platform},
    generator::{Host, System},
    namespace::Namespace,
    time::{duration, friendly},
};

const LAYOUT: &str = "time:48,sequence:16,epoch=1970-01-01";

pub(super) struct Flake {
    generator: Generator,
    worker: u64,
}

impl Flake {
    pub fn start(settings: &Builder) -> Result<Self> {
        let home = Namespace::open(settings)?.for_any_layout();
        let (scope, now) = (home.store().scope(), System::new(settings.clock.clone())?.now());
        let worker = choose_worker(settings, scope)?;
        let guard = Builder {
            layout: Some(LAYOUT.parse()?),
            namespace: Some(format!("flake128-{worker:012x}")),
            node: Some(0),
            store: settings.store.clone(),
            window: settings.window,
            max_wait: settings.max_wait,
            claim_wait: settings.claim_wait,
            max_skew: settings.max_skew,
            on_clock_fault: settings.on_clock_fault,
            clock: settings.clock.clone(),
            ..Builder::default()
        };
        let mut guard = if guard.store.is_some() { guard } else { guard.store(Directory::for_this_user()?) };

        // The namespace that `init` made vouches that the store was not wiped.
        let (vouching, stored) = (home.read_if_required()?, Namespace::open(&guard)?.read(&guard)?);
        check_fence(home.fence_end(vouching.as_ref())?, now)?;
        if let Some(record) = &vouching {
            // Its fence covers only windows within its own caps.
            let caps = guard.caps(stored.as_ref().map_or(record.caps, |(_, own)| own.caps))?;
            guard = guard.window(caps.window.min(record.caps.window)).max_skew(caps.max_skew.min(record.caps.max_skew));
        }
        if stored.is_some() {
            check_downtime(&guard, settings.max_downtime, now)?;
        } else if scope == Scope::Network {
            guard.init()?;
        } else if settings.store.is_none() {
            tracing::warn!(
                "worker {worker:012x} is guarded in {}, so only against this user's processes",
                home.store()
            );
        }
        let generator = guard.build().map_err(|error| error.context(format_args!("worker {worker:012x}")))?;
        Ok(Self { generator, worker })
    }

    pub fn next_id(&self) -> Result<WideId> {
        self.generator.next_id().map(|id| self.widen(id))
    }

    pub async fn fill(&self, ids: &mut [WideId]) -> Result<()> {
        let mut narrow = vec![Id::default(); ids.len()];
        self.generator.fill_async(&mut narrow).await?;
        ids.iter_mut().zip(narrow).for_each(|(wide, id)| *wide = self.widen(id));
        Ok(())
    }

    pub fn close(&self) -> Result<()> {
        self.generator.close()
    }

    fn widen(&self, id: Id) -> WideId {
        let (time, sequence) = (id.as_u64() >> 16, id.as_u64() & 0xffff);
        WideId::new(WideKind::Flake128, u128::from(time) << 64 | u128::from(self.worker << 16 | sequence))
    }
}

fn choose_worker(settings: &Builder, scope: Scope) -> Result<u64> {
    let refuse =
        |reason: &str| Err(Error::invalid(format!("{reason}; give each process its own worker (--flake-worker)")));
    match (settings.flake_worker, scope, replicated_platform()) {
        (Some(worker @ ..=MAX_WORKER), ..) => Ok(worker),
        (Some(worker), ..) => refuse(&format!("worker {worker} is out of range: 0 to {MAX_WORKER} fit in 48 bits")),
        (None, Scope::Process, _) => refuse("a memory store cannot see other processes with this MAC address"),
        (None, Scope::Host, Some((platform, variable))) => refuse(&format!(
            "this is {platform} ({variable} is set), where replicas can have the same MAC address, and so repeat IDs \
             unless they share a store"
        )),
        _ => match mac_address::get_mac_address() {
            Ok(Some(address)) => Ok(address.bytes().into_iter().fold(0, |worker, byte| worker << 8 | u64::from(byte))),
            _ => refuse("this host has no MAC address"),
        },
    }
}

fn check_fence(resumes: Option<Timestamp>, now: Timestamp) -> Result<()> {
    let Some(resumes) = resumes.filter(|&resumes| resumes > now) else { return Ok(()) };
    let error = Error::new(ErrorKind::NotReady, format!("the store is fenced; try again at {resumes}"));
    Err(error.with_retry_after(duration(resumes.nanos() - now.nanos())))
}

fn check_downtime(guard: &Builder, max_downtime: Option<Duration>, now: Timestamp) -> Result<()> {
    let Some(max_downtime) = max_downtime else { return Ok(()) };
    let Some(last_run) = guard.survey()?.nodes.first().map(|node| node.until) else { return Ok(()) };
    if duration(now.nanos() - last_run.nanos()) <= max_downtime {
        return Ok(());
    }
    let message = format!(
        "the clock reads {now}, more than max_downtime ({}) after this worker's last run at {last_run}; correct the \
         clock, or if it is right, run once without max_downtime",
        friendly(max_downtime)
    );
    Err(Error::new(ErrorKind::Clock, message))
}
