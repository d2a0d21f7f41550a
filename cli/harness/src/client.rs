//! A client of etcd's gRPC API, directly on HTTP/2.
//!
//! A load generator shares its cores with the servers, so there is no gRPC framework in between.

use std::net::SocketAddr;
use std::time::Duration;

use bytes::{BufMut, Bytes, BytesMut};
use h2::client::{ResponseFuture, SendRequest};
use h2::{RecvStream, SendStream};
use http::{HeaderMap, HeaderValue, Method, Request, Uri, header};
use prost::Message;
use quorate_api::Corked;
use quorate_services::kv::pb;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::http::read_more;
use crate::plain;

/// On Kubernetes it takes several calls to the API server, which may be busy.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// A flag for compression, and a length.
const FRAME_HEADER_BYTES: usize = 5;
const REPLY_BYTES_MAX: usize = 16 << 20;
const WINDOW_BYTES: u32 = 4 << 20;
const DELETIONS_AT_ONCE_MAX: i64 = 1000;
const DELETE_RANGE: &str = "http://localhost/etcdserverpb.KV/DeleteRange";

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("could not connect: {0}")]
    Connect(Box<dyn std::error::Error + Send + Sync>),
    #[error("the connection failed: {0}")]
    Transport(#[from] h2::Error),
    #[error("the connection had ended: {0}")]
    NotSent(h2::Error),
    #[error("refused with status {code}: {message}")]
    Status { code: String, message: String },
    #[error("unreadable reply: {0}")]
    Decode(#[from] prost::DecodeError),
    #[error("the reply {0}")]
    Malformed(&'static str),
    #[error("the reply has more than {REPLY_BYTES_MAX} bytes")]
    TooLong,
}

impl ClientError {
    pub fn is_out_of_space(&self) -> bool {
        matches!(self, Self::Status { code, message } if code == "507" || message.contains("database space exceeded"))
    }

    /// The server has never looked at the request, and says so if it was sent. gRPC's own clients
    /// send such a request on a new connection, and nobody sees a failure.
    pub fn is_untried(&self) -> bool {
        match self {
            Self::Connect(_) | Self::NotSent(_) => true,
            Self::Transport(it) => it.is_go_away() && it.reason() == Some(h2::Reason::NO_ERROR),
            _ => false,
        }
    }
}

/// One member's client port.
pub trait Endpoint: Clone + Send + Sync + 'static {
    fn name(&self) -> String;

    fn connect(&self) -> impl Future<Output = Result<Client, ClientError>> + Send;
}

/// Without TLS.
impl Endpoint for SocketAddr {
    fn name(&self) -> String {
        self.to_string()
    }

    async fn connect(&self) -> Result<Client, ClientError> {
        let stream = TcpStream::connect(self).await;
        let stream = stream.and_then(|stream| stream.set_nodelay(true).map(|()| stream));
        Client::over(stream.map_err(|error| ClientError::Connect(error.into()))?).await
    }
}

/// Clones share the connection. Callers set their own deadlines.
#[derive(Clone)]
pub struct Client {
    requests: SendRequest<Bytes>,
    /// From a login.
    pub token: Option<HeaderValue>,
    /// Puts, gets and deletes go through plain HTTP, and tell no revisions.
    pub(crate) is_plain: bool,
}

impl Client {
    pub async fn over(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<Self, ClientError> {
        let stream = Corked::new(stream);
        let handshake = h2::client::Builder::new()
            .initial_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .enable_push(false)
            .handshake(stream.clone());
        let greeted = stream.drive(handshake).await;
        let (requests, mut connection) =
            greeted.map_err(|error| ClientError::Connect(error.into()))??;
        let mut pings = connection.ping_pong().expect("it has not been taken before");
        tokio::spawn(async move { stream.drive(connection).await });
        // As in gRPC's own clients, no request goes out before the server has spoken. One that is
        // stopping closes a connection that is still silent.
        pings.ping(h2::Ping::opaque()).await.map_err(ClientError::NotSent)?;
        Ok(Self { requests, token: None, is_plain: false })
    }

    pub async fn put(&mut self, key: Bytes, value: Bytes) -> Result<pb::PutResponse, ClientError> {
        if self.is_plain {
            return self.on_key(Method::PUT, &key, value).await.map(|_| Default::default());
        }
        let request = pb::PutRequest { key, value, ..Default::default() };
        self.call("http://localhost/etcdserverpb.KV/Put", request).await
    }

    /// A linearizable read of one key.
    pub async fn get(&mut self, key: Bytes) -> Result<Option<pb::KeyValue>, ClientError> {
        if self.is_plain {
            let found = plain::value_of(self.on_key(Method::GET, &key, Bytes::new()).await?);
            return Ok(found.map(|value| plain::entry(key, value)));
        }
        Ok(self.range(pb::RangeRequest { key, ..Default::default() }).await?.kvs.pop())
    }

    pub async fn range(
        &mut self,
        range: pb::RangeRequest,
    ) -> Result<pb::RangeResponse, ClientError> {
        self.call("http://localhost/etcdserverpb.KV/Range", range).await
    }

    pub async fn delete(&mut self, key: Bytes) -> Result<pb::DeleteRangeResponse, ClientError> {
        if self.is_plain {
            let found = plain::value_of(self.on_key(Method::DELETE, &key, Bytes::new()).await?);
            return Ok(pb::DeleteRangeResponse {
                deleted: found.is_some().into(),
                ..Default::default()
            });
        }
        let request = pb::DeleteRangeRequest { key, ..Default::default() };
        self.call(DELETE_RANGE, request).await
    }

    /// Every key under the prefix, a few at a time, so that other clients do not wait.
    pub async fn delete_under(&mut self, prefix: &str) -> Result<(), ClientError> {
        if self.is_plain {
            return self.delete_each_under(prefix).await;
        }
        let page =
            pb::RangeRequest { limit: DELETIONS_AT_ONCE_MAX, keys_only: true, ..under(prefix) };
        while let Some(last) = self.range(page.clone()).await?.kvs.pop() {
            let (key, range_end) = (page.key.clone(), [&last.key[..], b"\0"].concat().into());
            let request = pb::DeleteRangeRequest { key, range_end, ..Default::default() };
            self.call::<pb::DeleteRangeResponse>(DELETE_RANGE, request).await?;
        }
        Ok(())
    }

    pub async fn log_in(&mut self, name: &str, password: &str) -> Result<(), ClientError> {
        let login = pb::AuthenticateRequest { name: name.into(), password: password.into() };
        let answer: pb::AuthenticateResponse =
            self.call("http://localhost/etcdserverpb.Auth/Authenticate", login).await?;
        let token = answer.token.parse().map_err(|_| ClientError::Malformed("has a bad token"))?;
        self.token = Some(token);
        Ok(())
    }

    pub async fn txn(&mut self, txn: pb::TxnRequest) -> Result<pb::TxnResponse, ClientError> {
        self.call("http://localhost/etcdserverpb.KV/Txn", txn).await
    }

    pub async fn call<R: Message + Default>(
        &mut self,
        uri: &'static str,
        message: impl Message,
    ) -> Result<R, ClientError> {
        let (response, mut upload) = self.begin(uri).await?;
        upload.send_data(frame(&message), true)?;
        let (head, download) = response.await?.into_parts();
        let mut replies = Replies { head: head.headers, download, buffer: BytesMut::new() };
        let reply = replies.next().await?.ok_or(ClientError::Malformed("is empty"))?;
        replies
            .next::<()>()
            .await?
            .map_or(Ok(reply), |()| Err(ClientError::Malformed("is repeated")))
    }

    /// A call with many messages each way.
    pub async fn open(
        &mut self,
        uri: &'static str,
        first: impl Message,
    ) -> Result<Duplex, ClientError> {
        let (response, mut upload) = self.begin(uri).await?;
        upload.send_data(frame(&first), false)?;
        let (head, download) = response.await?.into_parts();
        Ok(Duplex {
            upload,
            replies: Replies { head: head.headers, download, buffer: BytesMut::new() },
        })
    }

    async fn begin(
        &mut self,
        uri: &'static str,
    ) -> Result<(ResponseFuture, SendStream<Bytes>), ClientError> {
        let mut request = Request::new(());
        *request.method_mut() = Method::POST;
        *request.uri_mut() = Uri::from_static(uri);
        let headers = request.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
        headers.insert(header::TE, HeaderValue::from_static("trailers"));
        if let Some(token) = &self.token {
            headers.insert("token", token.clone());
        }
        self.send(request, false).await
    }

    pub(crate) async fn send(
        &mut self,
        request: Request<()>,
        is_whole: bool,
    ) -> Result<(ResponseFuture, SendStream<Bytes>), ClientError> {
        let ready = std::future::poll_fn(|context| self.requests.poll_ready(context)).await;
        ready
            .and_then(|()| self.requests.send_request(request, is_whole))
            .map_err(ClientError::NotSent)
    }
}

/// The keys that go on from the prefix as text, in which no byte is 0xFF.
pub(crate) fn under(prefix: &str) -> pb::RangeRequest {
    let (key, range_end) = (prefix.to_owned().into(), [prefix.as_bytes(), &[0xFF]].concat().into());
    pb::RangeRequest { key, range_end, ..Default::default() }
}

pub struct Duplex {
    upload: SendStream<Bytes>,
    replies: Replies,
}

impl Duplex {
    pub fn send(&mut self, message: impl Message) -> Result<(), ClientError> {
        Ok(self.upload.send_data(frame(&message), false)?)
    }

    pub async fn receive<R: Message + Default>(&mut self) -> Result<R, ClientError> {
        self.replies.next().await?.ok_or(ClientError::Malformed("stream has ended"))
    }
}

struct Replies {
    head: HeaderMap,
    download: RecvStream,
    buffer: BytesMut,
}

impl Replies {
    async fn next<R: Message + Default>(&mut self) -> Result<Option<R>, ClientError> {
        loop {
            if let Some(message) = unframe(&mut self.buffer)? {
                return Ok(Some(R::decode(message)?));
            }
            if !read_more(&mut self.download, &mut self.buffer).await? {
                break;
            }
        }
        // A refusal may come as headers alone.
        check_status(self.download.trailers().await?.as_ref().unwrap_or(&self.head))?;
        if self.buffer.is_empty() { Ok(None) } else { Err(ClientError::Malformed("is cut short")) }
    }
}

pub fn frame(message: &impl Message) -> Bytes {
    let length = message.encoded_len();
    let mut frame = Vec::with_capacity(FRAME_HEADER_BYTES + length);
    frame.put_u8(0);
    frame.put_u32(length as u32);
    message.encode(&mut frame).expect("a vector grows");
    frame.into()
}

/// The first message, once it is whole.
fn unframe(buffer: &mut BytesMut) -> Result<Option<Bytes>, ClientError> {
    let Some([is_compressed, length @ ..]) = buffer.first_chunk::<FRAME_HEADER_BYTES>() else {
        return Ok(None);
    };
    let end = FRAME_HEADER_BYTES + u32::from_be_bytes(*length) as usize;
    if *is_compressed != 0 {
        return Err(ClientError::Malformed("is compressed"));
    }
    if end > REPLY_BYTES_MAX {
        return Err(ClientError::TooLong);
    }
    Ok((end <= buffer.len()).then(|| buffer.split_to(end).freeze().split_off(FRAME_HEADER_BYTES)))
}

fn check_status(headers: &HeaderMap) -> Result<(), ClientError> {
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    match headers.get("grpc-status") {
        Some(code) if code == "0" => Ok(()),
        Some(code) => Err(ClientError::Status {
            code: text(code),
            message: headers.get("grpc-message").map(text).unwrap_or_default(),
        }),
        None => Err(ClientError::Malformed("has no gRPC status")),
    }
}
