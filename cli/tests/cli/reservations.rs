//! The manager's and the customer's clients.

use nix::sys::signal::Signal::{SIGCONT, SIGSTOP};
use serde_json::{Value, json};

use crate::sandbox::{Finished, Run, Sandbox, assert_mentions, eventually, signal};

const SEDAN: &str = "{id: MTL1001, plate: QC-1, type: Sedan, price: 80}";

struct Service {
    _run: Run,
    sandbox: Sandbox,
}

impl Service {
    /// Its name is also a command, and must not be taken for one.
    fn start(spec: &str) -> Self {
        let sandbox = Sandbox::new();
        let header = "apiVersion: quorate.dev/v1alpha1\nkind: ReplicatedReservationService";
        sandbox
            .write("it.yaml", format!("{header}\nmetadata: {{name: bookings}}\nspec: {{{spec}}}"));
        let run = sandbox.start(&["-f", "it.yaml"]);
        run.wait_for("bookings is ready");
        Self { _run: run, sandbox }
    }

    fn manager(&self, line: &str) -> Finished {
        self.sandbox.quorate(&words("manager", "MTLM1111", line))
    }

    fn customer(&self, id: &str, line: &str) -> Finished {
        self.sandbox.quorate(&words("customer", id, line))
    }

    fn account(&self, id: &str) -> Value {
        serde_json::from_str(&self.customer(id, "list -o json").text()).unwrap()
    }

    fn pids(&self, role: &str) -> Vec<Value> {
        let members = self.sandbox.members("bookings").into_iter();
        members.filter(|it| it["role"] == role).map(|it| it["pid"].clone()).collect()
    }
}

fn words<'a>(role: &'a str, id: &'a str, line: &'a str) -> Vec<&'a str> {
    [role, "bookings", id].into_iter().chain(line.split_whitespace()).collect()
}

#[test]
fn every_command_does_its_job() {
    let service = Service::start(&format!("fleet: [{SEDAN}]"));
    let manager = |line| service.manager(line).text();
    let customer = |line| service.customer("MTLU1111", line).text();

    // The ID has every character that means something in a URL.
    assert_eq!(manager("add MTL/?#%2F+é suv QC-2 99.5"), "Vehicle MTL/?#%2F+é added.\n");
    assert_eq!(
        manager("list"),
        "VEHICLE       TYPE    PLATE   PRICE   TODAY\n\
         MTL/?#%2F+é   SUV     QC-2    99.50   Available\n\
         MTL1001       Sedan   QC-1    80.00   Available\n"
    );
    assert_eq!(customer("find truck"), "No vehicles of that type.\n");
    assert_mentions(&customer("find sedan"), &["MTL1001   Sedan   80.00"]);

    assert_mentions(&customer("reserve MTL1001 01012020 2020-01-02"), &["Reserved MTL1001"]);
    assert_mentions(&customer("update MTL1001 2020-02-01 2020-02-03"), &["Reservation updated"]);
    assert_mentions(&customer("waitlist MTL/?#%2F+é 01032020 01032020"), &["Added to waitlist"]);
    assert_eq!(
        customer("list"),
        "VEHICLE       START        END          PRICE   STATUS\n\
         MTL1001       2020-02-01   2020-02-03   80.00   Booked\n\
         MTL/?#%2F+é   2020-03-01   2020-03-01   99.50   Waitlisted\n\
         \nBudget: 920.00\n"
    );
    assert_mentions(
        &manager("bookings"),
        &["MTL1001   MTLU1111   2020-02-01   2020-02-03   80.00"],
    );
    assert_mentions(&customer("cancel MTL/?#%2F+é"), &["Removed from waitlist"]);
    assert_mentions(&manager("close MTL1001 MTLU1111"), &["Closed"]);
    assert_mentions(&manager("remove MTL/?#%2F+é"), &["removed"]);

    // Two equal commands are two changes.
    manager("top-up MTLU1111 10");
    let reply: Value = serde_json::from_str(&manager("top-up MTLU1111 10 -o json")).unwrap();
    assert_eq!((&reply["outcome"], &reply["budget"]), (&json!("ToppedUp"), &json!(940.0)));
    assert_eq!(customer("list"), "No reservations.\n\nBudget: 940.00\n");

    let refusals = [
        ("remove MTL9 -o json", "Vehicle MTL9 not found."),
        ("remove WPG1001", "of the WPG office may do that.\n"),
        ("top-up MTLU1111 -5", "Invalid price or amount"),
        ("top-up MTLU1111 NaN", "AMOUNT is a number"),
        ("add MTL2", "usage: add VEHICLE TYPE PLATE PRICE"),
        ("reserve", "managers have add, remove"),
    ];
    for (line, complaint) in refusals {
        service.manager(line).assert_refused(&[complaint]);
    }
    for id in ["MTLM1111", "", "../a b"] {
        service.customer(id, "list").assert_refused(&["Invalid customer ID"]);
    }
    let wrong_kind = service.sandbox.quorate(&["get", "bookings", "a"]);
    wrong_kind.assert_refused(&["ReplicatedReservationService", "no keys"]);
}

