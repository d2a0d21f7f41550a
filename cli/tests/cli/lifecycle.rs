//! How a run starts, keeps its nodes going, and ends.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use nix::sys::signal::Signal::{SIGINT, SIGKILL, SIGSTOP, SIGTERM};

use crate::sandbox::{Sandbox, address, assert_mentions, eventually, listens, signal, store};

#[test]
fn with_no_arguments_it_runs_the_examples_and_its_advice_works() {
    let sandbox = Sandbox::new();
    let run = sandbox.start(&[]);
    run.wait_for("quorate status kv");
    run.wait_for("quorate status ledger");
    run.wait_for("/v1/members");
    run.wait_for("/v1/openapi.json");
    let output = run.output();
    assert_mentions(&output, &["MemberFounded", "Ready=True", "etcdctl --endpoints https://"]);

    let paste = |words: &str| {
        let line = output.lines().find(|line| line.contains(words)).unwrap();
        let line = format!(r#"quorate() {{ "$0" "$@"; }}; {line}"#);
        let mut shell = Command::new("sh");
        shell.args(["-c", &line, env!("CARGO_BIN_EXE_kubectl-quorate")]);
        let pasted = shell.current_dir(sandbox.path("")).env("no_proxy", "*").output().unwrap();
        assert!(pasted.status.success(), "{line}: {pasted:?}");
        String::from_utf8(pasted.stdout).unwrap()
    };
    for put in ["quorate put kv", "quorate put ledger"] {
        assert_eq!(paste(put), "KEY Value Successfully Set\n");
    }
    assert_eq!(paste("/v1/kv/HELLO"), "WORLD");
    assert_mentions(&paste("/v1/members"), &["mesh-detector-0", "Alive"]);
    assert_mentions(&paste("quorate status mesh"), &["HEARS", "[2] mesh-detector-2"]);
    sandbox.quorate(&["get", "mesh", "a"]).assert_refused(&["FailureDetectorMesh", "no keys"]);
    assert_mentions(&paste("quorate manager"), &["MTL1001", "QC-SED-101"]);
    assert_eq!(paste("quorate customer"), "");
    assert_mentions(&paste("/fe?wsdl"), &["VehicleReservationService"]);
    assert_mentions(&paste("/v1/openapi.json"), &["joinWaitlist"]);
    for (role, name) in [("manager", "kv"), ("customer", "mesh")] {
        sandbox.quorate(&[role, name, "MTLM1111", "list"]).assert_refused(&["no reservations"]);
    }

    let secrets =
        ["identity.json", "admin/tls.key", "tokens/kv-store-0", "../../kv-client/tls.key"];
    for secret in secrets {
        let metadata = fs::metadata(sandbox.path(".quorate/resources/kv").join(secret)).unwrap();
        assert_eq!(metadata.permissions().mode() & 0o777, 0o600, "{secret}");
    }
}

#[test]
fn a_restart_keeps_ports_data_and_certificates() {
    let (sandbox, mut run) = Sandbox::with_store("");
    sandbox.quorate(&["put", "kv", "a", "1"]).text();
    let lasting = || {
        let certificate = fs::read(sandbox.path(".quorate/kv-client/tls.crt")).unwrap();
        (sandbox.each("kv", "endpoint"), sandbox.each("kv", "incarnation"), certificate)
    };
    let before = lasting();
    sandbox.quorate(&["run", "-f", "kv.yaml"]).assert_refused(&["another `quorate run`"]);

    signal(&sandbox.each("kv", "pid")[1], SIGSTOP);
    assert!(run.end(SIGINT).success());
    assert!(!before.0.iter().any(listens));

    sandbox.write("ring.yaml", store("kv", "protocol: RingBroadcast"));
    let changed = sandbox.quorate(&["run", "-f", "ring.yaml"]);
    changed.assert_refused(&["already has data in .quorate", "spec.protocol cannot be changed"]);

    let mut run = sandbox.start(&["-f", "kv.yaml"]);
    run.wait_for("kv is ready");
    assert_eq!(lasting(), before);
    assert_eq!(sandbox.quorate(&["get", "kv", "a"]).text(), "1");
    assert!(run.end(SIGTERM).success());
    assert!(!before.0.iter().any(listens));
}

#[test]
fn sigkill_leaves_no_node_and_no_stale_status() {
    let (sandbox, mut run) = Sandbox::with_store("");
    let endpoints = sandbox.each("kv", "endpoint");
    assert!(endpoints.iter().all(listens));

    run.end(SIGKILL);
    eventually("every node has ended", || !endpoints.iter().any(listens));
    for command in [&["status", "kv"][..], &["status", "kv", "-o", "json"], &["get", "kv", "a"]] {
        sandbox.quorate(command).assert_refused(&["kv is not running"]);
    }
}

#[test]
fn a_node_that_cannot_start_is_tried_again_with_the_reason_shown() {
    let (sandbox, mut run) = Sandbox::with_store("replicas: 1");
    // Unlike a port from the system, this one cannot go to an outgoing connection once it is free.
    let endpoint = sandbox.each("kv", "endpoint").remove(0);
    let (_, port) = address(&endpoint).split_once(':').unwrap();
    run.end(SIGTERM);
    let squatter = TcpListener::bind(address(&endpoint)).unwrap();

    let other = Sandbox::new();
    other.write("kv.yaml", store("kv", "replicas: 1"));
    let run = other.start(&["-f", "kv.yaml", "--port", port]);
    run.wait_for("starting it again in 400ms");
    assert_mentions(&run.output(), &["kv-store-0 ended", port, "in use"]);

    drop(squatter);
    run.wait_for("kv is ready");
    assert_eq!(other.each("kv", "endpoint"), [endpoint]);
}

#[test]
fn an_unreadable_identity_is_never_replaced() {
    let (sandbox, mut run) = Sandbox::with_store("replicas: 1");
    run.end(SIGTERM);
    let identity = ".quorate/resources/kv/identity.json";
    sandbox.write(identity, "{");
    sandbox.quorate(&["run", "-f", "kv.yaml"]).assert_refused(&[identity]);
    assert_eq!(fs::read_to_string(sandbox.path(identity)).unwrap(), "{");
}
