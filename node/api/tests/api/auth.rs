//! Authentication on each client API.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use quorate_services::StateMachine;
use quorate_services::kv::pb;
use serde_json::{Value, json};
use tonic::Code;

use crate::grpc::{etcd_error, put, start};
use crate::grpc_client::Client;
use crate::server::Server;
use crate::watch::{Watch, all_keys, create, open};

impl Server {
    async fn gateway(&self, token: &str, path: &str, request: Value) -> Value {
        let (line, body) = (format!("POST /v3/auth/{path}"), request.to_string());
        let response = self.send(&line, &[("authorization", token)], body.as_bytes()).await;
        assert_eq!(response.status(), 200, "{path}: {response:?}");
        serde_json::from_slice(response.body()).unwrap()
    }

    async fn token_of(&self, name: &str) -> String {
        let login = json!({"name": name, "password": format!("{name}'s: secret")});
        self.gateway("", "authenticate", login).await["token"].as_str().unwrap().into()
    }
}

/// The user `app` may read and write the key `a`.
async fn guarded() -> (Arc<Server>, Client) {
    let (server, client) = start().await;
    for name in ["root", "app"] {
        server
            .gateway("", "user/add", json!({"name": name, "password": format!("{name}'s: secret")}))
            .await;
        server.gateway("", "role/add", json!({"name": name})).await;
        server.gateway("", "user/grant", json!({"user": name, "role": name})).await;
    }
    let grant = json!({"name": "app", "perm": {"permType": "READWRITE", "key": "YQ=="}});
    server.gateway("", "role/grant", grant).await;
    server.gateway("", "enable", json!({})).await;
    (server, client)
}

#[tokio::test]
async fn plain_http_takes_a_password_or_a_token_and_nothing_less() {
    let (server, _) = guarded().await;
    let basic = |text: &str| format!("Basic {}", BASE64_STANDARD.encode(text));
    let (right, token) = (basic("app:app's: secret"), server.token_of("app").await);
    let status = async |line, credentials: &str| {
        server.send(line, &[("authorization", credentials)], b"").await.status().as_u16()
    };
    assert_eq!(status("PUT /v1/kv/a", &right).await, 201);
    assert_eq!(status("GET /v1/kv/a?consistency=local", &format!("Bearer {token}")).await, 200);
    for line in ["GET /v1/kv/b", "PUT /v1/kv/b", "DELETE /v1/kv/b", "GET /v1/kv?prefix="] {
        assert_eq!(status(line, &right).await, 403, "{line}");
    }
    for wrong in ["", "forged", "Basic !", &basic("app:guess"), &basic("nobody:")] {
        assert_eq!(status("GET /v1/kv/a", wrong).await, 401, "{wrong}");
    }

    let root = server.token_of("root").await;
    let snapshot: Vec<u8> =
        server.store.lock().unwrap().snapshot().flat_map(Result::unwrap).collect();
    let snapshot = String::from_utf8_lossy(&snapshot);
    assert!(snapshot.contains("app") && !snapshot.contains("secret") && !snapshot.contains(&root));
    server.gateway(&root, "user/changepw", json!({"name": "app", "password": "new"})).await;
    assert_eq!(
        [status("GET /v1/kv/a", &right).await, status("GET /v1/kv/a", &token).await],
        [401; 2]
    );
}

#[tokio::test]
async fn no_service_gives_a_stranger_data_or_takes_any() {
    let (_server, client) = guarded().await;
    assert_eq!(put(&client, "a", 1).await, etcd_error(Code::InvalidArgument, "user name is empty"));
    for method in [
        "Range",
        "DeleteRange",
        "Lock/Lock",
        "Lock/Unlock",
        "Election/Campaign",
        "Election/Leader",
        "Election/Observe",
        "Lease/LeaseLeases",
        "Maintenance/Snapshot",
        "Maintenance/Hash",
        "Maintenance/Defragment",
        "Auth/UserList",
        "Auth/UserAdd",
        "Auth/AuthDisable",
    ] {
        let refusal = client.call::<()>(method, pb::Name { name: "a".into() }).await.unwrap_err();
        assert_eq!(refusal.1, "etcdserver: user name is empty", "{method}");
    }
    let (_, mut replies): Watch = client.duplex("Watch/Watch", create(all_keys(0))).await.unwrap();
    assert!(replies.next().await.unwrap().canceled);
}

#[tokio::test]
async fn a_watch_ends_when_its_right_is_revoked() {
    let (server, mut client) = guarded().await;
    client.token = Some(server.token_of("app").await);
    let (_, mut replies) =
        open(&client, pb::WatchCreateRequest { key: "a".into(), ..Default::default() }).await;
    server
        .gateway(
            &server.token_of("root").await,
            "user/revoke",
            json!({"name": "app", "role": "app"}),
        )
        .await;
    let response = replies.next().await.unwrap();
    assert!(
        response.canceled && response.cancel_reason.ends_with("permission denied"),
        "{response:?}"
    );
}

#[tokio::test]
async fn a_stream_is_worth_nothing_once_its_password_has_changed() {
    let (server, mut client) = guarded().await;
    client.token = Some(server.token_of("app").await);
    let watch = pb::WatchCreateRequest { key: "a".into(), ..Default::default() };
    let (requests, mut replies) = open(&client, watch.clone()).await;
    server
        .gateway(
            &server.token_of("root").await,
            "user/changepw",
            json!({"name": "app", "password": "new"}),
        )
        .await;
    requests.send(create(watch)).unwrap();
    for _ in 0..2 {
        assert!(replies.next().await.unwrap().cancel_reason.ends_with("invalid auth token"));
    }
}
