//! One Lease object per record, which sits in an annotation. Nothing expires a Lease.

mod access;
mod plugin;

use std::{
    slice,
    time::{Duration, SystemTime},
};

use access::Access;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    Method, Request, StatusCode,
    body::Bytes,
    client::conn::http1::{self, SendRequest},
    header,
};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tickflake::{Entry, Key, Result, Swap};

use crate::network::{Backend, Connection, Endpoint, Fault, Outcome, Url};

const NAMESPACE_LABEL: &str = "tickflake-namespace";
const RECORD_ANNOTATION: &str = "tickflake-record";
const MAX_REPLY_BYTES: usize = 128 << 20;

pub(crate) struct Kubernetes {
    access: Access,
    leases: String,
}

impl Backend for Kubernetes {
    type Connection = Session;

    const UNCHECKED: Option<&str> = Some("an etcd with fsync on (the default)");

    fn configure(url: &mut Url) -> Result<Self> {
        let (kubeconfig, context) = (url.take(&["kubeconfig"]), url.take(&["context"]));
        url.check_all_taken()?;
        let namespace = url
            .bare_name()
            .ok_or_else(|| url.refuse("only a Kubernetes namespace goes here; write k8s://NAMESPACE"))?;
        let access = Access::find(kubeconfig, context).map_err(|problem| url.refuse(problem))?;
        Ok(Self {
            leases: format!("{}/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases", access.base_path),
            access,
        })
    }

    fn endpoints(&self) -> &[Endpoint] {
        slice::from_ref(&self.access.endpoint)
    }

    async fn connect(&self, endpoint: &Endpoint) -> Outcome<Session> {
        let (tls, token) = self.access.credentials().await?;
        let stream = TokioIo::new(endpoint.connect(tls.as_ref(), Some("http/1.1")).await?);
        let (sender, driver) = http1::handshake(stream).await.map_err(|cause| Fault::transport(&cause))?;
        tokio::spawn(driver);
        Ok(Session { sender, host: endpoint.to_string(), leases: self.leases.clone(), token, date: None })
    }
}

pub(crate) struct Session {
    sender: SendRequest<Full<Bytes>>,
    host: String,
    leases: String,
    token: Option<String>,
    /// From the last reply.
    date: Option<SystemTime>,
}

/// A namespace has no dots, and a record's name has them only for underscores, so no two keys share a Lease.
fn lease_name(key: Key<'_>) -> Outcome<String> {
    let is_label = |name: &str| !name.contains('_') && !name.starts_with('-') && !name.ends_with('-');
    match [key.namespace].into_iter().chain(key.name.split('_')).find(|name| !is_label(name)) {
        Some(name) => Err(Fault::lasting(format_args!(
            "Kubernetes cannot store the name {name:?}; use a-z, 0-9 and inner dashes"
        ))),
        None => Ok(format!("tickflake.{}.{}", key.namespace, key.name.replace('_', "."))),
    }
}

fn entry(lease: &Value) -> Entry {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let metadata = &lease["metadata"];
    Entry::new(
        text(&metadata["annotations"][RECORD_ANNOTATION]),
        format!("{}/{}", text(&metadata["uid"]), text(&metadata["resourceVersion"])),
    )
}

impl Session {
    /// The object, or `None` if the reply has the status `absent`.
    async fn call(
        &mut self,
        method: Method,
        suffix: &str,
        body: Option<Value>,
        absent: &[StatusCode],
    ) -> Outcome<Option<Value>> {
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}{suffix}", self.leases))
            .header(header::HOST, &self.host)
            .header(header::USER_AGENT, "tickflake")
            .header(header::CONTENT_TYPE, "application/json");
        if let Some(token) = &self.token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {}", token.trim()));
        }
        let request = request.body(body.map_or_else(Full::default, |body| body.to_string().into()));
        let request = request.map_err(|_| {
            Fault::lasting("the token or the server's path has characters that HTTP forbids; correct it")
        })?;

        self.sender.ready().await.map_err(|cause| Fault::transport(&cause))?;
        let (head, body) =
            self.sender.send_request(request).await.map_err(|cause| Fault::transport(&cause))?.into_parts();
        let bytes =
            Limited::new(body, MAX_REPLY_BYTES).collect().await.map_err(|cause| Fault::transport(&*cause))?.to_bytes();
        self.date = head.headers.get(header::DATE).and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
        let object: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let cause =
            format!("{}: {}", head.status, object["message"].as_str().unwrap_or("not the reply of an API server"));
        match head.status {
            status if status.is_success() && object["metadata"].is_object() => Ok(Some(object)),
            status if absent.contains(&status) && object["kind"] == "Status" => Ok(None),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(Fault::denied(cause)),
            StatusCode::TOO_MANY_REQUESTS => Err(Fault::passing(cause)),
            status if status.is_client_error() => {
                Err(Fault::lasting(format_args!("{cause}; check the server and the Kubernetes namespace")))
            }
            _ => Err(Fault::passing(cause)),
        }
    }

    async fn lease(&mut self, name: &str) -> Outcome<Option<Value>> {
        self.call(Method::GET, &format!("/{name}"), None, &[StatusCode::NOT_FOUND]).await
    }
}

impl Connection for Session {
    async fn get(&mut self, key: Key<'_>) -> Outcome<Option<Entry>> {
        Ok(self.lease(&lease_name(key)?).await?.as_ref().map(entry))
    }

    async fn list(&mut self, namespace: &str) -> Outcome<Vec<(String, Entry)>> {
        let prefix = lease_name(Key::new(namespace, ""))?;
        let list = self
            .call(Method::GET, &format!("?labelSelector={NAMESPACE_LABEL}%3D{namespace}"), None, &[])
            .await?
            .unwrap_or_default();
        let record = |lease: &Value| {
            Some((lease["metadata"]["name"].as_str()?.strip_prefix(&prefix)?.replace('.', "_"), entry(lease)))
        };
        Ok(list["items"].as_array().into_iter().flatten().filter_map(record).collect())
    }

    async fn swap(&mut self, key: Key<'_>, expected: Option<&Entry>, value: &str) -> Outcome<Swap> {
        let name = lease_name(key)?;
        // Versions repeat after a restore, so the value is compared too.
        let current = if expected.is_some() { self.lease(&name).await? } else { None };
        if current.as_ref().map(entry).as_ref() != expected {
            return Ok(Swap::Conflict);
        }
        let mut lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": { "name": name, "labels": { NAMESPACE_LABEL: key.namespace }, "annotations": { RECORD_ANNOTATION: value } },
        });
        let stored = match current {
            None => self.call(Method::POST, "", Some(lease), &[StatusCode::CONFLICT]).await?,
            Some(current) => {
                // Without the uid, an update would bring a deleted Lease back.
                for field in ["uid", "resourceVersion"] {
                    lease["metadata"][field] = current["metadata"][field].clone();
                }
                self.call(Method::PUT, &format!("/{name}"), Some(lease), &[StatusCode::CONFLICT, StatusCode::NOT_FOUND])
                    .await?
            }
        };
        Ok(stored.map_or(Swap::Conflict, |lease| Swap::Stored(entry(&lease))))
    }

    async fn clock(&mut self) -> Outcome<Option<SystemTime>> {
        self.lease("tickflake").await?;
        // The header counts whole seconds.
        Ok(self.date.map(|date| date + Duration::from_millis(500)))
    }
}
