//! The commands that reach a running store.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::ffi::OsStrExt;
use std::{fs, thread};

use nix::sys::signal::Signal::{SIGSTOP, SIGTERM};
use serde_json::Value;

use crate::sandbox::{DIR, Sandbox, address, assert_mentions, eventually, signal};

const SET: &str = "KEY Value Successfully Set\n";
const DELETED: &str = "Key-Value Successfully Deleted\n";
const MISSING: &str = "KEY does not exist\n";

#[test]
fn the_shell_gives_its_replies_and_survives_bad_lines() {
    let (sandbox, _run) = Sandbox::with_store("replicas: 1");
    let shell = |script: &str| sandbox.piped(&["shell", "kv"], script.as_bytes());

    let session = shell("put HELLO WORLD\nget HELLO\ndelete HELLO\nget HELLO\nexit\nput a late\n");
    assert_eq!(session.text(), format!("{SET}WORLD\n{DELETED}"));
    assert_eq!(session.stderr, MISSING);
    assert_eq!(sandbox.quorate(&["get", "kv", "a"]).code, Some(1));

    let session =
        shell("# a comment\r\n\r\nput a b c\r\nfetch a\r\nPUT 'a b' \"c  d\"\r\nget \"a b\"");
    assert_eq!((session.code, session.stdout), (Some(2), format!("{SET}c  d\n").into()));
    assert_mentions(&session.stderr, &["quote a word that has spaces", "\"fetch\""]);
}

#[test]
fn a_missing_key_cannot_be_mistaken_for_a_value() {
    let (sandbox, _run) = Sandbox::with_store("replicas: 1");
    assert_eq!(sandbox.quorate(&["put", "kv", "a", MISSING]).text(), SET);
    assert_eq!(sandbox.quorate(&["get", "kv", "a"]).text(), MISSING);
    assert_eq!(sandbox.quorate(&["delete", "kv", "a"]).text(), DELETED);
    for command in ["get", "delete"] {
        let missing = sandbox.quorate(&[command, "kv", "a"]);
        assert_eq!(
            (missing.code, missing.stdout, missing.stderr),
            (Some(1), vec![], MISSING.into())
        );
    }
    sandbox.quorate(&["get", "vk", "a"]).assert_refused(&["no resource called vk in .quorate"]);
}

#[test]
fn keys_and_values_keep_every_byte() {
    let (sandbox, _run) = Sandbox::with_store("replicas: 1");
    let raw = |words: &[&[u8]], input: &[u8]| {
        let finished =
            sandbox.piped(&words.iter().map(|it| OsStr::from_bytes(it)).collect::<Vec<_>>(), input);
        assert_eq!(finished.code, Some(0), "{}", finished.stderr);
        finished.stdout
    };
    let keys = "a/b|a%2Fb|a//b/|/|.|..|a b|a+b|?prefix=|#|%|ключ🔑|-x|a\nb".split('|');
    let keys: Vec<&[u8]> = keys.map(str::as_bytes).chain([&b"\xff\xfe"[..]]).collect();
    for key in &keys {
        raw(&[b"put", b"kv", b"--", key, key], b"");
    }
    for key in &keys {
        assert_eq!(raw(&[b"get", b"kv", b"--", key], b""), *key);
    }

    let every_byte: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
    raw(&[b"put", b"kv", b"blob"], &every_byte);
    assert!(raw(&[b"get", b"kv", b"blob"], b"") == every_byte);
    for value in ["", "-5"] {
        sandbox.quorate(&["put", "kv", "n", value]).text();
        assert_eq!(sandbox.quorate(&["get", "kv", "n"]).text(), value);
    }

    sandbox.quorate(&["put", "kv", "", "v"]).assert_refused(&["a key cannot be empty"]);
    sandbox.piped(&["put", "kv", "big"], &vec![0; 3 << 20]).assert_refused(&["must be under"]);
    sandbox.piped(&["put", "kv", "big"], &vec![0; 5 << 20]).assert_refused(&["over 4 MiB"]);
}

#[test]
fn commands_work_around_frozen_members() {
    let (sandbox, _run) = Sandbox::with_store("paused: true");
    let mut members = sandbox.members("kv");
    members.sort_by_key(|member| member["leader"] != true);
    assert!(members[0]["leader"] == true && members[1]["leader"] == false);
    assert!(members.iter().all(|member| member["appliedIndex"].is_u64()));

    signal(&members[0]["pid"], SIGSTOP);
    assert_eq!(sandbox.quorate(&["put", "kv", "a", "1"]).text(), SET);
    assert_eq!(sandbox.quorate(&["get", "kv", "a"]).text(), "1");
    let table = sandbox.quorate(&["status", "kv"]).text();
    let frozen = members[0]["name"].as_str().unwrap();
    let row = table.lines().find(|line| line.starts_with(frozen)).unwrap();
    assert_mentions(row, &["no answer"]);
    assert_mentions(&table, &["1 key at revision 2", "Ready", "follower", "agrees"]);

    signal(&members[1]["pid"], SIGSTOP);
    let refused = sandbox.quorate(&["put", "kv", "a", "2"]);
    refused.assert_refused(&["nothing was changed", "kv-store-0:", "kv-store-1:", "kv-store-2:"]);
}

