//! The commands on a `BftCluster`, whose clients reach only some of its members.

use serde_json::Value;

use crate::sandbox::{Sandbox, assert_mentions, eventually, store};

fn cluster(spec: &str) -> String {
    store("kv", spec).replace("PaxosStore", "BftCluster")
}

#[test]
fn keys_stay_right_while_status_shows_a_replica_lying() {
    let sandbox = Sandbox::new();
    sandbox.write("kv.yaml", cluster("faultInjection: true, paused: true"));
    let run = sandbox.start(&["-f", "kv.yaml"]);
    run.wait_for("kv is ready");
    let status = || sandbox.quorate(&["status", "kv"]).text();
    assert_mentions(&status(), &["BftCluster kv: 0 keys", "primary", "backup", "serving"]);
    let serves: Vec<_> = sandbox.each("kv", "endpoint").iter().map(Value::is_string).collect();
    assert_eq!(serves, [false, false, false, false, true, true]);

    for fault in ["lie", "equivocate"] {
        let refused = sandbox.quorate(&["fault", "kv", "kv-gateway-0", fault]);
        refused.assert_refused(&["kv-gateway-0 did not take the fault"]);
    }
    sandbox.quorate(&["fault", "kv", "kv-replica-3", "lie"]).text();
    eventually("a gateway has caught the liar", || {
        sandbox.quorate(&["put", "kv", "a", "1"]).text();
        assert_eq!(sandbox.quorate(&["get", "kv", "a"]).text(), "1");
        status().contains("kv-replica-3 has 3 strike(s)")
    });
    let dialogue = [("bft> ", "delete a\r"), ("Successfully Deleted", ""), ("bft> ", "exit\r")];
    assert_eq!(sandbox.typed(&["shell", "kv"], &dialogue), Some(0));
    assert_eq!(sandbox.quorate(&["get", "kv", "a"]).code, Some(1));
}
