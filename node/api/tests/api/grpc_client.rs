//! tonic's client, whose framing shares no code with the server's.

use std::net::SocketAddr;
use std::time::Duration;

use http::{Request, Uri};
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::net::TcpStream;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tonic::Code;
use tonic_prost::ProstCodec;

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Client {
    pub sender: SendRequest<tonic::body::Body>,
    pub require_leader: bool,
    pub token: Option<String>,
}

impl Client {
    pub async fn connect(address: SocketAddr) -> std::io::Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let handshake = http2::handshake(TokioExecutor::new(), TokioIo::new(stream));
        let (sender, connection) = handshake.await.map_err(std::io::Error::other)?;
        tokio::spawn(connection);
        Ok(Self { sender, require_leader: false, token: None })
    }

    /// `method` is `Service/Method`, or a method of the KV service alone.
    pub async fn call<Out: Message + Default + 'static>(
        &self,
        method: &str,
        message: impl Message + 'static,
    ) -> Result<Out, (Code, String)> {
        self.download(method, message).await?.next().await
    }

    pub async fn download<Out: Message + Default + 'static>(
        &self,
        method: &str,
        message: impl Message + 'static,
    ) -> Result<Replies<Out>, (Code, String)> {
        self.send(method, futures::stream::iter([message])).await
    }

    pub async fn duplex<In: Message + 'static, Out: Message + Default + 'static>(
        &self,
        method: &str,
        first: In,
    ) -> Result<(UnboundedSender<In>, Replies<Out>), (Code, String)> {
        let (sender, mut requests) = unbounded_channel();
        sender.send(first).unwrap();
        let requests = futures::stream::poll_fn(move |context| requests.poll_recv(context));
        Ok((sender, self.send(method, requests).await?))
    }

    async fn send<Out: Message + Default + 'static>(
        &self,
        method: &str,
        messages: impl futures::Stream<Item: Message + 'static> + Send + 'static,
    ) -> Result<Replies<Out>, (Code, String)> {
        let service =
            tower::service_fn(|request: Request<_>| self.sender.clone().send_request(request));
        let mut grpc =
            tonic::client::Grpc::with_origin(service, Uri::from_static("http://localhost"))
                .max_decoding_message_size(usize::MAX);
        let mut request = tonic::Request::new(messages);
        if self.require_leader {
            request.metadata_mut().insert("hasleader", "true".parse().unwrap());
        }
        if let Some(token) = &self.token {
            request.metadata_mut().insert("token", token.parse().unwrap());
        }
        let path = match method.split_once('/') {
            Some(("Lock", _)) => format!("/v3lockpb.{method}"),
            Some(("Election", _)) => format!("/v3electionpb.{method}"),
            Some(_) => format!("/etcdserverpb.{method}"),
            None => format!("/etcdserverpb.KV/{method}"),
        };
        let response = grpc.streaming(request, path.parse().unwrap(), ProstCodec::default()).await;
        response.map(|response| Replies(response.into_inner())).map_err(code_and_text)
    }
}

pub struct Replies<Out>(tonic::Streaming<Out>);

impl<Out> Replies<Out> {
    pub async fn next(&mut self) -> Result<Out, (Code, String)> {
        let next = tokio::time::timeout(PATIENCE, self.0.message()).await.expect("no reply came");
        next.map_err(code_and_text)?.ok_or((Code::Ok, "the stream has ended".into()))
    }
}

fn code_and_text(status: tonic::Status) -> (Code, String) {
    (status.code(), status.message().into())
}
