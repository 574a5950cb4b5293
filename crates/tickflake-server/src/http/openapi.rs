//! The OpenAPI spec: the routes' attributes, fitted to what this server offers.
#![expect(dead_code, reason = "these types describe JSON that is written elsewhere")]

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tickflake::WideKind;
use utoipa::{IntoParams, IntoResponses, OpenApi, ToSchema};

use super::{Problem, is_public, routes};
use crate::service::{Kind, Service};

#[derive(OpenApi)]
#[openapi(
    info(title = "tickflake", description = "Unique IDs. They are strings, which no JSON parser rounds."),
    paths(
        routes::id,
        routes::ids,
        routes::sequence,
        routes::inspect,
        routes::mask,
        routes::unmask,
        routes::layout,
        routes::status,
        routes::healthz,
        routes::readyz,
        routes::metrics
    ),
    components(schemas(Problem))
)]
struct Spec;

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Choice {
    /// Default: snowflake
    kind: Option<String>,
    /// The value of the layout's shard field, for the kinds snowflake and masked
    shard: Option<u64>,
}

#[derive(IntoResponses)]
pub(super) enum Refused {
    /// The caller's mistake
    #[response(status = "4XX", content_type = "application/problem+json")]
    Mistake(Problem<'static>),
    /// Try again, here or on another replica
    #[response(status = 503, content_type = "application/problem+json", headers(("Retry-After" = u32, description = "Seconds")))]
    Unavailable(Problem<'static>),
}

#[derive(ToSchema)]
pub(super) struct OneId {
    #[schema(example = "1635974121380065285")]
    id: String,
}

#[derive(ToSchema)]
pub(super) struct ManyIds {
    ids: Vec<String>,
}

/// A number, or a string if it is hex or if JavaScript would round it
#[derive(ToSchema, serde::Serialize)]
#[serde(untagged)]
pub(crate) enum Exact {
    Number(u64),
    Text(String),
}

#[derive(ToSchema)]
pub(super) struct Inspection {
    id: String,
    /// Only for IDs wider than 64 bits
    kind: Option<String>,
    /// RFC 3339, or null if the ID shows no exact time
    #[schema(required)]
    time: Option<String>,
    #[schema(required)]
    unix_ms: Option<i64>,
    /// With `latest`, the interval of an ID that floating point has damaged
    earliest: Option<String>,
    latest: Option<String>,
    fields: BTreeMap<String, Exact>,
    /// Why the result should not be taken at face value
    note: Option<String>,
}

#[derive(ToSchema)]
pub(super) struct Layout {
    layout: String,
    #[schema(required)]
    preset: Option<String>,
    fields: Vec<Field>,
    epoch: String,
    tick_ms: u64,
    /// Per node number
    ids_per_second: f64,
    node_count: Exact,
    end: String,
}

#[derive(ToSchema)]
struct Field {
    name: String,
    bits: u32,
    shift: u32,
}

pub(super) fn spec(service: &Service, wants_token: bool) -> String {
    let mut spec = serde_json::to_value(Spec::openapi()).expect("a spec is plain data");
    let paths = spec["paths"].as_object_mut().expect("a spec has paths");
    paths.retain(|path, _| service.mask().is_ok() || !path.contains("mask/"));
    for (path, methods) in paths {
        for (method, operation) in methods.as_object_mut().into_iter().flatten() {
            operation["operationId"] =
                format!("{method}_{}", operation["operationId"].as_str().unwrap_or_default()).into();
            operation["tags"] = json!([if path.starts_with("/v1") { "ids" } else { "operations" }]);
            if wants_token && !is_public(path) {
                operation["security"] = json!([{ "token": [] }]);
            }
            if let Some(parameters) = operation.get_mut("parameters").and_then(Value::as_array_mut) {
                parameters.retain_mut(|parameter| fit(parameter, path, service));
            }
        }
    }
    if wants_token {
        spec["components"]["securitySchemes"] = json!({ "token": { "type": "http", "scheme": "bearer" } });
    }
    spec.to_string()
}

/// False if this server has no use for the parameter.
fn fit(parameter: &mut Value, path: &str, service: &Service) -> bool {
    let readable = WideKind::ALL.iter().map(|&kind| Kind::Wide(kind)).chain([Kind::Snowflake]);
    let one_of =
        |kinds: Vec<Kind>| json!({ "type": "string", "enum": kinds.into_iter().map(Kind::name).collect::<Vec<_>>() });
    parameter["schema"] = match (parameter["name"].as_str(), service.generator.layout().field("shard")) {
        (Some("kind"), _) if path.contains("inspect") => one_of(readable.collect()),
        (Some("kind"), _) => one_of(service.kinds().collect()),
        (Some("shard"), Some(field)) => json!({ "type": "integer", "minimum": 0, "maximum": field.max() }),
        (name, _) => return name != Some("shard"),
    };
    true
}
