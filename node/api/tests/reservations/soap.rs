//! The SOAP contract.

use roxmltree::{Document, Node};

use crate::server::{Client, ENVELOPE, NAMESPACE, OPERATIONS, assert_like, enveloped, steps};

async fn script(script: &str) {
    let client = Client::start();
    for (request, pattern) in steps(script) {
        assert_like(&client.soap(request).await, pattern);
    }
}

#[tokio::test]
async fn the_nine_operations_reply_with_the_fragments_that_clients_match() {
    script(
        "listAvailableVehicle BNFM1111 => No *
         findVehicle BNFU1111 Truck => No *
         listCustomerReservations MTLU1111 => No *
         addVehicle MTLM1111 QC-1 suv MTL2 1.2E2 => SUCCESS: Vehicle MTL2 added.
         addVehicle MTLM1111 QC-2 Truck MTL2 999.99 => SUCCESS: Vehicle MTL2 updated.
         reserveVehicle MTLU1111 MTL1 01012001 31129000 => \
             SUCCESS: Reserved MTL1 *Cost: 80.0*Remaining budget: 920.0
         listAvailableVehicle MTLM1111 => \
             MTL1 Sedan P-MTL1 80.0 Reserved|MTL2 Truck QC-2 999.99 Available
         findVehicle BNFU1111 SEDAN => \
             MTL1 Sedan Reserved 80.0|WPG1 Sedan Available 75.0|WPG2 Sedan Available 80.5
         reserveVehicle MTLU1111 MTL2 01012001 02012001 => FAIL: *999.99*920.00
         reserveVehicle WPGU1111 MTL1 01012001 02012001 => WAITLIST: *
         addToWaitList WPGU1111 MTL1 01012001 02012001 => SUCCESS: Added to waitlist for MTL1*
         reserveVehicle WPGU1111 WPG1 2001-02-03 2001-02-04 => SUCCESS: Reserved WPG1*
         listCustomerReservations WPGU1111 => \
             WPG1 03022001 04022001 Price:75.0|MTL1 01012001 02012001 Price(Current):80.0 [WAITLIST]
         updateReservation WPGU1111 MTL1 03012001 04012001 => WAITLIST: *
         updateReservation MTLU1111 MTL1 05012001 06012001 => \
             SUCCESS: Reservation updated.*05012001*06012001*80.0*920.0*1 *auto-assigned from waitlist*
         updateReservation MTLU1111 MTL1 04012001 06012001 => FAIL: *
         reserveVehicle WPGU1111 MTL2 01012001 02012001 => \
             FAIL: Already have 1 reservation at MTL office*
         addToWaitList BNFU1111 MTL1 05012001 05012001 => SUCCESS: *
         cancelReservation MTLU1111 MTL1 => \
             SUCCESS: Reservation cancelled.*Refund: 80.0*New budget: 1000.0*1 *auto-assigned from waitlist*
         addToWaitList MTLU1111 MTL1 05012001 05012001 => SUCCESS: *
         cancelReservation MTLU1111 MTL1 => SUCCESS: *
         cancelReservation MTLU1111 MTL1 => FAIL: *
         addToWaitList MTLU1111 MTL1 05012001 05012001 => SUCCESS: *
         updateReservation MTLU1111 MTL1 09012001 09012001 => PROMOTED: *
         addToWaitList MTLU2222 MTL1 05012001 05012001 => SUCCESS: *
         removeVehicle MTLM1111 MTL1 => SUCCESS: Vehicle MTL1 removed. 3 *1 *
         removeVehicle MTLM1111 MTL1 => FAIL: *",
    )
    .await;
}

#[tokio::test]
async fn input_stays_text_and_bad_values_are_not_faults() {
    script(
        "addVehicle BNFM1111 é:&lt;b&gt;&amp;]]&gt; SUV BNF:&quot;1&apos; 5 => \
             SUCCESS: Vehicle BNF:\"1' added.
         listAvailableVehicle BNFM1111 => BNF:\"1' SUV é:<b>&]]> 5.0 Available
         addVehicle BNFM1111 A&#10;B SUV BNF2 5 => FAIL: *
         addVehicle BNFM1111 P SUV BNF2 NaN => FAIL: *
         addVehicle BNFM1111 P SUV BNF2 INF => FAIL: *
         addVehicle BNFM1111 P SUV BNF2 -1 => FAIL: *
         addVehicle BNFM1111 P SUV BNF2 => FAIL: *
         reserveVehicle MTLU1111:MTL1 MTL1 01012001 01012001 => FAIL: Invalid customer*
         reserveVehicle MTLU1111 MTL1 => FAIL: Invalid date*
         listCustomerReservations => FAIL: Invalid customer*",
    )
    .await;
}

