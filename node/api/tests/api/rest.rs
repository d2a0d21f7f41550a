//! The plain HTTP API.

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use quorate_api::{Consistency, Unavailable};
use quorate_services::{RULES_VERSION, Settings, StateMachine};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::grpc_client::Client;
use crate::server::Server;

type Header<'a> = (&'a str, &'a str);

impl Server {
    pub async fn send(&self, line: &str, headers: &[Header<'_>], body: &[u8]) -> Response<Bytes> {
        let stream = TokioIo::new(TcpStream::connect(self.address).await.unwrap());
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.unwrap();
        tokio::spawn(connection);
        let (method, target) = line.split_once(' ').unwrap();
        let request = Request::builder().method(method).uri(target);
        let request = headers.iter().fold(request, |request, (k, v)| request.header(*k, *v));
        let request = request.body(Full::new(Bytes::copy_from_slice(body))).unwrap();
        let (head, body) = sender.send_request(request).await.unwrap().into_parts();
        Response::from_parts(head, body.collect().await.unwrap().to_bytes())
    }

    pub async fn status(&self, line: &str) -> u16 {
        self.send(line, &[], b"").await.status().as_u16()
    }

    pub async fn json(&self, line: &str) -> Value {
        serde_json::from_slice(self.send(line, &[], b"").await.body()).unwrap()
    }
}

#[tokio::test]
async fn a_value_is_put_read_and_deleted() {
    let server = Server::start().await;
    assert_eq!(server.status("PUT /v1/kv/k").await, 201);
    let put = server.send("PUT /v1/kv/k", &[("content-type", "text/html")], b"<b>\xff").await;
    assert_eq!((put.status().as_u16(), put.headers()["etag"].as_bytes()), (200, &b"\"3\""[..]));
    let get = server.send("GET /v1/kv/k", &[], b"").await;
    assert_eq!(get.body(), &b"<b>\xff"[..]);
    assert_eq!(get.headers()["etag"], "\"3\"");
    assert_eq!(get.headers()["content-type"], "application/octet-stream");
    assert_eq!(get.headers()["x-content-type-options"], "nosniff");
    let head = server.send("HEAD /v1/kv/k", &[], b"").await;
    assert!(head.headers()["content-length"] == "4" && head.body().is_empty());

    assert_eq!(server.status("DELETE /v1/kv/k").await, 204);
    assert_eq!(server.status("DELETE /v1/kv/k").await, 404);
    assert_eq!(server.status("GET /v1/kv/k").await, 404);
    assert_eq!(server.json("GET /v1/kv/k").await["error"], "KeyNotFound");
}

#[tokio::test]
async fn it_is_served_over_http2_too() {
    let server = Server::start().await;
    server.send("PUT /v1/kv/k", &[], b"value").await;
    let mut client = Client::connect(server.address).await.unwrap();
    for (method, body) in [("GET", "value"), ("HEAD", "")] {
        let request = Request::builder().method(method).uri("http://localhost/v1/kv/k");
        let response = client.sender.send_request(request.body(Default::default()).unwrap());
        assert_eq!(response.await.unwrap().collect().await.unwrap().to_bytes(), body);
    }
}

#[tokio::test]
async fn the_key_is_the_whole_rest_of_the_path() {
    let server = Server::start().await;
    for key in ["/a/../b/", "a+b%20c%2Fd", "%C3%A9", "%FF%00"] {
        server.send(&format!("PUT /v1/kv/{key}"), &[], b"\xfe").await;
    }
    server.send("PUT /v1/kv/%c3%a9", &[], "é".as_bytes()).await;
    let items = json!([
        {"key": "/a/../b/", "valueBase64": "/g==", "etag": "\"2\""},
        {"key": "a+b c/d", "valueBase64": "/g==", "etag": "\"3\""},
        {"key": "é", "value": "é", "etag": "\"6\""},
        {"keyBase64": "/wA=", "valueBase64": "/g==", "etag": "\"5\""},
    ]);
    assert_eq!(server.json("GET /v1/kv?prefix=").await, json!({"items": items}));
    assert_eq!(server.json("GET /v1/kv?prefix=a%2Bb+").await, json!({"items": [items[1]]}));
    assert_eq!(server.json("GET /v1/kv?prefix=%FF").await, json!({"items": [items[3]]}));
}

#[tokio::test]
async fn pages_end_at_the_limit_or_when_they_grow_large() {
    for (value, limit, expected) in [(1, 2, vec![2, 2, 1]), (1_500_000, 100, vec![3, 2])] {
        let server = Server::start().await;
        for key in ["o", "p&", "p&%00", "p&+", "p&%25", "p&%FF", "q"] {
            server.send(&format!("PUT /v1/kv/{key}"), &[], &vec![b'v'; value]).await;
        }
        let mut next = Some(format!("/v1/kv?prefix=p%26&limit={limit}"));
        let mut sizes = Vec::new();
        while let Some(target) = next {
            let page = server.json(&format!("GET {target}")).await;
            sizes.push(page["items"].as_array().unwrap().len());
            next = page["next"].as_str().map(String::from);
        }
        assert_eq!(sizes, expected);
    }
}

#[tokio::test]
async fn conditions_follow_rfc_9110() {
    let (yes, no) = ("if-match", "if-none-match");
    // The statuses of GET, PUT and DELETE on a key at version 2, and of PUT on a missing key.
    let cases: &[(&[Header], [u16; 4])] = &[
        (&[(yes, "*")], [200, 200, 204, 412]),
        (&[(yes, r#""2""#)], [200, 200, 204, 412]),
        (&[(yes, r#""9", "a,b" ,"2""#)], [200, 200, 204, 412]),
        (&[(yes, r#""9""#), (yes, r#""2""#)], [200, 200, 204, 412]),
        (&[(yes, r#""9", "0", "02", W/"2""#)], [412, 412, 412, 412]),
        (&[(yes, "")], [412, 412, 412, 412]),
        (&[(no, "*")], [304, 412, 412, 201]),
        (&[(no, r#""9", W/"2""#)], [304, 412, 412, 201]),
        (&[(no, r#""9", "0""#)], [200, 200, 204, 201]),
        (&[(yes, r#""2""#), (no, r#""2""#)], [304, 412, 412, 412]),
        (&[(yes, "*"), (no, r#""9""#)], [200, 200, 204, 412]),
        (&[(yes, "2")], [400; 4]),
        (&[(no, r#""2" "3""#)], [400; 4]),
    ];
    for (headers, statuses) in cases {
        let lines = ["GET /v1/kv/k", "PUT /v1/kv/k", "DELETE /v1/kv/k", "PUT /v1/kv/missing"];
        for (line, &status) in lines.into_iter().zip(statuses) {
            let server = Server::start().await;
            server.status("PUT /v1/kv/k").await;
            assert_eq!(
                server.send(line, headers, b"").await.status(),
                status,
                "{line} {headers:?}"
            );
            let wrote = server.store.lock().unwrap().usage().revision > 2;
            assert_eq!(wrote, status < 300 && !line.starts_with("GET"), "{line} {headers:?}");
        }
    }
    let server = Server::start().await;
    assert_eq!(server.send("DELETE /v1/kv/missing", &[(yes, "*")], b"").await.status(), 404);
}

#[tokio::test]
async fn a_bad_request_is_told_why_and_goes_no_further() {
    let server = Server::start().await;
    for (line, status, cause) in [
        ("GET /v1/kv/", 400, "key is empty"),
        ("PUT /v1/kv/100%", 400, "%25"),
        ("GET /v1/kv/k?revision=3", 400, "'revision'"),
        ("DELETE /v1/kv/k?prefix=k", 400, "'prefix'"),
        ("PUT /v1/kv/k?consistency=local", 400, "'consistency'"),
        ("GET /v1/kv/k?consistency=any", 400, "linearizable or local"),
        ("GET /v1/kv?limit=0", 400, "limit"),
        ("GET /v1/kv?limit=10001", 400, "limit"),
        ("GET /v1/kv?prefix=a&prefix=b", 400, "repeated"),
        ("DELETE /v1/kv?prefix=", 405, "GET"),
        ("POST /v1/kv/k", 405, "PUT"),
        ("GET /v1/kvx", 404, "no such path"),
    ] {
        assert_eq!(server.status(line).await, status, "{line}");
        assert!(server.json(line).await["message"].as_str().unwrap().contains(cause), "{line}");
    }
    assert_eq!(server.send("PUT /v1/kv/k", &[], &vec![0; 2 << 20]).await.status(), 413);
    let mut stream = TcpStream::connect(server.address).await.unwrap();
    stream.write_all(b"PUT /v1/kv/k HTTP/1.1\r\ncontent-length: 999999999\r\n\r\n").await.unwrap();
    let mut status_line = [0; 12];
    stream.read_exact(&mut status_line).await.unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 413");
    assert_eq!(*server.calls.borrow(), []);
}

#[tokio::test]
async fn reads_are_local_only_on_request() {
    let server = Server::start().await;
    for target in ["/k", "/k?consistency=local", "?prefix=", "?consistency=local"] {
        server.status(&format!("GET /v1/kv{target}")).await;
    }
    let both = [Some(Consistency::Linearizable), Some(Consistency::Local)];
    assert_eq!(*server.calls.borrow(), both.repeat(2));
}

#[tokio::test]
async fn a_local_read_never_goes_behind_the_revision_that_its_client_has_seen() {
    let server = Server::start().await;
    let written = server.send("PUT /v1/kv/k", &[], b"v").await;
    let revision = written.headers()["quorate-revision"].to_str().unwrap().to_owned();
    let (local, linearizable) = (Some(Consistency::Local), Some(Consistency::Linearizable));
    for (seen, reads) in [(&*revision, vec![local]), ("99", vec![local, linearizable])] {
        let before = server.calls.borrow().len();
        let headers = [("quorate-revision", seen)];
        let read = server.send("GET /v1/kv/k?consistency=local", &headers, b"").await;
        assert_eq!(read.headers()["quorate-revision"], revision);
        assert_eq!(server.calls.borrow()[before..], reads);
    }
}

#[tokio::test]
async fn a_full_or_unavailable_store_says_so() {
    let server = Server::start().await;
    let settings = Settings {
        rules_version: RULES_VERSION,
        quota_bytes: 1,
        history_seconds: None,
        token_seconds: 300,
    };
    server.store.lock().unwrap().configure(settings);
    assert_eq!(server.status("PUT /v1/kv/k").await, 507);
    for (outage, status) in [
        (Unavailable::NotServing, 503),
        (Unavailable::Stopped, 503),
        (Unavailable::Overloaded, 429),
        (Unavailable::TimedOut, 504),
    ] {
        *server.outage.lock().unwrap() = Some(outage);
        assert_eq!(server.status("PUT /v1/kv/k").await, status);
        assert_eq!(server.json("GET /v1/kv/k").await["message"], outage.to_string());
    }
}
