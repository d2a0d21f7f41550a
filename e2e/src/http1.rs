//! One HTTP/1.1 connection.

use std::net::SocketAddr;

use anyhow::Result;
use bytes::Bytes;
use http::{Response, header, request};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use quorate_access::Stream;
use tokio::net::TcpStream;

pub struct Http1(SendRequest<Full<Bytes>>);

impl Http1 {
    pub async fn connect(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Self::over(stream).await
    }

    pub async fn over(stream: impl Stream) -> Result<Self> {
        let (requests, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(Self(requests))
    }

    pub async fn send(&mut self, head: request::Builder, body: Bytes) -> Result<Response<Bytes>> {
        let request = head.header(header::HOST, "localhost").body(body.into())?;
        self.0.ready().await?;
        let (head, body) = self.0.send_request(request).await?.into_parts();
        Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
    }
}
