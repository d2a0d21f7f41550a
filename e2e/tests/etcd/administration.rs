//! The same seeded requests go through the JSON gateways of etcd and of a store: users and roles,
//! keys under their rights, alarms, locks and elections.

use std::net::SocketAddr;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use quorate_e2e::gateway::Gateway;
use quorate_e2e::subject::Subject;
use serde_json::{Value, json};

use crate::side_by_side;

crate::test_each_subject!(users_roles_and_rights_match, alarms_locks_and_elections_match);

const STEPS: usize = 1500;
const USERS: [&str; 4] = ["root", "ann", "bob", ""];
const ROLES: [&str; 4] = ["root", "red", "blue", ""];

struct Pair {
    gateways: [Gateway; 2],
    /// What each side has given each user.
    tokens: [[Option<String>; 2]; USERS.len()],
    successes: usize,
}

impl Pair {
    async fn connect([etcd, ours]: [SocketAddr; 2]) -> Self {
        let gateways =
            [Gateway::connect(etcd).await.unwrap(), Gateway::connect(ours).await.unwrap()];
        Self { gateways, tokens: Default::default(), successes: 0 }
    }

    /// Sent with the tokens of the user at that index.
    async fn call(&mut self, user: usize, path: &str, request: Value) -> Value {
        let mut replies = Vec::new();
        for (side, gateway) in self.gateways.iter_mut().enumerate() {
            let token = self.tokens[user][side].as_deref().filter(|_| path != "auth/authenticate");
            let (_, body) = gateway.post(path, token, request.to_string().into()).await.unwrap();
            let mut reply: Value = serde_json::from_slice(&body).unwrap();
            let fields = reply.as_object_mut().unwrap();
            if let Some(Value::String(token)) = fields.remove("token") {
                self.tokens[user][side] = Some(token);
            }
            fields.retain(|name, _| name != "error" && name != "details");
            if let Some(Value::Object(header)) = fields.get_mut("header") {
                header.retain(|name, _| name == "revision");
            }
            replies.push(reply);
        }
        assert_eq!(replies[1], replies[0], "{path} {request} as {:?}", USERS[user]);
        self.successes += usize::from(replies[0].get("code").is_none());
        replies.remove(0)
    }
}