#[tokio::test]
async fn a_very_long_value_is_refused_for_its_own_reason() {
    let (long, gap) = ("é".repeat(5000), "\t".repeat(5000));
    script(&format!(
        "cancelReservation MTLU1111 MTL{long} => FAIL: Invalid vehicle ID*
         findVehicle MTLU1111 SUV{gap}x => FAIL: Invalid vehicle type*
         findVehicle MTLU1111 {gap}SUV{gap} => No *"
    ))
    .await;
}

#[tokio::test]
async fn envelopes_as_other_stacks_write_them_mean_the_same() {
    let fields = "<managerID>BNFM1111</managerID><vehicleNumber>é&amp;1</vehicleNumber>\
                  <vehicleType>SUV</vehicleType><vehicleID>BNF1</vehicleID>\
                  <reservationPrice>5</reservationPrice>";
    let plain = enveloped(&format!("<n:addVehicle xmlns:n='{NAMESPACE}'>{fields}</n:addVehicle>"));
    let header =
        |it: &str| plain.replace("<S:Body>", &format!("<S:Header>{it}</S:Header><S:Body>"));
    let declared = |encoding| format!("<?xml version=\"1.0\" encoding=\"{encoding}\"?>\r\n{plain}");
    let in_utf8 = [
        plain.clone(),
        plain.replace("S:", "soap-env:").replace(":S=", ":soap-env="),
        plain.replace("S:", "").replace(":S=", "=").replace("xmlns:n", "xmlns='' xmlns:n"),
        plain.replace("n:add", "add").replace("xmlns:n", "xmlns"),
        header(""),
        header("<t:Trace xmlns:t='urn:t' S:mustUnderstand='0'><managerID>x</managerID></t:Trace>"),
        header("<To xmlns='http://www.w3.org/2005/08/addressing' S:mustUnderstand='1'>/fe</To>"),
        plain.replace("é&amp;1", "<![CDATA[é&1]]>"),
        plain.replace("é&amp;1", "&#233;<!-- note --><![CDATA[&]]>&#x31;"),
        plain.replace("<vehicleType>SUV</vehicleType>", "").replace(
            "<managerID>",
            "<vehicleType xmlns:i='urn:i' i:type='string'>SUV</vehicleType><managerID>",
        ),
        plain.replace('>', ">\r\n\t "),
        format!("\u{feff}{plain}"),
        format!("\u{feff}{}", declared("UTF-8")),
        format!("\n  {}", declared("utf-8")),
        declared("utf-16"),
    ];
    let latin = |text: String| text.chars().map(|it| it as u8).collect::<Vec<_>>();
    let wide = format!("\u{feff}{}", declared("UTF-16"));
    let others = [
        ("text/xml; charset=\"UTF-8\"", plain.clone().into_bytes()),
        ("text/xml;charset=ISO-8859-1", latin(plain.clone())),
        ("text/xml", latin(declared("ISO-8859-1"))),
        ("text/xml; charset=utf-16", wide.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("text/xml", wide.encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ];
    for (content_type, body) in in_utf8.map(|it| ("text/xml", it.into())).into_iter().chain(others)
    {
        let (client, shown) = (Client::start(), String::from_utf8_lossy(&body).into_owned());
        let reply = client.with("content-type", content_type).send("POST", "/fe", body).await;
        assert_eq!(reply.soap("addVehicle"), "SUCCESS: Vehicle BNF1 added.", "{shown}");
        let listing = client.soap("listAvailableVehicle BNFM1111").await;
        assert_eq!(listing, "BNF1 SUV é&1 5.0 Available", "{shown}");
    }
}

#[tokio::test]
async fn what_is_no_call_gets_a_fault_and_runs_nothing() {
    let call = |fields: &str| format!("<findVehicle xmlns='{NAMESPACE}'>{fields}</findVehicle>");
    let (client, valid) = (Client::start(), enveloped(&call("")));
    let demand = "<S:Header><t:T xmlns:t='urn:t' S:mustUnderstand='1'/></S:Header><S:Body>";
    let cases = [
        (format!("<!DOCTYPE a>{valid}"), "Client: *DOCTYPE*"),
        (format!("<!DOCTYPE a [<!ENTITY e 'x'>]>{valid}"), "Client: *DOCTYPE*"),
        (String::new(), "Client: *well-formed*"),
        ("{}".into(), "Client: *well-formed*"),
        (valid.replace("</S:Envelope>", ""), "Client: *well-formed*"),
        (enveloped(&call("<customerID>&e;</customerID>")), "Client: *well-formed*"),
        (enveloped(&call("<customerID \u{1}/>")), "Client: *well-formed*"),
        (valid.replace("findVehicle", "paintVehicle"), "Client: *paintVehicle*"),
        (valid.replace(NAMESPACE, "urn:other"), "Client: *no operation*"),
        (enveloped(""), "Client: *one operation*"),
        (enveloped(&call("").repeat(2)), "Client: *one operation*"),
        (enveloped(&call("<colour/>")), "Client: *colour*"),
        (enveloped(&call("<customerID/><customerID/>")), "Client: *once*"),
        (enveloped(&call("<customerID><b/></customerID>")), "Client: *as text*"),
        (enveloped(&"<a>".repeat(20_000)), "Client: *nodes*"),
        (valid.clone() + &" ".repeat(1 << 20), "Client: *over 65536 bytes*"),
        (valid.replace(ENVELOPE, "http://www.w3.org/2003/05/soap-envelope"), "VersionMismatch: *"),
        (valid.replace("<S:Body>", demand), "MustUnderstand: *"),
        (format!("<?xml version='1.0' encoding='runes'?>{valid}"), "Client: *runes*"),
    ];
    for (body, pattern) in cases {
        assert_like(&client.send("POST", "/fe", body).await.soap(""), &format!("Fault {pattern}"));
    }
    let garbled = client.send("POST", "/fe", &b"<a>\xff</a>"[..]).await;
    assert_like(&garbled.soap(""), "Fault Client: *UTF-8*");
    assert_eq!(client.send("GET", "/fe", "").await.status, 405);
    assert_eq!(client.requests_run(), 0);
}

/// Each element as its name and attribute values, with its children in brackets.
fn outline(node: Node) -> String {
    let values: String = node.attributes().map(|it| format!(" {}", it.value())).collect();
    let children: String = node.children().filter(Node::is_element).map(outline).collect();
    format!("[{}{values}{children}]", node.tag_name().name())
}

#[tokio::test]
async fn the_wsdl_states_the_contract() {
    let client = Client::start();
    let wsdl = client.send("GET", "/fe?wsdl", "").await.text;
    let document = Document::parse(&wsdl).unwrap();
    let root = document.root_element();
    assert!(root.has_tag_name(("http://schemas.xmlsoap.org/wsdl/", "definitions")));
    assert_eq!(root.lookup_namespace_uri(Some("tns")), Some(NAMESPACE));
    assert!(!wsdl.contains("elementFormDefault"), "children are unqualified");
    let outline = outline(root);
    let has = |part: &str| assert!(outline.contains(part), "no {part} in {outline}");
    has("[definitions VehicleReservationService http://server/[types[schema http://server/ ");
    has("[portType VehicleReservationWS[");
    has("[binding VehicleReservationWSPortBinding tns:VehicleReservationWS\
         [binding http://schemas.xmlsoap.org/soap/http document]");
    has("[service VehicleReservationService[port VehicleReservationWSPort \
         tns:VehicleReservationWSPortBinding[address http://localhost:8080/fe]]]");
    assert_eq!(outline.matches("[input").count(), 2 * OPERATIONS.len());
    for (name, parameters) in OPERATIONS {
        for (wrapper, fields) in [(name.into(), parameters), (format!("{name}Response"), "return")]
        {
            let field = |it| match it {
                "reservationPrice" => format!("[element {it} xs:double]"),
                _ => format!("[element {it} xs:string 0]"),
            };
            let fields: String = fields.split(' ').map(field).collect();
            has(&format!("[element {wrapper} tns:{wrapper}]"));
            has(&format!("[complexType {wrapper}[sequence{fields}]]"));
            has(&format!("[message {wrapper}[part parameters tns:{wrapper}]]"));
        }
        let action = format!("http://server/VehicleReservationWS/{name}");
        has(&format!(
            "[operation {name}[input {action}Request tns:{name}]\
             [output {action}Response tns:{name}Response]]"
        ));
        has(&format!("[operation {name}[operation ][input[body literal]][output[body literal]]]"));
    }
    let secure = Client { certificate: Some("client"), ..client }.send("GET", "/fe?WSDL", "").await;
    assert!(secure.text.contains("\"https://localhost:8080/fe\""));
}
