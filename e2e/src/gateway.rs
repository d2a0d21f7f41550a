//! A client of etcd's JSON gateway, on one HTTP/1.1 connection.

use std::net::SocketAddr;

use anyhow::Result;
use bytes::Bytes;
use http::{Request, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

pub struct Gateway(SendRequest<Full<Bytes>>);

impl Gateway {
    pub async fn connect(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let (requests, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(Self(requests))
    }

    /// `path` follows `/v3/`.
    pub async fn post(
        &mut self,
        path: &str,
        token: Option<&str>,
        body: Vec<u8>,
    ) -> Result<(StatusCode, Bytes)> {
        let mut request = Request::post(format!("/v3/{path}")).header(header::HOST, "localhost");
        if let Some(token) = token {
            request = request.header(header::AUTHORIZATION, token);
        }
        self.0.ready().await?;
        let response = self.0.send_request(request.body(body.into())?).await?;
        Ok((response.status(), response.collect().await?.to_bytes()))
    }
}
