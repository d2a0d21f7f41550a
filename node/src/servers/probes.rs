//! The probe port. Neither probe depends on a quorum: a member is not at fault for its peers.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tokio::net::TcpListener;

use super::{accept_each, serve_http};
use crate::role::Role;

const CONNECTIONS_MAX: usize = 256;

pub async fn serve_probes<R: Role>(role: Arc<R>, listener: TcpListener) {
    let routes = Router::new()
        .route("/livez", get(async || "ok\n"))
        .route("/readyz", get(readiness::<R>))
        .route("/metrics", get(metrics::<R>))
        .with_state(role);
    accept_each(listener, CONNECTIONS_MAX, |stream| serve_http(stream, routes.clone())).await;
}

async fn readiness<R: Role>(State(role): State<Arc<R>>) -> (StatusCode, String) {
    match role.obstacle().await {
        Some(obstacle) => (StatusCode::SERVICE_UNAVAILABLE, format!("{obstacle}\n")),
        None => (StatusCode::OK, "ok\n".into()),
    }
}

async fn metrics<R: Role>(State(role): State<Arc<R>>) -> Response {
    let text = role.render_metrics().await.expect("the metrics are well formed");
    ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response()
}
