//! What SOAP and JSON share: certificates, idempotency keys and outages.

use quorate_api::Unavailable;

use crate::server::{Client, assert_like};

const TOP_UP: &str = r#"POST managers/MTLM1111/top-ups {"customer":"MTLU1111","amount":5}"#;
const RESERVE: &str = "reserveVehicle MTLU2222 MTL1 01012001 02012001";

#[tokio::test]
async fn a_certificate_is_for_anybody_a_role_or_one_user() {
    let users = ["MTLU1111", "MTLU2222", "MTLM1111", "MTLM2222"];
    for (name, allowed) in [
        ("client", &users[..]),
        ("customer", &users[..2]),
        ("manager", &users[2..]),
        ("mtlu1111", &users[..1]),
        ("mtlm2222", &users[3..]),
        ("mtlu", &[]),
        ("", &[]),
    ] {
        let client = Client { certificate: Some(name), ..Client::start() };
        for user in users {
            let (path, operation) = match user.starts_with("MTLU") {
                true => (format!("customers/{user}/reservations"), "listCustomerReservations"),
                false => (format!("managers/{user}/vehicles"), "listAvailableVehicle"),
            };
            let json = client.json(&format!("GET {path}")).await.brief();
            let soap = client.soap(&format!("{operation} {user}")).await;
            let expected = if allowed.contains(&user) {
                ("200 Listed", false)
            } else {
                ("403 Forbidden", true)
            };
            assert_eq!((&*json, soap.starts_with("Fault Client")), expected, "{name} as {user}");
        }
        assert_eq!(client.requests_run(), 2 * allowed.len() as u64);
    }
}

#[tokio::test]
async fn a_customer_cannot_manage_under_their_own_id() {
    let client = Client { certificate: Some("mtlu1111"), ..Client::start() };
    let reply = client.json(&TOP_UP.replace("MTLM", "MTLU")).await;
    assert_eq!(reply.brief(), "400 InvalidManager");
}

#[tokio::test]
async fn an_unknown_outcome_is_safe_to_retry_with_a_key() {
    for outage in [Unavailable::TimedOut, Unavailable::Stopped] {
        let client = Client::start().with("idempotency-key", "one");
        *client.server.outage.lock().unwrap() = Some(outage);
        let reply = client.json(TOP_UP).await;
        assert_eq!(reply.brief(), "504 OutcomeUnknown");
        assert!(!reply.headers.contains_key("retry-after"));
        assert_like(&client.soap(RESERVE).await, "Fault Server: the outcome is unknown*");

        *client.server.outage.lock().unwrap() = None;
        let reply = client.json(TOP_UP).await;
        assert_eq!(reply.json()["budget"], 1005.0);
        assert_eq!(reply.headers["quorate-sequence"], "1");
        assert_like(&client.soap(RESERVE).await, "SUCCESS: Reserved MTL1*920.0");
        let account = client.json("GET customers/MTLU1111/reservations").await;
        assert_eq!(account.json()["budget"], 1005.0);
    }
}

#[tokio::test]
async fn a_request_that_was_turned_away_says_that_it_did_not_run() {
    for outage in [Unavailable::NotServing, Unavailable::Overloaded] {
        let client = Client::start();
        *client.server.outage.lock().unwrap() = Some(outage);
        let reply = client.json(TOP_UP).await;
        assert_eq!(reply.brief(), "429 Overloaded");
        assert!(reply.headers.contains_key("retry-after"));
        assert_like(&client.soap("findVehicle MTLU1111 SUV").await, "Fault Server: *has not run*");
    }
}

#[tokio::test]
async fn a_key_is_for_one_request() {
    let client = Client::start().with("idempotency-key", "one");
    assert_eq!(client.json(TOP_UP).await.brief(), "200 ToppedUp");
    assert_eq!(client.json(&TOP_UP.replace('5', "6")).await.brief(), "422 KeyReused");
    assert_like(&client.soap("removeVehicle MTLM1111 MTL1").await, "FAIL: *idempotency key*");
    for bad in ["", "clé", "k".repeat(129).leak()] {
        let reply = client.with("idempotency-key", bad).json(TOP_UP).await;
        assert_eq!(reply.brief(), "400 BadRequest", "{bad}");
    }
}
