//! A run follows its files.

use std::fs;

use crate::sandbox::{Sandbox, address, assert_mentions, eventually, listens, store};

#[test]
fn a_changed_spec_restarts_every_member_on_its_own_disk() {
    let (sandbox, run) = Sandbox::with_store("");
    sandbox.quorate(&["put", "kv", "a", "1"]).text();
    let before = sandbox.members("kv");

    sandbox.write("kv.yaml", store("kv", "clientSecurity: Plaintext"));
    sandbox.wait_until_ready("kv", 2);
    for (before, after) in before.iter().zip(sandbox.members("kv")) {
        assert_ne!(after["pid"], before["pid"]);
        assert_eq!(after["incarnation"], before["incarnation"]);
        assert_eq!(after["endpoint"], format!("http://{}", address(&before["endpoint"])));
    }
    assert_eq!(sandbox.quorate(&["get", "kv", "a"]).text(), "1");
    assert_eq!(run.output().matches("MemberUpdated").count(), 3);
    run.wait_for("curl http://127.0.0.1:");
}

#[test]
fn a_bad_edit_is_reported_and_the_last_good_spec_goes_on() {
    let (sandbox, run) = Sandbox::with_store("replicas: 1");
    let pids = sandbox.each("kv", "pid");

    sandbox.write("kv.yaml", store("kv", "replicas: 1, pasued: true"));
    run.wait_for("spec.pasued is not a known field");
    sandbox.write("kv.yaml", store("kv", "replicas: 1, storage: {size: 7Gi}"));
    run.wait_for("spec.storage.size cannot shrink");
    fs::remove_file(sandbox.path("kv.yaml")).unwrap();
    run.wait_for("reading kv.yaml");
    sandbox.wait_until_ready("kv", 1);

    sandbox.write("kv.yaml", store("kv", "replicas: 1, resources: {limits: {memory: 256Mi}}"));
    sandbox.wait_until_ready("kv", 2);
    assert_mentions(&sandbox.quorate(&["status", "kv"]).text(), &["of 28.0 MiB"]);
    assert_eq!(sandbox.each("kv", "pid"), pids);
}

#[test]
fn a_removed_resource_keeps_its_data_unless_its_spec_says_otherwise() {
    let sandbox = Sandbox::new();
    let kept = store("kept", "replicas: 1");
    let doomed = store("doomed", "replicas: 1, storage: {whenDeleted: Delete}");
    sandbox.write("app/stores.yaml", format!("{kept}---\n{doomed}"));
    let run = sandbox.start(&["-f", "app"]);
    let endpoints = ["kept", "doomed"].map(|name| {
        run.wait_for(&format!("{name} is ready"));
        sandbox.quorate(&["put", name, "a", "1"]).text();
        sandbox.each(name, "endpoint").remove(0)
    });

    fs::remove_file(sandbox.path("app/stores.yaml")).unwrap();
    run.wait_for("kept: removed");
    run.wait_for("doomed: removed with its data");
    assert!(!endpoints.iter().any(listens));
    sandbox.quorate(&["status", "kept"]).assert_refused(&["kept is not running"]);
    sandbox.quorate(&["status", "doomed"]).assert_refused(&["no resource called doomed"]);
    for gone in ["doomed-store-0", "doomed-client", "resources/doomed", "logs/doomed-store-0.log"] {
        assert!(!sandbox.path(".quorate").join(gone).exists(), "{gone}");
    }

    sandbox.write("app/again.yaml", format!("{kept}---\n{doomed}"));
    eventually("both are back", || run.output().matches(" is ready").count() == 4);
    assert_eq!(sandbox.quorate(&["get", "kept", "a"]).text(), "1");
    assert_eq!(sandbox.quorate(&["get", "doomed", "a"]).code, Some(1));
}
