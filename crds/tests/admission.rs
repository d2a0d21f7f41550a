use quorate_crds::{
    BftCluster, BftClusterSpec, ClientSecurity, Kind, PaxosStore, PaxosStoreSpec,
    ReplicatedReservationService, admit, definitions_yaml,
};
use serde_json::{Value, json};

fn manifest(kind: &str, spec: Value) -> Value {
    let header = json!({"name": "kv"});
    json!({"apiVersion": "quorate.dev/v1alpha1", "kind": kind, "metadata": header, "spec": spec})
}

fn store(spec: Value) -> Value {
    manifest("PaxosStore", spec)
}

fn admitted(spec: Value) -> PaxosStore {
    admit(&store(spec), None).unwrap()
}

fn refused_fields(resource: &Value, old: Option<&Value>) -> Vec<String> {
    let errors = admit::<PaxosStore>(resource, old).err().map(|refusal| refusal.0);
    errors.into_iter().flatten().map(|error| error.field).collect()
}

#[test]
fn the_committed_definitions_are_current() {
    assert!(include_str!("../quorate.yaml") == definitions_yaml(), "run `make generate`");
}

#[test]
fn an_empty_or_missing_spec_gets_the_defaults() {
    for spec in [json!({}), json!(null), json!({"storage": null, "resources": {"limits": {}}})] {
        assert_eq!(admitted(spec).spec, PaxosStoreSpec::default());
    }
    let store = admitted(json!({}));
    assert_eq!(store.common().client_security, ClientSecurity::MutualTls);
    assert_eq!(store.spec.store.settings().history_seconds, Some(3600));
    assert_eq!(store.spec.store.settings().quota_bytes, 924 << 20);
    assert_eq!(
        store.seats(&store.roles()[0], &Default::default()),
        ["kv-store-0", "kv-store-1", "kv-store-2"]
    );
}

#[test]
fn settings_follow_the_spec() {
    let settings = |spec| admitted(spec).spec.store.settings();
    assert_eq!(settings(json!({"historyRetention": "1d1h30m"})).history_seconds, Some(91_800));
    assert_eq!(settings(json!({"historyRetention": "Never"})).history_seconds, None);
    assert_eq!(settings(json!({"storage": {"size": 1 << 30}})).quota_bytes, 230 << 20);
    let large_request = json!({"resources": {"requests": {"memory": "3Gi"}}});
    assert_eq!(settings(large_request).quota_bytes, 1436 << 20);
}

#[test]
fn advertised_urls_replace_the_platforms_and_are_in_the_certificates() {
    let exposure = |spec| {
        let members = [("m0".to_owned(), "inside:2379".to_owned())].into_iter();
        admitted(spec).exposure(vec!["localhost".into()], members)
    };
    assert_eq!(exposure(json!({})).client_urls["m0"], ["https://inside:2379"]);
    let outside = exposure(json!({
        "advertisedURLs": ["https://$(POD_NAME).kv.example:443", "https://[2001:db8::1]:2379"],
        "extraCertificateNames": ["*.kv.example", "192.0.2.1"],
    }));
    assert_eq!(outside.client_urls["m0"][0], "https://m0.kv.example:443");
    let names = ["*.kv.example", "192.0.2.1", "2001:db8::1", "localhost", "m0.kv.example"];
    assert_eq!(outside.server_names, names);
}

#[test]
fn a_bad_spec_is_refused_by_field() {
    let both = |name: &str, request: Value, limit: Value| json!({"resources": {"requests": {name: request}, "limits": {name: limit}}});
    let cases = [
        (json!({"replicas": 0}), "replicas"),
        (json!({"replicas": 16}), "replicas"),
        (json!({"replicas": "3"}), "replicas"),
        (json!({"replica": 3}), "replica"),
        (json!({"protocol": "Raft"}), "protocol"),
        (json!({"clientSecurity": "tls"}), "clientSecurity"),
        (json!({"paused": "yes"}), "paused"),
        (json!({"image": ""}), "image"),
        (json!({"image": "x".repeat(513)}), "image"),
        (json!({"historyRetention": "soon"}), "historyRetention"),
        (json!({"historyRetention": "0s"}), "historyRetention"),
        (json!({"tokenRetention": "Never"}), "tokenRetention"),
        (json!({"advertisedURLs": "https://kv:2379"}), "advertisedURLs"),
        (json!({"advertisedURLs": ["kv.example.com:2379"]}), "advertisedURLs"),
        (json!({"advertisedURLs": ["https://kv:2379/v3"]}), "advertisedURLs"),
        (json!({"extraCertificateNames": ["a b"]}), "extraCertificateNames"),
        (json!({"extraCertificateNames": [7]}), "extraCertificateNames"),
        (json!({"clientCertificates": [{"name": "../root"}]}), "clientCertificates"),
        (json!({"clientCertificates": vec![json!({"name": "a"}); 65]}), "clientCertificates"),
        (json!({"storage": "8Gi"}), "storage"),
        (json!({"storage": {"size": "8GB"}}), "storage.size"),
        (json!({"storage": {"size": "1e999"}}), "storage.size"),
        (json!({"storage": {"size": "255Mi"}}), "storage.size"),
        (json!({"storage": {"size": 8}}), "storage.size"),
        (json!({"storage": {"storageClassName": "Fast SSD"}}), "storage.storageClassName"),
        (json!({"resources": {"limits": {"memory": "64Mi"}}}), "resources.limits.memory"),
        (json!({"resources": {"limits": {"cpu": -1}}}), "resources.limits.cpu"),
        (both("memory", json!("2Gi"), json!("1Gi")), "resources.requests.memory"),
        (both("cpu", json!(2), json!("1500m")), "resources.requests.cpu"),
        (both("ephemeral-storage", json!("2G"), json!(1)), "resources.requests.ephemeral-storage"),
    ];
    for (spec, field) in cases {
        assert_eq!(refused_fields(&store(spec), None), [format!("spec.{field}")]);
    }
    admitted(both("cpu", json!("500m"), json!(1)));
}

