//! The JSON API, and its OpenAPI document.

use std::collections::BTreeSet;

use quorate_services::reservations::{Booked, Date};
use serde_json::{Value, json};

use crate::server::{Client, steps};

/// Every route, with every status of success.
const TOUR: &str = r#"PUT managers/MTLM1111/vehicles/MTL2 {"plate":"P","type":"suv","price":5} => 201 VehicleAdded
    PUT managers/MTLM1111/vehicles/MTL2 {"plate":"P","type":"SUV","price":999.99} => 200 VehicleUpdated
    PUT managers/MTLM1111/vehicles/MTL2 {"plate":"P","type":"Van","price":5} => 400 InvalidType
    PUT managers/MTLM1111/vehicles/MTL2 {"plate":"P","type":"SUV","price":-5} => 400 InvalidAmount
    PUT managers/MTLM1111/vehicles/MTL2 {"plate":"","type":"SUV","price":5} => 400 InvalidPlate
    POST customers/MTLU1111/reservations {"vehicle":"MTL1","start":"01012001","end":"2001-01-02"} => 201 Reserved
    POST customers/MTLU1111/reservations {"vehicle":"MTL1","start":"01012001","end":"02012001"} => 409 AlreadyBooked
    POST customers/MTLU1111/reservations {"vehicle":"MTL2","start":"01012001","end":"02012001"} => 402 InsufficientBudget
    POST customers/MTLU1111/reservations {"vehicle":"MTL9","start":"01012001","end":"02012001"} => 404 NoVehicle
    POST customers/WPGU1111/reservations {"vehicle":"MTL1","start":"01012001","end":"02012001"} => 409 DatesTaken
    POST customers/WPGU1111/waitlist {"vehicle":"MTL1","start":"01012001","end":"02012001"} => 201 Waitlisted
    POST customers/WPGU1111/waitlist {"vehicle":"MTL1","start":"01012001","end":"02012001"} => 409 AlreadyWaiting
    GET customers/WPGU1111/reservations => 200 Listed
    PATCH customers/WPGU1111/reservations/MTL1 {"start":"02012001","end":"03012001"} => 202 Requeued
    PATCH customers/WPGU1111/reservations/MTL1 {"start":"03012001","end":"02012001"} => 400 InvalidDate
    PATCH customers/WPGU1111/reservations/MTL1 {"start":"03012001","end":"03012001"} => 200 Promoted
    PATCH customers/WPGU1111/reservations/MTL1 {"start":"03012001","end":"03019000"} => 200 Updated
    POST customers/WPGU1111/reservations {"vehicle":"MTL2","start":"01012001","end":"02012001"} => 409 OfficeLimit
    GET customers/WPGU1111/vehicles?type=sedan => 200 Listed
    GET customers/WPGU1111/vehicles => 400 InvalidType
    GET customers/MTLM1111/reservations => 400 InvalidCustomer
    GET managers/MTLU1111/vehicles => 400 InvalidManager
    GET managers/MTLM1111/vehicles => 200 Listed
    GET managers/MTLM1111/bookings => 200 Listed
    POST managers/MTLM1111/bookings/MTL1/WPGU1111/close => 409 NotFinished
    POST managers/MTLM1111/bookings/MTL1/MTLU1111/close => 200 Closed
    POST managers/MTLM1111/top-ups {"customer":"MTLU1111","amount":0.5} => 200 ToppedUp
    POST managers/MTLM1111/top-ups {"customer":"WPGU1111","amount":0.5} => 403 OtherOffice
    DELETE customers/WPGU1111/reservations/MTL1 => 200 Cancelled
    DELETE customers/WPGU1111/reservations/MTL1 => 404 NoReservation
    DELETE managers/MTLM1111/vehicles/TOR1 => 400 InvalidVehicle
    DELETE managers/MTLM1111/vehicles/MTL1 => 200 VehicleRemoved"#;

/// Enough of JSON Schema for this document. A field that the schema leaves out is a fault.
fn assert_conforms(value: &Value, schema: &Value, document: &Value) {
    if let Some(target) = schema["$ref"].as_str() {
        return assert_conforms(value, document.pointer(&target[1..]).unwrap(), document);
    }
    let kind = match value {
        Value::Object(fields) => {
            for name in schema["required"].as_array().into_iter().flatten() {
                assert!(fields.contains_key(name.as_str().unwrap()), "no {name} in {value}");
            }
            for (name, field) in fields {
                assert_conforms(field, &schema["properties"][name], document);
            }
            "object"
        }
        Value::Array(items) => {
            items.iter().for_each(|item| assert_conforms(item, &schema["items"], document));
            "array"
        }
        Value::Number(number) if number.is_u64() && schema["type"] == "integer" => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Bool(_) => "boolean",
        Value::Null => "null",
    };
    assert!(schema["type"].to_string().contains(kind), "{value} is no {schema}");
    assert!(schema["enum"].as_array().is_none_or(|it| it.contains(value)), "{value}, {schema}");
}

