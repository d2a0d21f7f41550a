//! The JSON gateway, as bytes on the wire.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::server::Server;

async fn post(server: &Server, path: &str, body: &str) -> (u16, Value) {
    let response = server.send(&format!("POST {path}"), &[], body.as_bytes()).await;
    (response.status().as_u16(), serde_json::from_slice(response.body()).unwrap())
}

#[tokio::test]
async fn requests_may_be_written_in_any_of_the_ways_that_clients_write_them() {
    let server = Server::start().await;
    assert_eq!(
        post(&server, "/v3beta/kv/put", r#"{"key": "YQ==", "value": null, "new": 1}"#).await.0,
        200
    );
    for range in [
        r#"{"key": "YQ==", "range_end": "Yg==", "limit": "1", "sort_order": "ASCEND"}"#,
        r#"{"key": "YQ", "rangeEnd": "Yg", "limit": 1, "sortOrder": 1}"#,
    ] {
        let kvs =
            json!([{"key": "YQ==", "create_revision": "2", "mod_revision": "2", "version": "1"}]);
        assert_eq!(post(&server, "/v3/kv/range", range).await.1["kvs"], kvs);
    }
    assert_eq!(post(&server, "/v3/kv/lease/leases", "").await.0, 200);
}

#[tokio::test]
async fn a_refusal_has_a_status_a_code_and_its_text_twice() {
    let server = Server::start().await;
    let text = "etcdserver: requested lease not found";
    let refusal = json!({"error": text, "message": text, "code": 5});
    assert_eq!(post(&server, "/v3/lease/revoke", r#"{"ID": 1}"#).await, (404, refusal));
    for bad in ["{", r#"{"key": "!"}"#, "[]", &"[".repeat(100_000)] {
        assert_eq!(post(&server, "/v3/kv/put", bad).await.0, 400);
    }
    assert_eq!(post(&server, "/v3/nothing", "{}").await.0, 404);
    let from_a_page =
        server.send("POST /v3/kv/put", &[("origin", "http://page")], br#"{"key": "YQ=="}"#);
    assert_eq!(from_a_page.await.status(), 403);
}

#[tokio::test]
async fn a_watch_outlives_its_request_and_each_message_is_one_chunk() {
    let server = Server::start().await;
    let mut stream = BufReader::new(TcpStream::connect(server.address).await.unwrap());
    let body = r#"{"create_request": {"key": "YQ=="}}"#;
    let request = format!(
        "POST /v3/watch HTTP/1.1\r\nhost: x\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes()).await.unwrap();
    while stream.read_line(&mut String::new()).await.unwrap() > 2 {}
    let mut chunk = async || {
        let mut size = String::new();
        stream.read_line(&mut size).await.unwrap();
        let mut chunk = vec![0; usize::from_str_radix(size.trim(), 16).unwrap() + 2];
        stream.read_exact(&mut chunk).await.unwrap();
        serde_json::from_slice::<Value>(&chunk).unwrap()
    };
    assert_eq!(chunk().await["result"]["created"], true);
    server.put_each(std::iter::once("a"), 1_200_000);
    assert_eq!(chunk().await["result"]["events"][0]["kv"]["mod_revision"], "2");
}