#[test]
fn a_bad_header_is_refused_by_field() {
    let with = |field: &str, value| {
        let mut resource = store(json!({}));
        resource[field] = value;
        refused_fields(&resource, None)
    };
    for name in [json!("1st"), json!("a.b"), json!("x".repeat(41)), json!(7), json!(null)] {
        assert_eq!(with("metadata", json!({"name": name})), ["metadata.name"]);
    }
    assert!(with("metadata", json!({"name": "x".repeat(40), "labels": {"a": "b"}})).is_empty());
    assert_eq!(with("metadata", json!({"name": "kv", "label": {}})), ["metadata.label"]);
    assert_eq!(with("apiVersion", json!("v1")), ["apiVersion"]);
    assert_eq!(with("specs", json!({})), ["specs"]);
}

#[test]
fn immutable_fields_cannot_be_changed_added_or_removed() {
    let plain = store(json!({}));
    let cases = [
        (json!({"protocol": "RingBroadcast"}), "spec.protocol"),
        (json!({"podSecurityContext": {"runAsUser": 7}}), "spec.podSecurityContext.runAsUser"),
        (json!({"storage": {"storageClassName": "fast"}}), "spec.storage.storageClassName"),
    ];
    for (spec, field) in cases {
        let other = store(spec);
        assert_eq!(refused_fields(&other, Some(&plain)), [field]);
        assert_eq!(refused_fields(&plain, Some(&other)), [field]);
        assert!(refused_fields(&other, Some(&other)).is_empty());
    }
    let allowed = json!({"paused": true, "replicas": 5, "storage": {"size": "8192Mi", "whenDeleted": "Delete"}});
    assert!(refused_fields(&store(allowed), Some(&plain)).is_empty());
}

#[test]
fn a_volume_only_grows_and_a_per_key_store_keeps_its_size() {
    let sized = |size| store(json!({"storage": {"size": size}}));
    assert!(refused_fields(&sized("9Gi"), Some(&sized("8Gi"))).is_empty());
    assert_eq!(refused_fields(&sized("8Gi"), Some(&sized("9Gi"))), ["spec.storage.size"]);
    let per_key = |replicas| store(json!({"protocol": "PerKey", "replicas": replicas}));
    assert!(refused_fields(&per_key(5), None).is_empty());
    assert_eq!(refused_fields(&per_key(5), Some(&per_key(3))), ["spec.replicas"]);
}

#[test]
fn a_fleet_is_unchanged_however_its_prices_are_written() {
    let service = |price: Value| {
        let fleet = json!([{"id": "MTL1", "plate": "P", "type": "SUV", "price": price}]);
        manifest("ReplicatedReservationService", json!({"fleet": fleet}))
    };
    let old = service(json!(80.0));
    let admits = |price| admit::<ReplicatedReservationService>(&service(price), Some(&old)).is_ok();
    assert_eq!([json!(80), json!(80.0), json!(80.5)].map(admits), [true, true, false]);
}

fn bft(spec: Value, old: Option<Value>) -> Result<BftCluster, String> {
    let old = old.map(|old| manifest("BftCluster", old));
    admit(&manifest("BftCluster", spec), old.as_ref()).map_err(|refusal| refusal.to_string())
}

#[test]
fn a_bft_cluster_has_three_replicas_for_each_fault_and_one_more() {
    assert_eq!(bft(json!({}), None).unwrap().spec, BftClusterSpec::default());
    let tolerance = |replicas: usize| {
        let role = bft(json!({"replicas": replicas}), None).ok()?.roles()[0];
        Some((replicas, role.quorum.tolerance(role.replicas)))
    };
    assert_eq!(Vec::from_iter((0..14).filter_map(tolerance)), [(4, 1), (7, 2), (10, 3)]);
}

#[test]
fn a_bft_cluster_may_change_its_gateways_but_not_its_replicas() {
    let change = |spec| bft(spec, Some(json!({}))).map(|it| it.roles()[1].replicas);
    assert_eq!(change(json!({"gateways": 10})), Ok(10));
    assert_eq!(change(json!({"gateways": 0})), Err("spec.gateways must be from 1 to 10".into()));
    assert_eq!(change(json!({"replicas": 7})), Err("spec.replicas cannot be changed".into()));
    let refusal = change(json!({"historyRetention": "0s"})).unwrap_err();
    assert!(refusal.starts_with("spec.historyRetention"), "{refusal}");
}

#[test]
fn clients_are_told_of_the_gateways_alone() {
    let members = ["kv-replica-0", "kv-gateway-0"].map(|it| (it.into(), format!("{it}:2379")));
    let exposure = bft(json!({}), None).unwrap().exposure(vec![], members.into_iter());
    assert_eq!(Vec::from_iter(exposure.client_urls.keys()), ["kv-gateway-0"]);
}
