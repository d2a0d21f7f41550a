//! Manifests as people write them, good and bad.

use serde_json::json;

use crate::sandbox::{DIR, Sandbox, assert_mentions, store};

const SEVERAL_DOCUMENTS: &str = "\u{feff}# Staging\r
---\r
---\r
apiVersion: v1\r
kind: ConfigMap\r
metadata: {name: ports}\r
data: {80: web}\r
---\r
apiVersion: v1\r
kind: List\r
items:\r
  - apiVersion: quorate.dev/v1alpha1\r
    kind: PaxosStore\r
    metadata: {name: anchor}\r
    spec: &small\r
      replicas: 1  # enough here\r
      clientSecurity: Plaintext\r
  - apiVersion: quorate.dev/v1alpha1\r
    kind: PaxosStore\r
    metadata: {name: merged}\r
    spec:\r
      <<: *small\r
      clientSecurity: TLS\r
      storage:\r
---\r
";

const FROM_KUBECTL_GET: &str = r#"apiVersion: quorate.dev/v1alpha1
kind: PaxosStore
metadata:
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"quorate.dev/v1alpha1","kind":"PaxosStore","spec":{"replicas":1}}
  creationTimestamp: "2026-03-01T10:00:00Z"
  generation: 7
  name: exported
  namespace: staging
  resourceVersion: "4711"
  uid: 0b0f3c0e-5f0e-4a5b-9c3e-0d6c1f1f7a11
spec:
  replicas: 1
status:
  members:
  - {leader: true, name: exported-store-9, role: store, state: Healthy}
"#;

#[test]
fn a_folder_is_read_as_kubectl_would() {
    let sandbox = Sandbox::new();
    let json = json!({
        "apiVersion": "quorate.dev/v1alpha1",
        "kind": "PaxosStore",
        "metadata": {"name": "json"},
        "spec": {"replicas": 1},
    });
    sandbox.write("my app/windows.yaml", SEVERAL_DOCUMENTS);
    sandbox.write("my app/exported.yml", FROM_KUBECTL_GET);
    sandbox.write("my app/store.json", format!("{json:#}").replace("  ", "\t"));
    sandbox.write("my app/README.md", "not: [a manifest");
    sandbox.write("my app/._windows.yaml", [0, 5, 22, 7]);

    let run = sandbox.start(&["-f", "my app"]);
    let expected = [
        ("anchor", "Plaintext"),
        ("merged", "TLS"),
        ("exported", "MutualTLS"),
        ("json", "MutualTLS"),
    ];
    for (name, security) in expected {
        run.wait_for(&format!("{name} is ready"));
        let resource = sandbox.status(name);
        assert_eq!(resource["spec"]["clientSecurity"], security);
        assert_eq!(resource["metadata"]["generation"], 1);
        assert_eq!(sandbox.each(name, "name"), [format!("{name}-store-0")]);
        sandbox.quorate(&["put", name, "whose", name]).text();
    }
    for (name, _) in expected {
        assert_eq!(sandbox.quorate(&["get", name, "whose"]).text(), name);
    }
    assert_mentions(&run.output(), &["skipping ConfigMap ports in my app/windows.yaml"]);
}

#[test]
fn a_bad_manifest_is_refused_by_name_and_nothing_starts() {
    let good = store("kv", "");
    let cases: [(String, &[&str]); 13] = [
        (store("kv", "replicas: 0"), &["bad.yaml: PaxosStore kv: spec.replicas"]),
        (store("kv", "replicas: three"), &["spec.replicas", "three"]),
        (store("kv", "replicas: .inf"), &["spec.replicas"]),
        (store("kv", "replcas: 3"), &["spec.replcas"]),
        (store("kv", "clientSecurity: none"), &["spec.clientSecurity", "Plaintext"]),
        (store("kv", "storage: {size: 8GB}"), &["spec.storage.size"]),
        (store("../kv", ""), &["metadata.name"]),
        (good.replace("PaxosStore", "PaxosStor"), &["kind must be PaxosStore"]),
        (good.replace("quorate.dev", "quorate.io"), &["apiVersion must be quorate.dev/v1alpha1"]),
        (format!("{good}---\n{good}"), &["document 2", "kv is already used", "document 1"]),
        (format!("{good}---\nreplicas: 3\n"), &["document 2", "kind is required"]),
        (format!("{good}\tpaused: true\n"), &["bad.yaml", "line 6"]),
        ("# nothing yet\n".into(), &["no Quorate resource"]),
    ];
    let sandbox = Sandbox::new();
    for (manifest, words) in cases {
        sandbox.write("bad.yaml", manifest);
        sandbox.quorate(&["run", "-f", "bad.yaml"]).assert_refused(words);
    }
    let piped = store("kv", "paused: 1");
    sandbox.piped(&["run", "-f", "-"], piped.as_bytes()).assert_refused(&["spec.paused"]);
    sandbox.piped(&["run", "-f", "-"], &vec![b'#'; 9 << 20]).assert_refused(&["over 8 MiB"]);
    sandbox.quorate(&["run", "-f", "absent.yaml"]).assert_refused(&["absent.yaml"]);
    assert!(!sandbox.path(DIR).exists());
}
