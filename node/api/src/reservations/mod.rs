//! The client port of the reservation service: `soap` and `json`, both over one `desk`.

mod desk;
mod json;
mod soap;
mod wording;

use std::sync::Arc;

use http::{Request, Response};
use hyper::body::Incoming;
use quorate_services::reservations::Reservations;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

use crate::body::Body;
use crate::{Backend, connection};
use desk::{Desk, Visitor};

pub struct ReservationApi<B>(Arc<Desk<B>>);

impl<B: Backend<Reservations>> ReservationApi<B> {
    pub fn new(backend: Arc<B>) -> Self {
        Self(Arc::new(Desk::new(backend)))
    }

    /// `name` is from the client's verified certificate.
    pub async fn serve_connection<IO: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
        &self,
        io: IO,
        is_secure: bool,
        name: Option<String>,
        shutdown: CancellationToken,
    ) {
        let visitor = Arc::new(Visitor { desk: self.0.clone(), is_secure, name });
        connection::serve(io, shutdown, move |request| handle(visitor.clone(), request)).await;
    }
}

async fn handle<B: Backend<Reservations>>(
    visitor: Arc<Visitor<B>>,
    request: Request<Incoming>,
) -> Response<Body> {
    if request.uri().path().trim_end_matches('/') == soap::PATH {
        soap::handle(&visitor, request).await
    } else {
        json::handle(&visitor, request).await
    }
}
