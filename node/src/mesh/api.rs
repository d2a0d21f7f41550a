//! The mesh's client API: the member list, the links, and a stream of changes.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use futures::{FutureExt, StreamExt, stream};
use quorate_protocols::mesh::Mesh;
use serde::Serialize;
use serde_json::json;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use super::Watcher;
use super::journal::Journal;
use crate::servers::{ClientApi, Stream};

/// Tells a client that it has missed changes, and should read the list again.
const RESET: &str = r#"{"type":"Reset"}"#;

pub struct MeshApi(pub Arc<Watcher>);

#[derive(Clone)]
struct Connection {
    watcher: Arc<Watcher>,
    shutdown: CancellationToken,
}

impl ClientApi for MeshApi {
    async fn serve(&self, stream: Stream, shutdown: CancellationToken) {
        let routes = Router::new()
            .route("/v1/members", get(|State(it): State<Connection>| it.look(Mesh::members)))
            .route("/v1/links", get(|State(it): State<Connection>| it.look(Mesh::links)))
            .route("/v1/events", get(events))
            .fallback(async || {
                let message = "no such path; try /v1/members, /v1/links or /v1/events";
                problem(StatusCode::NOT_FOUND, "UnknownPath", message)
            })
            .method_not_allowed_fallback(async || {
                problem(
                    StatusCode::METHOD_NOT_ALLOWED,
                    "MethodNotAllowed",
                    "this path takes only GET",
                )
            })
            .with_state(Connection { watcher: self.0.clone(), shutdown: shutdown.clone() });
        let handle = |request| routes.clone().oneshot(request).map(|Ok(response)| response);
        quorate_api::serve_connection(stream, shutdown, handle).await;
    }
}

impl Connection {
    async fn look<T: Serialize + Send + 'static>(self, view: fn(&Mesh) -> T) -> Response {
        match self
            .watcher
            .ask(move |work| work.is_serving.then(|| view(&work.mesh)))
            .await
            .flatten()
        {
            Some(seen) => Json(seen).into_response(),
            None => {
                let message = "this member does not know the state of the mesh; try another";
                let problem = problem(StatusCode::SERVICE_UNAVAILABLE, "NotServing", message);
                ([(header::RETRY_AFTER, "1")], problem).into_response()
            }
        }
    }
}

fn problem(status: StatusCode, name: &str, message: &str) -> Response {
    (status, Json(json!({"error": name, "message": message}))).into_response()
}

async fn events(State(connection): State<Connection>, headers: HeaderMap) -> Response {
    let journal = connection.watcher.journal.subscribe();
    let (opening, seen) = {
        let journal = journal.borrow();
        let last_id = headers.get("last-event-id").map(|id| id.to_str().unwrap_or_default());
        match last_id.map(|id| journal.number_of(id)) {
            Some(None) => (reset(&journal), journal.count),
            // An id with no data lets a client resume that has had no event yet.
            resumed => {
                let seen = resumed.flatten().unwrap_or(journal.count);
                (Event::default().id(journal.id(seen)), seen)
            }
        }
    };
    let events = stream::iter([opening]).chain(stream::unfold((journal, seen), next_event));
    let events = events.map(Ok::<_, Infallible>).take_until(connection.shutdown.cancelled_owned());
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}

type Cursor = (watch::Receiver<Journal>, u64);

async fn next_event((mut receiver, seen): Cursor) -> Option<(Event, Cursor)> {
    let journal = receiver.wait_for(|journal| journal.count > seen).await.ok()?;
    let (event, seen) = match journal.get(seen + 1) {
        Some(json) => (Event::default().id(journal.id(seen + 1)).data(json), seen + 1),
        None => (reset(&journal), journal.count),
    };
    drop(journal);
    Some((event, (receiver, seen)))
}

fn reset(journal: &Journal) -> Event {
    Event::default().id(journal.id(journal.count)).data(RESET)
}
