//! The probe port. Neither probe depends on a quorum: a member is not at fault for its peers.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use quorate_api::Cluster;
use quorate_services::StateMachine;
use tokio::net::TcpListener;

use super::{accept_each, serve_http};
use crate::node::Node;

const CONNECTIONS_MAX: usize = 256;

pub async fn serve_probes<S: StateMachine>(node: Arc<Node<S>>, listener: TcpListener) {
    let routes = Router::new()
        .route("/livez", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .with_state(node);
    accept_each(listener, CONNECTIONS_MAX, |stream| serve_http(stream, routes.clone())).await;
}

async fn readiness<S: StateMachine>(
    State(node): State<Arc<Node<S>>>,
) -> (StatusCode, &'static str) {
    let obstacle = match node.view() {
        None => "it has no usable state\n",
        Some(view) if view.is_stopping => "it is stopping\n",
        Some(view) if !view.membership.is_voter(node.me()) => "it has no vote\n",
        Some(view) if !view.status.caught_up => "it has not caught up\n",
        Some(_) => return (StatusCode::OK, "ok\n"),
    };
    (StatusCode::SERVICE_UNAVAILABLE, obstacle)
}

async fn metrics<S: StateMachine>(State(node): State<Arc<Node<S>>>) -> Response {
    ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], node.metrics().await).into_response()
}
