//! The reservation service under a real `quorate run`. T1 to T21 are its source design's scenarios.

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use quorate_admin::Fault;
use quorate_e2e::bed::{Bed, LocalBed, NAME};
use quorate_e2e::mishap::Mishap;
use quorate_e2e::service::{self, Desk, FRONT_ENDS, REPLICAS, Traffic, Upon};
use quorate_e2e::store::{Fate, Roll, Store};
use quorate_e2e::tools::repository;
use quorate_e2e::wait::until;
use quorate_harness::faults::{Faults, Signal, output_of};
use serde_json::{Value, json};
use tokio::process::Command;

type Service<'a> = Store<'a, LocalBed>;

async fn on_service(scenario: impl AsyncFnOnce(&Service, Roll, Desk) -> Result<()>) -> Result<()> {
    let founded = async |bed: &LocalBed| {
        let (service, roll) = service::found(bed).await?;
        scenario(&service, roll, Desk::at(&service.target, FRONT_ENDS[0]).await?).await
    };
    LocalBed::open().await?.run(founded).await
}

async fn play(desk: &mut Desk, transcript: &[(&str, &[&str])]) -> Result<()> {
    for (call, fragments) in transcript {
        desk.expect(call, fragments).await?;
    }
    Ok(())
}

#[tokio::test]
async fn t1_to_t5_and_t21_the_business_of_a_day() -> Result<()> {
    #[rustfmt::skip]
    const TRANSCRIPT: &[(&str, &[&str])] = &[
        ("addVehicle BNFM1111 AB-9 truck BNF9 99.5", &["SUCCESS: Vehicle BNF9 added."]),
        ("listAvailableVehicle BNFM1111", &["BNF1001 ", "\nBNF9 Truck AB-9 99.5 Available"]),
        ("removeVehicle BNFM1111 BNF9", &["SUCCESS: Vehicle BNF9 removed."]),
        ("findVehicle BNFU1111 Truck", &["No "]),

        ("reserveVehicle MTLU1111 MTL1001 01062031 03062031", &["SUCCESS: Reserved MTL1001", "budget: 920.0"]),
        ("cancelReservation MTLU1111 MTL1001", &["SUCCESS: Reservation cancelled.", "New budget: 1000.0"]),

        ("reserveVehicle MTLU1111 WPG1001 01062031 03062031", &["SUCCESS: Reserved WPG1001"]),
        ("reserveVehicle MTLU1111 WPG2001 01062031 03062031", &["FAIL: Already have 1 reservation at WPG office"]),
        ("findVehicle MTLU1111 SUV", &["MTL2001 SUV Available 120.0\nWPG2001 SUV Available 110.0"]),
        ("findVehicle WPGU1111 SUV", &["MTL2001 SUV Available 120.0\nWPG2001 SUV Available 110.0"]),
        ("findVehicle BNFU1111 SUV", &["MTL2001 SUV Available 120.0\nWPG2001 SUV Available 110.0"]),

        ("updateReservation MTLU1111 WPG1001 05062031 06062031", &["SUCCESS: Reservation updated.", "925.0"]),
        ("reserveVehicle WPGU2222 WPG1001 06062031 07062031", &["WAITLIST:"]),
        ("addToWaitList WPGU2222 WPG1001 06062031 07062031", &["SUCCESS: Added to waitlist for WPG1001"]),
        ("cancelReservation MTLU1111 WPG1001", &["SUCCESS:", "New budget: 1000.0", "auto-assigned from waitlist"]),
        ("listCustomerReservations WPGU2222", &["WPG1001 06062031 07062031 Price:75.0"]),
        ("reserveVehicle WPGU2222 WPG2001 06062031 07062031", &["SUCCESS:", "Remaining budget: 815.0"]),
    ];
    on_service(async |service, _, mut desk| {
        play(&mut desk, TRANSCRIPT).await?;
        let race =
            (10..).zip(service::desks(service, 16).await?).map(async |(n, mut desk): (u8, _)| {
                desk.soap(&format!("reserveVehicle MTLU00{n} MTL2001 01072031 02072031")).await
            });
        let replies = try_join_all(race).await?;
        let count = |prefix| replies.iter().filter(|reply| reply.starts_with(prefix)).count();
        ensure!((count("SUCCESS:"), count("WAITLIST:")) == (1, 15), "{replies:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn t6_to_t10_three_lies_in_a_row_get_a_replica_replaced() -> Result<()> {
    on_service(async |service, roll, mut desk| {
        let liar = REPLICAS[0];
        let mut ask =
            async || desk.expect("findVehicle MTLU1111 SUV", &["MTL2001 SUV", "110.0"]).await;
        let (lie, clear) = (Fault::Lie, Fault::Clear);
        for (fault, strikes) in [(&lie, 1), (&lie, 2), (&clear, 0), (&lie, 1), (&lie, 2)] {
            service.inject(liar, fault.clone()).await?;
            ask().await?;
            until(&format!("{strikes} strikes"), async || {
                let conduct = service::conduct(service, liar).await?;
                ensure!(conduct.strikes == strikes, "{conduct:?}");
                Ok(())
            })
            .await?;
        }
        service.expect(&roll, &[]).await?;
        ask().await?;
        service.expect_event("MemberRevoked", &format!("{liar} gave 3 wrong replies")).await?;
        service.expect(&roll, &[(liar, Fate::Rebuilt)]).await?;

        // With two of the others muted, no answer comes without the replacement's vote.
        until("the replacement to have a vote", async || service::conduct(service, liar).await)
            .await?;
        try_join_all(REPLICAS[2..].iter().map(|name| service.inject(name, Fault::Mute))).await?;
        ask().await
    })
    .await
}

#[tokio::test]
async fn t11_to_t14_a_dead_replica_is_confirmed_by_its_peers_and_rebuilt() -> Result<()> {
    on_service(async |service, roll, _| {
        let dead = REPLICAS[2];
        let mut traffic = Traffic::start(&service.target, Upon::FailTheTest).await?;
        // The platform would restart a killed process before its peers had their say.
        service.faults.signal(&[dead], Signal::SIGSTOP).await?;
        let verdict = format!("a majority of its peers hear nothing from {dead}");
        service.expect_event("MemberRevoked", &verdict).await?;
        traffic.await_progress().await?;
        service.expect_event("TransferStarted", dead).await?;
        service.expect(&roll, &[(dead, Fate::Rebuilt)]).await?;
        traffic.finish().await?;
        service::expect_equal_digests(service).await
    })
    .await
}

#[tokio::test]
async fn t15_to_t17_a_lying_donor_is_refused_and_then_replaced_itself() -> Result<()> {
    on_service(async |service, roll, mut desk| {
        let [liar, lost, honest, _] = REPLICAS;
        desk.expect("reserveVehicle WPGU1111 WPG1001 01062031 03062031", &["SUCCESS:"]).await?;
        service::expect_equal_digests(service).await?;
        // No request gives it away before it is asked for its state.
        service.inject(liar, Fault::Lie).await?;
        service.faults.lose_volumes(&[lost]).await?;
        for donor in [liar, honest] {
            let words = format!("{lost} copies the state of {donor}");
            service.expect_event("TransferStarted", &words).await?;
        }
        let traffic = Traffic::start(&service.target, Upon::FailTheTest).await?;
        service.expect(&roll, &[(liar, Fate::Rebuilt), (lost, Fate::Rebuilt)]).await?;
        traffic.finish().await?;
        desk.expect("listCustomerReservations WPGU1111", &["WPG1001 01062031 03062031"]).await?;
        service::expect_equal_digests(service).await
    })
    .await
}

#[tokio::test]
async fn t18_to_t20_loss_brings_duplicates_reordering_and_replays() -> Result<()> {
    on_service(async |service, roll, _| {
        let traffic = Traffic::start(&service.target, Upon::RepeatWithItsKey).await?;
        let inject_all = async |fault: Fault| {
            try_join_all(roll.names().iter().map(|name| service.inject(name, fault.clone()))).await
        };
        inject_all(Fault::Loss(0.1)).await?;
        until("every replica to have met all three", async || {
            for counts in service::replica_reports(service).await?.iter().map(|it| it.deliveries) {
                let met = counts.map(|it| [it.held_back, it.duplicates, it.replays]);
                ensure!(met.is_some_and(|all| all.iter().all(|count| *count >= 5)), "{counts:?}");
            }
            Ok(())
        })
        .await?;
        inject_all(Fault::Clear).await?;
        traffic.finish().await?;
        service::expect_equal_digests(service).await?;
        service.expect(&roll, &[]).await.map(drop)
    })
    .await
}

#[tokio::test]
async fn a_diverged_replica_and_a_sequencer_without_its_volume_are_rebuilt() -> Result<()> {
    on_service(async |service, roll, _| {
        // Its digest gives it away, since nobody asks it anything.
        Traffic::start(&service.target, Upon::FailTheTest).await?.finish().await?;
        let roll = Mishap::Diverged.befall(service, &roll, REPLICAS[1]).await?;
        let traffic = Traffic::start(&service.target, Upon::FailTheTest).await?;
        Mishap::LostVolume.befall(service, &roll, &roll.leader).await?;
        traffic.finish().await
    })
    .await
}

/// `credentials` is under the clients' folder.
async fn zeep(
    service: &Service<'_>,
    credentials: &str,
    calls: impl IntoIterator<Item = &Value>,
) -> Result<Vec<String>> {
    let port = service.bed.client_port(&service.target).await?.port;
    let suites = repository().join("e2e/suites");
    let mut zeep = Command::new(suites.join("python.sh"));
    zeep.current_dir(service.bed.folder().resource(NAME).client_credentials().join(credentials));
    zeep.arg(suites.join("soap_client.py")).arg(format!("https://localhost:{port}/fe?wsdl"));
    zeep.args(calls.into_iter().map(Value::to_string));
    Ok(serde_json::from_str(&output_of(&mut zeep).await?)?)
}

#[tokio::test]
async fn a_changed_spec_adds_an_office_and_a_certificate_for_one_customer() -> Result<()> {
    on_service(async |service, roll, mut desk| {
        let mut spec = service::spec();
        spec["offices"] = json!(["MTL", "WPG", "BNF", "YUL"]);
        spec["clientCertificates"] = json!([{"name": "yulu1111"}]);
        service.bed.apply_as(service::KIND, spec).await?;
        let find = "findVehicle YULU1111 SUV";
        until("the new office", async || desk.expect(find, &["MTL2001"]).await).await?;
        service.expect(&roll, &[]).await?;

        let call = async |call| zeep(service, "users/yulu1111", [&call]).await;
        let own = call(json!(["listCustomerReservations", "YULU1111"])).await?;
        ensure!(own[0].starts_with("No reservations"), "{own:?}");
        for other in
            [["listCustomerReservations", "YULU2222"], ["listAvailableVehicle", "YULM1111"]]
        {
            let refusal = format!("{:?}", call(json!(other)).await);
            ensure!(refusal.contains("is not for this user"), "{refusal}");
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn zeep_runs_all_nine_operations_from_the_wsdl_alone() -> Result<()> {
    const PLATE: &str = "é:<b>&amp;]]>";
    let dates = ["01062031", "03062031"];
    let transcript = [
        (json!(["addVehicle", "BNFM1111", PLATE, "Truck", "BNF9", 99.5]), "SUCCESS: Vehicle BNF9"),
        (json!(["listAvailableVehicle", "BNFM1111"]), &*format!("BNF9 Truck {PLATE} 99.5")),
        (json!(["findVehicle", "MTLU1111", "truck"]), "BNF9 Truck Available 99.5"),
        (json!(["reserveVehicle", "MTLU1111", "BNF9", dates[0], dates[1]]), "budget: 900.5"),
        (json!(["addToWaitList", "WPGU1111", "BNF9", dates[0], dates[0]]), "SUCCESS: Added to"),
        (json!(["updateReservation", "MTLU1111", "BNF9", dates[1], dates[1]]), "auto-assigned"),
        (json!(["listCustomerReservations", "WPGU1111"]), "BNF9 01062031 01062031 Price:99.5"),
        (json!(["cancelReservation", "MTLU1111", "BNF9"]), "New budget: 1000.0"),
        (json!(["removeVehicle", "BNFM1111", "BNF9"]), "SUCCESS: Vehicle BNF9 removed."),
    ];
    on_service(async |service, _, _| {
        let calls = transcript.iter().map(|(call, _)| call);
        let replies = zeep(service, "", calls).await?;
        ensure!(replies.len() == transcript.len(), "{replies:?}");
        for ((call, fragment), reply) in transcript.iter().zip(replies) {
            ensure!(reply.contains(fragment), "{call} gave {reply}");
        }
        Ok(())
    })
    .await
}