#[test]
fn taken_dates_lead_to_the_waitlist_only_by_consent() {
    const RESERVE: &str = "reserve MTL1001 2030-01-01 2030-01-05";
    let service = Service::start(&format!("fleet: [{SEDAN}]"));
    let waits = |id| service.account(id)["reservations"][0]["waitlisted"].as_bool();
    let script =
        |id, lines: String| service.sandbox.piped(&words("customer", id, ""), lines.as_bytes());
    let typed = |id, line, keys| service.sandbox.typed(&words("customer", id, line), keys);

    service.customer("MTLU0001", &format!("{RESERVE} --waitlist")).text();
    assert_eq!(waits("MTLU0001"), Some(false));

    service.customer("MTLU0002", RESERVE).assert_refused(&["already reserved", "--waitlist"]);
    script("MTLU0002", format!("{RESERVE}\ny\n")).assert_refused(&["--waitlist", "\"y\""]);
    assert_eq!(typed("MTLU0002", RESERVE, &[("(y/n)", "n\n")]), Some(2));
    assert_eq!(waits("MTLU0002"), None);

    service.customer("MTLU0002", &format!("{RESERVE} --waitlist")).text();
    let session =
        script("MTLU0003", format!("# wait\nfly\n{RESERVE} --waitlist\nexit\ncancel MTL1001"));
    assert_eq!(session.code, Some(2));
    let line = format!("{RESERVE}\n");
    let keys = [("MTLU0004> ", &*line), ("(y/n)", "what\n"), ("y or n", "Y\n"), ("> ", "exit\n")];
    assert_eq!(typed("MTLU0004", "", &keys), Some(0));
    assert_eq!(["MTLU0002", "MTLU0003", "MTLU0004"].map(waits), [Some(true); 3]);

    service.customer("MTLU0001", "cancel MTL1001").text();
    assert_eq!(waits("MTLU0002"), Some(false));
}

#[test]
fn a_listing_has_every_page() {
    let service = Service::start("clientSecurity: Plaintext");
    let script: String =
        (0..1001).map(|it| format!("add MTL&{it:04} Truck 'QC {it}' 1\n")).collect();
    service.sandbox.piped(&words("manager", "MTLM1111", ""), script.as_bytes()).text();

    assert_eq!(service.manager("list").text().lines().count(), 1 + 1001);
    let found = service.customer("WPGU1111", "find truck -o json").text();
    let found: Value = serde_json::from_str(&found).unwrap();
    assert_eq!(
        (&found["vehicles"][1000]["id"], &found["next"]),
        (&json!("MTL&1000"), &json!(null))
    );
}

#[test]
fn a_change_runs_once_however_often_it_is_sent() {
    let service = Service::start("paused: true");
    let (front_ends, replicas) = (service.pids("frontend"), service.pids("replica"));
    let budget = || service.account("MTLU1111")["budget"].as_f64().unwrap();

    signal(&front_ends[0], SIGSTOP);
    service.manager("top-up MTLU1111 1").text();
    signal(&front_ends[0], SIGCONT);
    assert_eq!(budget(), 1001.0);

    // Both front ends have it put in order, and neither can get an answer.
    replicas.iter().for_each(|pid| signal(pid, SIGSTOP));
    let unanswered = service.manager("top-up MTLU1111 10");
    replicas.iter().for_each(|pid| signal(pid, SIGCONT));
    unanswered.assert_refused(&["error: the outcome is unknown", "frontend-0:", "frontend-1:"]);
    eventually("the top-up shows", || budget() > 1001.0);
    assert_eq!(budget(), 1011.0);

    front_ends.iter().for_each(|pid| signal(pid, SIGSTOP));
    service.manager("top-up MTLU1111 100").assert_refused(&["nothing was changed"]);
}
