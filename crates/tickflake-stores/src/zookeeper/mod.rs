//! One persistent znode per record. Reads may be stale; a versioned `setData` is the authority.

mod wire;

use tickflake::{Entry, Key, Result, Swap};
use wire::{Fields, Reply, Wire};

use crate::network::{Backend, Connection, Endpoint, Fault, Outcome, Tls, Url};

/// Requests in flight while listing: few enough that neither side's buffer fills.
const PIPELINE: usize = 64;
const ALL_PERMISSIONS: i32 = 31;
const PERSISTENT: i32 = 0;

pub(crate) struct ZooKeeper {
    endpoints: Vec<Endpoint>,
    root: String,
    login: Option<(String, String)>,
    tls: Option<Tls>,
}

impl Backend for ZooKeeper {
    type Connection = Session;

    const UNCHECKED: Option<&str> = Some("forceSync on (the default)");

    fn configure(url: &mut Url) -> Result<Self> {
        let root = url.root();
        Ok(Self { endpoints: url.endpoints(2181), root, login: url.take_login()?, tls: Tls::configure(url, false)? })
    }

    fn endpoints(&self) -> &[Endpoint] {
        &self.endpoints
    }

    async fn connect(&self, endpoint: &Endpoint) -> Outcome<Session> {
        let mut wire = Wire::open(endpoint.connect(self.tls.as_ref(), None).await?).await?;
        if let Some((user, password)) = &self.login {
            wire.call(wire::AUTH, Fields::default().int(0).text("digest").text(format!("{user}:{password}"))).await?;
        }
        Ok(Session { wire, root: self.root.clone(), is_private: self.login.is_some() })
    }
}

pub(crate) struct Session {
    wire: Wire,
    root: String,
    /// Whether new znodes are for this user alone.
    is_private: bool,
}

fn unwatched(path: &str) -> Fields {
    Fields::default().text(path).flag(false)
}

fn entry(reply: Reply) -> Outcome<Option<Entry>> {
    let Reply::Done(mut body) = reply else { return Ok(None) };
    Ok(Some(Entry::new(body.text()?, body.version()?.to_string())))
}

impl Session {
    fn path(&self, key: Key<'_>) -> String {
        format!("{}/{}/{}", self.root, key.namespace, key.name)
    }

    /// Lets this member catch up with the leader first, which makes a stale read rare.
    async fn read(&mut self, operation: i32, path: &str) -> Outcome<Reply> {
        self.wire.call(wire::SYNC, Fields::default().text(path)).await?;
        self.wire.call(operation, unwatched(path)).await
    }

    async fn create(&mut self, path: &str, value: &str) -> Outcome<Reply> {
        let (scheme, id) = if self.is_private { ("auth", "") } else { ("world", "anyone") };
        let acl = |fields: Fields| fields.int(1).int(ALL_PERMISSIONS).text(scheme).text(id);
        self.wire.call(wire::CREATE, acl(Fields::default().text(path).text(value)).int(PERSISTENT)).await
    }

    /// From the bottom up, since this user may have no rights above its own root.
    async fn create_with_parents(&mut self, path: &str, value: &str) -> Outcome<Reply> {
        let reply = self.create(path, value).await?;
        match path.rsplit_once('/') {
            Some((parent, _)) if matches!(reply, Reply::NoNode) && !parent.is_empty() => {
                Box::pin(self.create_with_parents(parent, "")).await?;
                self.create(path, value).await
            }
            _ => Ok(reply),
        }
    }
}

impl Connection for Session {
    async fn get(&mut self, key: Key<'_>) -> Outcome<Option<Entry>> {
        entry(self.read(wire::GET_DATA, &self.path(key)).await?)
    }

    async fn list(&mut self, namespace: &str) -> Outcome<Vec<(String, Entry)>> {
        let Reply::Done(mut body) = self.read(wire::GET_CHILDREN, &format!("{}/{namespace}", self.root)).await? else {
            return Ok(Vec::new());
        };
        let names: Vec<String> = (0..body.int()?).map(|_| body.text()).collect::<Outcome<_>>()?;
        let mut records = Vec::new();
        for batch in names.chunks(PIPELINE) {
            for name in batch {
                self.wire.send(wire::GET_DATA, unwatched(&self.path(Key::new(namespace, name)))).await?;
            }
            for name in batch {
                records.extend(entry(self.wire.receive().await?)?.map(|entry| (name.clone(), entry)));
            }
        }
        Ok(records)
    }

    async fn swap(&mut self, key: Key<'_>, expected: Option<&Entry>, value: &str) -> Outcome<Swap> {
        let path = self.path(key);
        let version = match expected {
            None => matches!(self.create_with_parents(&path, value).await?, Reply::Done(_)).then_some(0),
            // Versions repeat after a restore, or once a znode is deleted and made again.
            Some(expected) if self.get(key).await?.as_ref() != Some(expected) => None,
            Some(expected) => {
                // -1 would match any version.
                let version = expected.version.parse().ok().filter(|&version| version != -1);
                let version = version
                    .ok_or_else(|| Fault::lasting("the znode has run out of versions; use another node number"))?;
                match self.wire.call(wire::SET_DATA, Fields::default().text(path).text(value).int(version)).await? {
                    Reply::Done(mut body) => Some(body.version()?),
                    Reply::NoNode | Reply::Conflict => None,
                }
            }
        };
        Ok(version.map_or(Swap::Conflict, |version| Swap::Stored(Entry::new(value, version.to_string()))))
    }

    async fn close(mut self) {
        let _ = self.wire.call(wire::CLOSE, Fields::default()).await;
    }
}
