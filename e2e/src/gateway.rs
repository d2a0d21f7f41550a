//! A client of etcd's JSON gateway.

use std::net::SocketAddr;

use anyhow::Result;
use bytes::Bytes;
use http::{Request, StatusCode, header};

use crate::http1::Http1;

pub struct Gateway(Http1);

impl Gateway {
    pub async fn connect(address: SocketAddr) -> Result<Self> {
        Http1::connect(address).await.map(Self)
    }

    /// `path` follows `/v3/`.
    pub async fn post(
        &mut self,
        path: &str,
        token: Option<&str>,
        body: Vec<u8>,
    ) -> Result<(StatusCode, Bytes)> {
        let mut request = Request::post(format!("/v3/{path}"));
        if let Some(token) = token {
            request = request.header(header::AUTHORIZATION, token);
        }
        let response = self.0.send(request, body.into()).await?;
        Ok((response.status(), response.into_body()))
    }
}
