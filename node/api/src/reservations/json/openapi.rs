//! The OpenAPI 3.1 document.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::routes::{PAGE_ROWS_MAX, ROUTES, Route};
use crate::reservations::desk::{KEY_HEADER, SEQUENCE_HEADER};

const ERRORS: &str = "400: invalid input. 402: the budget is too small. 403: another office's or user's. \
                      404: no such vehicle or reservation. 409: it conflicts with the books. 422: the \
                      idempotency key was used for another request. 429: overloaded, and it did not \
                      run. 504: the outcome is unknown. 507: the service is full.";

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes what `Problem` writes")]
struct Error {
    /// A name for programs, such as DatesTaken.
    error: String,
    message: String,
}

pub fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|it| it.definitions_path = "/components/schemas".into());
    let (mut generator, mut paths) = (settings.into_generator(), json!({}));
    for route in &ROUTES {
        paths[route.path][route.method.to_lowercase()] = operation(route, &mut generator);
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Vehicle reservations", "version": "1"},
        "paths": paths,
        "components": {"schemas": generator.take_definitions(true)},
    })
}

fn operation(route: &Route, generator: &mut SchemaGenerator) -> Value {
    let content = |schema| json!({"application/json": {"schema": schema}});
    let string = json!({"type": "string"});
    let variables = route.path.split('/').filter_map(|it| it.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<Value> = variables
        .map(|name| json!({"name": name, "in": "path", "required": true, "schema": string}))
        .collect();
    parameters.extend(route.query.iter().map(|&name| {
        let limit = json!({"type": "integer", "minimum": 1, "maximum": PAGE_ROWS_MAX, "default": PAGE_ROWS_MAX});
        let schema = if name == "limit" { &limit } else { &string };
        json!({"name": name, "in": "query", "required": name == "type", "schema": schema})
    }));
    if route.method != "GET" {
        let description = "A request that repeats one of this user's keys gets the first answer, and does nothing";
        parameters.push(json!({"name": KEY_HEADER.as_str(), "in": "header", "description": description, "schema": string}));
    }

    let sequence = json!({"description": "The request's place in the order of all requests", "schema": {"type": "integer"}});
    let mut responses = json!({"default": {"description": ERRORS, "content": content(generator.subschema_for::<Error>())}});
    for (status, describe) in route.replies {
        responses[status.to_string()] = json!({
            "description": http::StatusCode::from_u16(*status).ok().and_then(|it| it.canonical_reason()),
            "headers": {SEQUENCE_HEADER.as_str(): sequence},
            "content": content(describe(generator)),
        });
    }
    let mut operation = json!({"operationId": route.id, "summary": route.summary, "parameters": parameters, "responses": responses});
    if let Some(describe) = route.body {
        operation["requestBody"] =
            json!({"required": true, "content": content(describe(generator))});
    }
    operation
}