#[test]
fn a_write_whose_answer_is_lost_is_not_sent_again() {
    let (sandbox, _run) = Sandbox::with_store("replicas: 1, clientSecurity: Plaintext");
    let member = address(&sandbox.each("kv", "endpoint")[0]).to_string();
    let relay = TcpListener::bind("127.0.0.1:0").unwrap();
    let path = ".quorate/resources/kv/published.json";
    let mut published: Value =
        serde_json::from_slice(&fs::read(sandbox.path(path)).unwrap()).unwrap();
    published["members"][0]["ports"]["client"] = relay.local_addr().unwrap().port().into();
    sandbox.write(path, published.to_string());
    thread::spawn(move || {
        for client in relay.incoming() {
            let member = TcpStream::connect(&member).unwrap();
            thread::spawn(move || hang_up_after_put(client?, member));
        }
    });

    let lost = sandbox.quorate(&["put", "kv", "a", "1"]);
    lost.assert_refused(&["the write may or may not have taken effect"]);
    eventually("the write shows", || sandbox.quorate(&["get", "kv", "a"]).stdout == b"1");
    assert_mentions(&sandbox.quorate(&["status", "kv"]).text(), &["1 key at revision 2,"]);
}

/// Relays both ways, except for the answer to a PUT.
fn hang_up_after_put(mut client: TcpStream, mut member: TcpStream) -> io::Result<()> {
    let (mut requests, mut upstream) = (client.try_clone()?, member.try_clone()?);
    thread::spawn(move || io::copy(&mut requests, &mut upstream));
    let mut buffer = [0; 4096];
    loop {
        let length = member.read(&mut buffer)?;
        if length == 0 || buffer.starts_with(b"HTTP/1.1 201") {
            return client.shutdown(Shutdown::Both);
        }
        client.write_all(&buffer[..length])?;
    }
}

#[test]
fn a_fault_needs_the_specs_consent() {
    let (sandbox, _run) = Sandbox::with_store("replicas: 1");
    let pids = sandbox.each("kv", "pid");
    sandbox.quorate(&["fault", "kv", "kv-store-0", "crash"]).assert_refused(&["faultInjection"]);
    assert_eq!(sandbox.each("kv", "pid"), pids);
}

#[test]
fn faults_show_expire_and_clear() {
    let (sandbox, run) = Sandbox::with_store("faultInjection: true");
    let fault = |words: &[&str]| sandbox.quorate(&[&["fault", "kv"], words].concat());
    let shows = |text| sandbox.quorate(&["status", "kv"]).text().contains(text);
    fault(&["kv-store-7", "mute"]).assert_refused(&["kv-store-7", "kv-store-0, kv-store-1"]);
    fault(&["kv-store-0", "cut=nobody"]).assert_refused(&["nobody is not a peer"]);
    fault(&["kv-store-0", "explode"]).assert_refused(&["explode", "corrupt"]);
    fault(&["kv-store-0", "mute", "--for", "10ms"]).assert_refused(&["--for"]);

    assert_eq!(
        fault(&["kv-store-0", "delay=2ms"]).text(),
        "kv-store-0: delay=2ms injected for 5m\n"
    );
    fault(&["kv-store-1", "delay=1ms", "--for", "1s"]).text();
    eventually("the short fault has expired", || !shows("delay=1ms"));
    assert!(shows("delay=2ms"));
    fault(&["kv-store-0", "clear"]).text();
    assert!(!shows("delay=2ms"));

    let before = sandbox.each("kv", "pid").remove(2);
    fault(&["kv-store-2", "crash"]).text();
    run.wait_for("kv-store-2 ended");
    eventually("it runs again", || {
        let member = sandbox.members("kv").remove(2);
        member["pid"] != before && member["appliedIndex"].is_u64()
    });
}

#[test]
fn a_watch_shows_each_change_and_outlasts_the_run() {
    let (sandbox, mut run) = Sandbox::with_store("replicas: 1");
    let watch = sandbox.start_command("watch.out", &["status", "kv", "--watch", "--dir", DIR]);
    watch.wait_for("0 keys");
    sandbox.quorate(&["put", "kv", "a", "1"]).text();
    watch.wait_for("1 key at");
    run.end(SIGTERM);
    watch.wait_for("kv is not running");
    let _run = sandbox.start(&["-f", "kv.yaml"]);
    eventually("a second look", || {
        watch.output().rsplit("not running").next().unwrap().contains("1 key")
    });
}

#[test]
fn bash_completes_commands_and_options() {
    let script = Sandbox::new().quorate(&["completions", "bash"]).text();
    let complete = |words: &str, last: &str| {
        let call = format!(
            "{script}\nCOMP_WORDS=(quorate {words} {last}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n\
             _quorate quorate {last} {words}; echo ${{COMPREPLY[*]}}"
        );
        let output = std::process::Command::new("bash").args(["-c", &call]).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!([complete("", "sw"), complete("chaos", "--dr")], ["switchover\n", "--dry-run\n"]);
}
