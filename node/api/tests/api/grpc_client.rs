//! tonic's client, whose framing shares no code with the server's.

use std::net::SocketAddr;

use http::{Request, Uri};
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::net::TcpStream;
use tonic::Code;
use tonic_prost::ProstCodec;

#[derive(Clone)]
pub struct Client {
    pub sender: SendRequest<tonic::body::Body>,
    pub require_leader: bool,
}

impl Client {
    pub async fn connect(address: SocketAddr) -> std::io::Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let handshake = http2::handshake(TokioExecutor::new(), TokioIo::new(stream));
        let (sender, connection) = handshake.await.map_err(std::io::Error::other)?;
        tokio::spawn(connection);
        Ok(Self { sender, require_leader: false })
    }

    /// Calls a method of the KV service.
    pub async fn call<Out: Message + Default + 'static>(
        &self,
        method: &str,
        message: impl Message + 'static,
    ) -> Result<Out, (Code, String)> {
        let service =
            tower::service_fn(|request: Request<_>| self.sender.clone().send_request(request));
        let mut grpc =
            tonic::client::Grpc::with_origin(service, Uri::from_static("http://localhost"))
                .max_decoding_message_size(usize::MAX);
        let mut request = tonic::Request::new(message);
        if self.require_leader {
            request.metadata_mut().insert("hasleader", "true".parse().unwrap());
        }
        let path = format!("/etcdserverpb.KV/{method}").parse().unwrap();
        let response = grpc.unary(request, path, ProstCodec::default()).await;
        response.map(tonic::Response::into_inner).map_err(|s| (s.code(), s.message().into()))
    }
}
