//! Busy connections, and how connections end.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::grpc::{put, start};

#[tokio::test]
async fn one_connection_carries_thousands_of_calls_at_once() {
    let (server, client) = start().await;
    server.held.send_replace(true);
    let mut calls = JoinSet::new();
    for _ in 0..3_000 {
        let client = client.clone();
        calls.spawn(async move { put(&client, "k", 1).await });
    }
    server.calls.subscribe().wait_for(|calls| calls.len() == 3_000).await.unwrap();
    server.held.send_replace(false);
    assert!(calls.join_all().await.iter().all(Result::is_ok));
}

#[tokio::test]
async fn a_client_may_cancel_many_calls_at_once() {
    let (server, _) = start().await;
    // Written by hand, since a client library drops a call that is cancelled before it is sent.
    let frame = |kind: u8, flags: u8, stream: u32, payload: &[u8]| {
        [&[0, 0, payload.len() as u8, kind, flags], &stream.to_be_bytes()[..], payload].concat()
    };
    let (headers, reset, settings, end_of_headers, end_of_stream) = (1, 3, 4, 4, 1);
    let (get_root, cancel) = (b"\x82\x86\x84", 8u32.to_be_bytes());
    let mut burst = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec();
    burst.extend(frame(settings, 0, 0, &[]));
    for stream in (1..4_000).step_by(2) {
        burst.extend(frame(headers, end_of_headers, stream, get_root));
        burst.extend(frame(reset, 0, stream, &cancel));
    }
    burst.extend(frame(headers, end_of_headers | end_of_stream, 4_001, get_root));
    let mut stream = TcpStream::connect(server.address).await.unwrap();
    stream.write_all(&burst).await.unwrap();

    loop {
        let mut head = [0; 9];
        stream.read_exact(&mut head).await.expect("the connection was closed");
        let length = u32::from_be_bytes([0, head[0], head[1], head[2]]);
        stream.read_exact(&mut vec![0; length as usize]).await.unwrap();
        if head[3] == headers && head[5..] == 4_001u32.to_be_bytes() {
            break;
        }
    }
}

#[tokio::test]
async fn shutdown_answers_what_is_in_flight_and_then_closes() {
    let (server, client) = start().await;
    server.held.send_replace(true);
    let mut http1 = TcpStream::connect(server.address).await.unwrap();
    http1
        .write_all(b"PUT /v1/kv/b HTTP/1.1\r\nhost: x\r\ncontent-length: 0\r\n\r\n")
        .await
        .unwrap();
    let mut idle = TcpStream::connect(server.address).await.unwrap();
    let stop = async {
        server.calls.subscribe().wait_for(|calls| calls.len() == 2).await.unwrap();
        server.shutdown.cancel();
        assert_eq!(idle.read(&mut [0]).await.unwrap(), 0);
        server.held.send_replace(false);
    };
    tokio::join!(put(&client, "a", 1), stop).0.unwrap();

    let mut answer = String::new();
    http1.read_to_string(&mut answer).await.unwrap();
    assert!(answer.starts_with("HTTP/1.1 201"), "{answer}");
    assert!(put(&client, "a", 1).await.is_err());
}

#[tokio::test]
async fn shutdown_waits_for_the_first_request_of_a_new_connection() {
    let (mut client, connection) = tokio::io::duplex(1024);
    let shutdown = CancellationToken::new();
    shutdown.cancel();
    let handle = async |_| http::Response::new(String::new());
    let serving = quorate_api::serve_connection(connection, shutdown, handle);
    let asking = async {
        client.write_all(b"GET / HTTP/1.1\r\nhost: x\r\n\r\n").await.unwrap();
        let mut answer = String::new();
        client.read_to_string(&mut answer).await.map(|_| answer).unwrap()
    };
    let ((), answer) = tokio::join!(biased; serving, asking);
    assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
}