#[tokio::test]
async fn every_route_answers_as_the_openapi_document_says() {
    let client = Client::start();
    let document = client.json("GET openapi.json").await.json();
    let paths = document["paths"].as_object().unwrap();
    let conforms = |value: &Value, part: &Value| {
        assert_conforms(value, &part["content"]["application/json"]["schema"], &document);
    };
    let mut seen = BTreeSet::new();
    for (line, expected) in steps(TOUR) {
        let reply = client.json(line).await;
        assert_eq!(reply.brief(), expected, "{line}");
        assert_eq!(reply.headers["quorate-sequence"], client.requests_run().to_string());
        let words: Vec<_> = line.split(' ').collect();
        let given: Vec<_> = words[1].split('?').next().unwrap().split('/').collect();
        let is_it = |path: &&String| {
            let wanted: Vec<_> = path.split('/').skip(2).collect();
            wanted.len() == given.len()
                && wanted.iter().zip(&given).all(|(it, given)| it == given || it.starts_with('{'))
        };
        let (path, method) = (paths.keys().find(is_it).unwrap(), words[0].to_lowercase());
        let status = if reply.status < 300 { reply.status.to_string() } else { "default".into() };
        conforms(&reply.json(), &paths[path][&method]["responses"][&status]);
        if let Some(body) = words.get(2) {
            conforms(&serde_json::from_str(body).unwrap(), &paths[path][&method]["requestBody"]);
        }
        seen.insert(format!("{method} {path} {status}"));
    }
    for (path, methods) in paths {
        let methods = methods.as_object().unwrap();
        for (method, operation) in methods {
            for status in operation["responses"].as_object().unwrap().keys() {
                let reply = format!("{method} {path} {status}");
                assert!(status == "default" || seen.contains(&reply), "the tour misses {reply}");
            }
        }
        let reply = client.send("TRACE", &path.replace(['{', '}'], ""), "").await;
        let allowed = reply.headers["allow"].to_str().unwrap().to_lowercase();
        let documented: BTreeSet<_> = methods.keys().map(String::as_str).collect();
        assert_eq!((reply.status, allowed.split(", ").collect()), (405, documented));
    }
}

#[tokio::test]
async fn a_malformed_request_runs_nothing() {
    let (client, padding) = (Client::start(), " ".repeat(1 << 20));
    let script = format!(
        r#"GET customers => 404 UnknownPath
        GET customers/MTLU1111/reservations/MTL1/more => 404 UnknownPath
        GET customers/%ff/reservations => 400 BadRequest
        GET customers/%z/reservations => 400 BadRequest
        GET managers/MTLM1111/vehicles?colour=red => 400 BadRequest
        GET managers/MTLM1111/vehicles?limit=0 => 400 BadRequest
        GET managers/MTLM1111/vehicles?limit=1001 => 400 BadRequest
        POST managers/MTLM1111/top-ups => 400 BadRequest
        POST managers/MTLM1111/top-ups {{"customer":"MTLU1111"}} => 400 BadRequest
        POST managers/MTLM1111/top-ups {{"customer":"MTLU1111","amount":"1"}} => 400 BadRequest
        POST managers/MTLM1111/top-ups {{"customer":"MTLU1111","amount":1,"x":1}} => 400 BadRequest
        POST managers/MTLM1111/top-ups {padding}{{}} => 413 TooLarge"#
    );
    for (line, expected) in steps(&script) {
        assert_eq!(client.json(line).await.brief(), expected, "{line:.90}");
    }
    assert_eq!(client.requests_run(), 0);
}

#[tokio::test]
async fn replies_have_dollars_iso_dates_and_cursors() {
    let client = Client::start();
    let add =
        r#"PUT managers/WPGM1111/vehicles/WPG%2F%C3%A9 {"plate":"<:>","type":"SUV","price":19.99}"#;
    assert_eq!(client.json(add).await.json()["vehicle"], "WPG/é");
    for vehicle in ["WPG/é", "WPG1"] {
        let wish = json!({"vehicle": vehicle, "start": "03022001", "end": "04022001"});
        let reply = client.json(&format!("POST customers/WPGU1111/reservations {wish}")).await;
        let booked: Booked = serde_json::from_str(&reply.text).unwrap();
        assert_eq!((booked.vehicle.as_str(), Some(booked.end)), (vehicle, Date::parse("04022001")));
    }
    let booking = json!({
        "vehicle": "WPG/é", "customer": "WPGU1111", "start": "2001-02-03", "end": "2001-02-04",
        "paid": 19.99,
    });
    assert_eq!(
        client.json("GET managers/WPGM1111/bookings?limit=1").await.json(),
        json!({"outcome": "Listed", "bookings": [booking], "next": "WPG/é WPGU1111"})
    );
    let rest =
        client.json("GET managers/WPGM1111/bookings?after=WPG%2F%C3%A9+WPGU1111").await.json();
    assert_eq!((&rest["bookings"][0]["vehicle"], &rest["next"]), (&json!("WPG1"), &Value::Null));
    assert_eq!(
        client.json("GET customers/MTLU1111/vehicles?type=suv").await.json()["vehicles"],
        json!([{"id": "WPG/é", "type": "SUV", "plate": null, "price": 19.99, "status": "Available"}])
    );
}
