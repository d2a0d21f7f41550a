//! Ordinary HTTP requests on a [`Client`]'s connection.

use bytes::{BufMut, Bytes};
use h2::RecvStream;
use http::{Request, Response, request};
use serde_json::Value;

use crate::client::{Client, ClientError};

/// Server-sent events, each of which is JSON.
pub struct EventStream {
    download: RecvStream,
    unread: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct ServerEvent {
    pub id: String,
    pub data: Value,
}

/// `path` starts with a slash.
pub fn to(path: &str) -> request::Builder {
    Request::builder().uri(format!("http://localhost{path}"))
}

pub(crate) fn refusal(response: &Response<Bytes>) -> ClientError {
    let message = String::from_utf8_lossy(response.body()).into();
    ClientError::Status { code: response.status().as_str().into(), message }
}

impl Client {
    /// Whatever its status.
    pub async fn exchange(
        &mut self,
        head: request::Builder,
        body: Bytes,
    ) -> Result<Response<Bytes>, ClientError> {
        collect(self.begin_exchange(head, body).await?).await
    }

    /// Returns once the server has begun to answer.
    pub async fn follow(&mut self, head: request::Builder) -> Result<EventStream, ClientError> {
        let response = self.begin_exchange(head, Bytes::new()).await?;
        if response.headers().get("content-type").is_none_or(|it| it != "text/event-stream") {
            return Err(refusal(&collect(response).await?));
        }
        Ok(EventStream { download: response.into_body(), unread: Vec::new() })
    }

    async fn begin_exchange(
        &mut self,
        head: request::Builder,
        body: Bytes,
    ) -> Result<Response<RecvStream>, ClientError> {
        let request = head.body(()).map_err(|_| ClientError::Malformed("would be to a bad URL"))?;
        let (response, mut upload) = self.send(request, body.is_empty()).await?;
        if !body.is_empty() {
            upload.send_data(body, true)?;
        }
        Ok(response.await?)
    }
}

impl EventStream {
    /// `None` at its end.
    pub async fn next(&mut self) -> Result<Option<ServerEvent>, ClientError> {
        loop {
            while let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") {
                let event: Vec<u8> = self.unread.drain(..end + 2).collect();
                let event = String::from_utf8_lossy(&event);
                let field = |name| event.lines().find_map(|line| line.strip_prefix(name));
                if let (Some(id), Some(data)) = (field("id: "), field("data: ")) {
                    let data = serde_json::from_str(data);
                    let data = data.map_err(|_| ClientError::Malformed("has a bad event"))?;
                    return Ok(Some(ServerEvent { id: id.into(), data }));
                }
            }
            if !read_more(&mut self.download, &mut self.unread).await? {
                return Ok(None);
            }
        }
    }
}

async fn collect(response: Response<RecvStream>) -> Result<Response<Bytes>, ClientError> {
    let ((head, mut download), mut body) = (response.into_parts(), Vec::new());
    while read_more(&mut download, &mut body).await? {}
    Ok(Response::from_parts(head, body.into()))
}

/// False at the end.
pub(crate) async fn read_more(
    download: &mut RecvStream,
    into: &mut impl BufMut,
) -> Result<bool, ClientError> {
    let Some(chunk) = download.data().await.transpose()? else { return Ok(false) };
    download.flow_control().release_capacity(chunk.len())?;
    into.put(chunk);
    Ok(true)
}