fn text(bytes: &str) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn random_call(rng: &mut Rng) -> (&'static str, Value) {
    let mut pick = |choices: &[&'static str]| choices[rng.usize(..choices.len())];
    // Root keeps its password, so that the run can go on.
    let (user, other, role) = (pick(&USERS), pick(&USERS[1..]), pick(&ROLES));
    let (key, end) = (text(pick(&["a", "b", "c", "d"])), text(pick(&["", "", "c", "e", "\0"])));
    let (kind, password) = (pick(&["READ", "WRITE", "READWRITE"]), pick(&["pw", "pw", "other"]));
    let (keys, previous) = (json!({"key": key, "range_end": end}), rng.bool());
    // With two ranges from one key in a role, etcd adds a second grant instead of changing the
    // first.
    let granted_end = text(["", "c", "e", "\0"][(key.as_bytes()[1] as usize / 3 + role.len()) % 4]);
    match rng.u8(..100) {
        0..2 => (
            "auth/user/add",
            json!({"name": user, "password": "pw", "options": {"no_password": rng.u8(..8) == 0}}),
        ),
        2 => ("auth/user/delete", json!({"name": user})),
        3 => ("auth/user/changepw", json!({"name": other, "password": password})),
        4..12 => ("auth/user/grant", json!({"user": user, "role": role})),
        12..17 => ("auth/user/revoke", json!({"name": user, "role": role})),
        17..20 => ("auth/user/get", json!({"name": user})),
        20 => ("auth/user/list", json!({})),
        21..26 => ("auth/role/add", json!({"name": role})),
        26 => ("auth/role/delete", json!({"role": role})),
        27..37 => (
            "auth/role/grant",
            json!({"name": role, "perm": {"permType": kind, "key": key, "range_end": granted_end}}),
        ),
        37..43 => ("auth/role/revoke", json!({"role": role, "key": key, "range_end": granted_end})),
        43..46 => ("auth/role/get", json!({"role": role})),
        46 => ("auth/role/list", json!({})),
        47..49 => ("auth/status", json!({})),
        49..52 => ("auth/authenticate", json!({"password": password})),
        52..70 => ("kv/range", keys),
        70..85 => ("kv/put", json!({"key": key, "value": text("v"), "prev_kv": previous})),
        85..92 => ("kv/deleterange", json!({"key": key, "range_end": end, "prev_kv": previous})),
        _ => {
            ("kv/txn", json!({"compare": [keys], "failure": [{"request_put": {"key": text("b")}}]}))
        }
    }
}

async fn users_roles_and_rights_match(subject: Subject) -> Result<()> {
    side_by_side(subject, async |addresses| {
        let (mut pair, mut rng) = (Pair::connect(addresses).await, Rng::with_seed(3));
        pair.call(0, "auth/authenticate", json!({"name": "root"})).await;
        for (path, request) in [
            ("auth/user/add", json!({"name": "root", "password": "pw"})),
            ("auth/user/grant", json!({"user": "root", "role": "root"})),
        ] {
            pair.call(0, "auth/enable", json!({})).await;
            pair.call(0, path, request).await;
        }
        pair.call(0, "auth/enable", json!({})).await;
        pair.call(0, "auth/authenticate", json!({"name": "root", "password": "pw"})).await;
        for _ in 0..STEPS {
            let (path, mut request) = random_call(&mut rng);
            let is_for_root = path.starts_with("auth/") && path != "auth/authenticate";
            let user = if is_for_root && rng.u8(..5) > 0 { 0 } else { rng.usize(..USERS.len()) };
            if path == "auth/authenticate" {
                request["name"] = USERS[user].into();
            }
            pair.call(user, path, request).await;
        }
        assert!(pair.successes > STEPS / 4, "only {} succeeded", pair.successes);
        pair.call(0, "auth/disable", json!({})).await;
        pair.call(1, "auth/status", json!({})).await;
    })
    .await
}

async fn alarms_locks_and_elections_match(subject: Subject) -> Result<()> {
    side_by_side(subject, async |addresses| {
        let mut pair = Pair::connect(addresses).await;
        let mut call = async |path, request| pair.call(0, path, request).await;
        let (name, key) = (text("n"), json!({"key": text("k")}));
        for alarm in ["NOSPACE", "CORRUPT"] {
            for action in ["ACTIVATE", "DEACTIVATE", "DEACTIVATE"] {
                call("maintenance/alarm", json!({"action": action, "alarm": alarm, "memberID": 7}))
                    .await;
                call("maintenance/alarm", json!({})).await;
                for path in ["kv/put", "kv/range", "kv/deleterange"] {
                    call(path, key.clone()).await;
                }
                call("lease/grant", json!({"ID": 255, "TTL": 600})).await;
                call("lease/revoke", json!({"ID": 255})).await;
            }
        }
        call("maintenance/defragment", json!({})).await;
        call("maintenance/hashkv", json!({"revision": 1000})).await;
        call("maintenance/transfer-leadership", json!({"targetID": 7})).await;

        let claim = json!({"name": name, "lease": 255, "value": text("first")});
        call("lock/lock", claim.clone()).await;
        call("lease/grant", json!({"ID": 255, "TTL": 600})).await;
        let held = call("lock/lock", claim.clone()).await;
        call("lock/unlock", json!({"key": held["key"]})).await;
        call("election/leader", json!({"name": name})).await;
        call("election/proclaim", json!({})).await;
        let leader = call("election/campaign", claim).await["leader"].take();
        for _ in 0..2 {
            call("election/proclaim", json!({"leader": leader, "value": text("second")})).await;
            call("election/leader", json!({"name": name})).await;
            call("election/resign", json!({"leader": leader})).await;
        }
    })
    .await
}
