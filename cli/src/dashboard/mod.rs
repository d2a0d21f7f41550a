//! `quorate dashboard`: a read-only page on loopback. It asks the resources only while a browser
//! asks it.

mod matrix;
mod survey;
mod view;

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use http::{StatusCode, header};
use quorate_access::Location;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use crate::arguments::Dashboard;
use survey::Surveyor;

const SCRIPT: &str = include_str!("live.js");
/// Any number of tabs cost the cluster no more than two.
const REUSED_FOR: Duration = Duration::from_millis(500);
const REQUESTS_WAITING_MAX: usize = 64;

type Orders = mpsc::Sender<oneshot::Sender<String>>;

pub async fn serve(options: Dashboard, location: Location) -> Result<()> {
    for name in options.names.iter().filter(|_| !options.all_namespaces) {
        location.open(name).await?;
    }
    let finder = location.finder(options.all_namespaces).await?;
    finder.find().await?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).await;
    let listener = listener.with_context(|| {
        format!("could not listen on port {}; choose another with --port", options.port)
    })?;
    // Other users of this machine can reach loopback, and so can any site that the browser visits.
    let secret = crate::random_token()?;
    crate::print(format!("The dashboard is at http://{}/{secret}/\n", listener.local_addr()?))?;

    let (orders, inbox) = mpsc::channel(REQUESTS_WAITING_MAX);
    let script = async || ([(header::CONTENT_TYPE, "text/javascript")], SCRIPT);
    let routes = Router::new()
        .route(&format!("/{secret}/"), get(page))
        .route(&format!("/{secret}/live.js"), get(script))
        .fallback(async || {
            (StatusCode::NOT_FOUND, "Open the address that quorate dashboard printed.\n")
        })
        .with_state(orders);
    tokio::select! {
        ended = axum::serve(listener, routes) => Ok(ended?),
        () = keep_rendering(Surveyor::new(finder, options.names), inbox) => Ok(()),
    }
}

async fn keep_rendering(
    mut surveyor: Surveyor,
    mut inbox: mpsc::Receiver<oneshot::Sender<String>>,
) {
    let (mut page, mut fresh_until) = (String::new(), Instant::now());
    while let Some(reader) = inbox.recv().await {
        if Instant::now() >= fresh_until {
            page = view::render(&surveyor.survey().await);
            fresh_until = Instant::now() + REUSED_FOR;
        }
        let _ = reader.send(page.clone());
    }
}

async fn page(State(orders): State<Orders>) -> Result<impl IntoResponse, StatusCode> {
    let (reader, page) = oneshot::channel();
    orders.try_send(reader).map_err(|_| StatusCode::TOO_MANY_REQUESTS)?;
    let page = page.await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    Ok(([(header::CACHE_CONTROL, "no-store"), (header::X_FRAME_OPTIONS, "DENY")], Html(page)))
}
